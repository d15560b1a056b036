"""Which pictures a run learns from, and which it is scored on."""

import logging
import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from spac.core.arrays import Array
from spac.core.dataset import Dataset, Record
from spac.core.errors import SpacError
from spac.core.keypoints import Keypoints
from spac.core.seeds import stream
from spac.core.skeleton import Skeleton
from spac.core.splits import TEST, TRAIN, VALIDATION, split_role
from spac.evaluation.groups import Inspections, copies_of, hold_out, related_to
from spac.evaluation.scoring import can_be_scaled
from spac.training.recipe import Recipe

log = logging.getLogger(__name__)

Parts = tuple[Dataset, ...]

_FEWEST_TO_SHARE, _FEWEST_HELD, _MOST_HELD = 5, 2, 500


@dataclass(frozen=True)
class Split:
    """The datasets of a run, on the union of their keypoints."""

    skeleton: Skeleton
    training: Parts  # each on its own skeleton
    validation: Parts = ()  # photos if there are any, else renders
    rejoins: bool = False  # the validation photos are too precious to leave out for the whole run
    related: frozenset[Record] = frozenset()  # validation photos that are not truly held out
    copies: int = 0  # training photos that were left out, as copies of validation or test photos

    def animals(self, synthetic: bool) -> int:
        """How many rendered, or photographed, animals the run learns from."""
        parts = [part for part in self.learned(rejoined=self.rejoins) if part.synthetic == synthetic]
        return sum(int(usable(record.keypoints).sum()) for record in records_of(parts))

    def learned(self, *, rejoined: bool) -> Parts:
        """The datasets to draw crops from."""
        return self.training + self.validation if rejoined else self.training

    def final_sample(self, recipe: Recipe) -> list[Record]:
        """What the reported figure is measured on: every validation photo, or else some of the renders."""
        limit = math.inf if _photos(self.validation) else recipe.validation_limit
        return sample_for_scoring(self.validation, self.skeleton, limit)


def records_of(parts: Iterable[Dataset]) -> list[Record]:
    return [record for part in parts for record in part.records]


def usable(keypoints: Keypoints) -> Array:
    """(N,), true for animals with a box and a labelled point."""
    boxed = np.isfinite(keypoints.boxes).all(axis=1) & (keypoints.boxes[:, 2:].max(axis=1) > 0)
    return boxed & keypoints.labelled.any(axis=1)


def split_data(datasets: Sequence[Dataset], recipe: Recipe, seed: int, inspections: Inspections | None = None) -> Split:
    """Take the datasets' own validation splits, or else hold some groups out. Test splits are never touched."""
    inspections = inspections or Inspections()
    # The user's own spelling and order come first.
    datasets = sorted((part for dataset in datasets for part in dataset.by_origin()), key=lambda part: part.synthetic)
    training, given, tests = (_in_role(datasets, role) for role in (TRAIN, VALIDATION, TEST))
    if tests:
        log.info("The %d pictures of the test split are left for `spac evaluate`.", sum(map(len, tests)))
    learnable = _learnable(training, given + tests)
    training = _without_copies(learnable, given + tests, inspections)
    copies = sum(map(len, learnable)) - sum(map(len, training))
    skeleton = reduce(Skeleton.union, (part.skeleton for part in training))
    if near := related_to(_photos(training), _photos(tests), inspections):
        log.warning("%d test photos share a video or a burst with training photos, so their score flatters.", len(near))
    if not recipe.validation_share:
        return Split(skeleton, training, copies=copies)
    renders_only = not _photos(training + given)
    if scored := _scorable([part for part in given if part.synthetic == renders_only], skeleton):
        split = Split(skeleton, training, scored)
    else:
        if given:
            reason = "are renders, which say little of photos" if not _photos(given) else "have no point to score"
            log.warning("The validation pictures %s. They are not used.", reason)
        split = _with_some_held_out(Split(skeleton, training), recipe, seed, inspections)
    related = related_to(_photos(split.training), _photos(split.validation), inspections)
    return replace(split, related=frozenset(related), copies=copies)


def has_training_labels(datasets: Sequence[Dataset]) -> bool:
    return bool(_in_role(datasets, TRAIN))


