"""Which pictures a run learns from, and which it is scored on."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from spac.core.arrays import Array
from spac.core.dataset import Dataset, Record
from spac.core.errors import SpacError
from spac.core.keypoints import Keypoints
from spac.core.seeds import stream
from spac.core.skeleton import Skeleton
from spac.training.recipe import Recipe

log = logging.getLogger(__name__)


_VALIDATION_SPLITS = ("validation", "valid", "val", "dev")
_FEWEST_TO_SHARE, _FEWEST_HELD, _MOST_HELD = 5, 2, 500


@dataclass(frozen=True)
class Split:
    """The datasets of a run, on the union of their keypoints."""

    skeleton: Skeleton
    training: tuple[Dataset, ...]  # each on its own skeleton
    validation: tuple[Dataset, ...]  # photos if there are any, else renders
    rejoins: bool  # the validation photos are too precious to leave out for the whole run

    def animals(self, synthetic: bool) -> int:
        """How many rendered, or photographed, animals the run learns from."""
        parts = [part for part in self.learned(rejoined=self.rejoins) if part.synthetic == synthetic]
        return sum(int(usable(record.keypoints).sum()) for part in parts for record in part.records)

    def learned(self, *, rejoined: bool) -> tuple[Dataset, ...]:
        """The datasets to draw crops from."""
        return self.training + self.validation if rejoined else self.training


def usable(keypoints: Keypoints) -> Array:
    """(N,), true for animals with a box and a labelled point."""
    boxed = np.isfinite(keypoints.boxes).all(axis=1) & (keypoints.boxes[:, 2:].max(axis=1) > 0)
    return boxed & keypoints.labelled.any(axis=1)


def split_data(datasets: Sequence[Dataset], recipe: Recipe, seed: int) -> Split:
    """Take each dataset's own validation split, or else hold some pictures out. Test splits are never touched."""
    datasets = sorted(datasets, key=lambda dataset: dataset.synthetic)  # the user's own spelling and order come first
    training, given = zip(*map(_by_split_name, datasets), strict=True)
    skeleton = reduce(Skeleton.union, (dataset.skeleton for dataset in datasets))
    scored_kind = datasets[0].synthetic
    given = tuple(part for part in given if part.records and part.synthetic == scored_kind)
    pictures = [record for part in training if part.synthetic == scored_kind for record in part.records]
    if not recipe.validation_share:
        return Split(skeleton, training, (), rejoins=False)
    if given or len(pictures) < _FEWEST_TO_SHARE:
        return Split(skeleton, training, given, rejoins=False)
    count = int(np.clip(round(recipe.validation_share * len(pictures)), _FEWEST_HELD, _MOST_HELD))
    chosen = stream(seed, 0, "validation").permutation(len(pictures))[: min(count, len(pictures) - 1)]
    # By source, so that a picture that two label files share stays on one side.
    held = {str(pictures[index].image) for index in chosen}

    def side(wanted: bool) -> tuple[Dataset, ...]:
        parts = (_only(part, [r for r in part.records if (str(r.image) in held) == wanted]) for part in training)
        return tuple(part for part in parts if part.records)

    if not side(False):
        return Split(skeleton, training, (), rejoins=False)
    return Split(skeleton, side(False), side(True), rejoins=len(pictures) < recipe.few_photos)


def _only(dataset: Dataset, records: Sequence[Record]) -> Dataset:
    return replace(dataset, records=tuple(records))


def _by_split_name(dataset: Dataset) -> tuple[Dataset, Dataset]:
    training: list[Record] = []
    validation: list[Record] = []
    tests = unusable = 0
    for record in dataset.records:
        name, good = (record.split or "").lower(), usable(record.keypoints)
        if name.startswith("test"):
            tests += 1
            continue
        unusable += int((~good).sum())
        if good.any():
            (validation if name in _VALIDATION_SPLITS else training).append(record)
    if tests:
        log.info("The %d pictures of the test split are left for `spac evaluate`.", tests)
    if unusable:
        log.warning("%d animals have no labelled point or no box, so they cannot be learned from.", unusable)
    if not training:
        where = " outside its validation and test splits" if validation or tests else ""
        raise SpacError(f"A dataset of {len(dataset)} pictures has no labelled keypoint to learn from{where}.")
    return _only(dataset, training), _only(dataset, validation)


def sample_for_scoring(parts: Sequence[Dataset], skeleton: Skeleton, limit: int) -> list[Record]:
    """The same random pictures every time, with about `limit` usable animals in all, on the run's skeleton."""
    records = [record for part in parts for record in part.records]
    chosen: list[Record] = []
    for index in stream(0, 0, "scoring").permutation(len(records)):
        if limit <= 0:
            break
        record = records[index]
        kept = np.flatnonzero(usable(record.keypoints))
        species, ids = (tuple(values[animal] for animal in kept) for values in (record.species, record.animal_ids))
        chosen.append(
            Record(record.id, record.name, record.image, record.keypoints.take(kept).on(skeleton), species, ids)
        )
        limit -= len(kept)
    return chosen