def only_validation(datasets: Sequence[Dataset], skeleton: Skeleton) -> Split:
    """The split of a run that learns from unlabelled pictures alone."""
    photos = [part for dataset in datasets for part in dataset.by_origin() if not part.synthetic]
    return Split(skeleton, (), _scorable(_in_role(photos, VALIDATION), skeleton))


def _with_some_held_out(split: Split, recipe: Recipe, seed: int, inspections: Inspections) -> Split:
    own_kind = [part for part in split.training if part.synthetic == split.training[0].synthetic]
    pictures = records_of(own_kind)
    if len(pictures) < _FEWEST_TO_SHARE:
        return split
    count = int(np.clip(round(recipe.validation_share * len(pictures)), _FEWEST_HELD, _MOST_HELD))
    held = hold_out(own_kind, count, seed, inspections)
    training, validation = _without(split.training, held), _only(own_kind, held)
    if not _scorable(validation, split.skeleton):
        return split
    # A group may be large, or hold all that there is of a species or a keypoint.
    precious = len(held) > 2 * count or not _subjects(held) <= _subjects(set(pictures) - held)
    return Split(split.skeleton, training, validation, rejoins=precious or len(pictures) < recipe.few_photos)


def _subjects(records: Iterable[Record]) -> set[str]:
    """The species and the keypoints that some pictures can teach."""
    found: set[str] = set()
    for record in records:
        keys = record.keypoints.skeleton.keys
        found.update(record.species, (keys[index] for index in record.keypoints.labelled.nonzero()[1]))
    return found


def _learnable(training: Parts, others: Parts) -> Parts:
    flags = {record: usable(record.keypoints) for record in records_of(training)}
    if unusable := sum(int((~good).sum()) for good in flags.values()):
        log.warning("%d animals have no labelled point or no box, so they cannot be learned from.", unusable)
    if kept := _only(training, {record for record, good in flags.items() if good.any()}):
        return kept
    if others and not training:
        splits = " and ".join(dict.fromkeys(name for part in others for name in part.splits))
        raise SpacError(
            f"Every picture is in the {splits} split, which is never learned from. Add training labels, "
            "or rename the file if its name gave it that split by mistake."
        )
    raise SpacError(f"The {len(flags)} training pictures have no labelled keypoint to learn from.")


def _without_copies(training: Parts, reserved: Parts, inspections: Inspections) -> Parts:
    copies = copies_of(_photos(reserved), _photos(training), inspections)
    if not (kept := _without(training, copies)):
        raise SpacError("Every training photo is a copy of a validation or test photo. Keep each photo in one split.")
    if copies:
        first = min(record.name for record in copies)
        log.warning("Left out of training: %d copies of validation or test photos, such as %s.", len(copies), first)
    return kept


def _photos(parts: Iterable[Dataset]) -> list[Record]:
    return records_of(part for part in parts if not part.synthetic)


def _in_role(parts: Sequence[Dataset], role: str) -> Parts:
    return _only(parts, {record for record in records_of(parts) if split_role(record.split) == role})


def _scorable(parts: Sequence[Dataset], skeleton: Skeleton) -> Parts:
    return _only(parts, {record for record in records_of(parts) if _can_be_scored(record.keypoints, skeleton).any()})


def _can_be_scored(animals: Keypoints, skeleton: Skeleton) -> Array:
    return usable(animals.on(skeleton)) & can_be_scaled(animals)


def _only(parts: Sequence[Dataset], wanted: Collection[Record]) -> Parts:
    kept = (replace(part, records=tuple(record for record in part.records if record in wanted)) for part in parts)
    return tuple(part for part in kept if part.records)


def _without(parts: Sequence[Dataset], unwanted: Collection[Record]) -> Parts:
    return _only(parts, set(records_of(parts)).difference(unwanted))


def sample_for_scoring(parts: Sequence[Dataset], skeleton: Skeleton, limit: float) -> list[Record]:
    """The same random pictures every time, with about `limit` animals that PCK can score, on the run's skeleton."""
    records = records_of(parts)
    chosen: list[Record] = []
    for index in stream(0, 0, "scoring").permutation(len(records)):
        if limit <= 0:
            break
        if kept := np.flatnonzero(_can_be_scored(records[index].keypoints, skeleton)).tolist():
            record = records[index].take(kept)
            chosen.append(replace(record, keypoints=record.keypoints.on(skeleton)))
            limit -= len(kept)
    return chosen
