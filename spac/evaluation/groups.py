"""Which pictures can be held out from which others. A copy, or another frame of one video, is no test."""

import logging
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path, PurePosixPath

import numpy as np

from spac.checking.pictures import COPY_RESEMBLANCE, Inspection, appearance, inspect_all, look_alike
from spac.core.dataset import Dataset, Record
from spac.core.errors import SpacError
from spac.core.folders import natural_order
from spac.core.seeds import stream
from spac.core.splits import TEST, VALIDATION, split_role

log = logging.getLogger(__name__)


Pair = tuple[Record, Record]

_SEQUENCE_RESEMBLANCE = 0.9  # of neighbouring files, from which they count as one burst or clip
_MOST_COMPARED = 8  # closest pictures whose labels are compared, as a still camera's all look alike
_BLOCK = 256  # pictures compared with the others at once
# As in clip.mp4/12, Roboflow's clip_mp4-12, clip_frame_12, and DeepLabCut's labeled-data/clip/img012.
_FRAME = re.compile(
    r"(?P<video>[^/]+)[._](?:mp4|m4v|mov|avi|mkv|webm|mpe?g|mts|wmv)[/_-](?:frame[_-]?)?\d+[^/]*$"
    r"|(?P<named>[^/]+?)[_/-]frame[_-]?\d+[^/]*$"
    r"|labeled-data/(?P<folder>[^/]+)/[^/]+$",
    re.IGNORECASE,
)


def accepted_labels(dataset: Dataset) -> Dataset:
    """The animals that a person labelled. Those whose keypoints have scores are a model's, and are left out aloud."""
    labels = dataset.without_predictions()
    if count := dataset.predicted_animals:
        if not any(record.keypoints.labelled.any() for record in labels.records):
            raise SpacError(
                f"All {count} animals are predictions, whose keypoints have scores, and not labels. "
                "Correct and accept them first, with `spac label` or another labelling tool."
            )
        log.warning("%d animals are predictions or proposals that nobody accepted. They are left out.", count)
    return labels


def held_out(dataset: Dataset, split: str | None = None) -> tuple[str | None, Dataset]:
    """The split to score and its records. The name is None for the whole dataset."""
    if split == "all" and split not in dataset.splits:
        return None, dataset
    if split is None and dataset.splits:
        split = held_out_split(dataset)
        chosen = f"the {split} split" if split else "every picture"
        log.info("Scoring %s. --split takes: %s.", chosen, ", ".join([*dataset.splits, "all"]))
    return split, dataset if split is None else dataset.split(split)


def held_out_split(dataset: Dataset) -> str | None:
    """The test split if it has labels, or else the validation split, if there is one."""
    labelled = dict.fromkeys(record.split for record in dataset.records if record.keypoints.labelled.any())
    return next((name for role in (TEST, VALIDATION) for name in labelled if split_role(name) == role), None)


class Inspections:
    """What each picture looks like. It is decoded once, however many records or datasets name it."""

    def __init__(self) -> None:
        self._found: dict[str, Inspection] = {}

    def of(self, records: Sequence[Record]) -> list[Inspection]:
        if new := {str(record.image): record for record in records if str(record.image) not in self._found}:
            self._found.update(zip(new, inspect_all(list(new.values())), strict=True))
        return [self._found[str(record.image)] for record in records]


def copies_of(reserved: Sequence[Record], records: Sequence[Record], inspections: Inspections) -> set[Record]:
    """Those of the `records` that are a `reserved` picture: the same bytes, or resized or compressed again."""
    return {copy for _, copy in _copies(reserved, records, inspections)}


def related_to(others: Sequence[Record], records: Sequence[Record], inspections: Inspections) -> set[Record]:
    """Those of the `records` that share a video, a burst or a copy with one of the `others`."""
    if not records:
        return set()
    everything, theirs = [*records, *others], set(others)
    groups = _groups(everything, _same_scene(everything, inspections))
    return {record for group in groups if theirs.intersection(group) for record in group} - theirs


def hold_out(datasets: Sequence[Dataset], count: int, seed: int, inspections: Inspections) -> set[Record]:
    """About `count` pictures and at most half, in whole groups: folders if that can be done, or else videos and bursts.

    Where even that is impossible, only copies stay together, and `related_to` tells. It is empty if all are copies.
    """
    records = [record for dataset in datasets for record in dataset.records]
    if datasets[0].synthetic:
        # A restyled render keeps its labels, which is far quicker to see than its pixels.
        choices = [_sharing((record, record.keypoints.xy.tobytes()) for record in records)]
    else:
        scenes = _same_scene(records, inspections)
        folders = [pair for dataset in datasets for pair in _same_folder(dataset.records)]
        choices = [scenes + folders, scenes, list(_copies(records, records, inspections))]
    for pairs in choices:
        if held := _some(_groups(records, pairs), count, len(records) // 2, seed):
            return held
    return set()


def _some(groups: list[list[Record]], count: int, most: int, seed: int) -> set[Record]:
    """Random groups up to `count` pictures. If those are under half of it, the smallest other group joins them."""
    held: set[Record] = set()
    larger = []
    for index in stream(seed, 0, "validation").permutation(len(groups)):
        if len(held) + len(groups[index]) <= min(count, most):
            held.update(groups[index])
        else:
            larger.append(groups[index])
    if 2 * len(held) < count and larger and len(held) + len(smallest := min(larger, key=len)) <= most:
        held.update(smallest)
    return held


def _groups(records: Sequence[Record], pairs: Iterable[Pair]) -> list[list[Record]]:
    from scipy.cluster.hierarchy import DisjointSet

    joined = DisjointSet(records)
    for pair in pairs:
        joined.merge(*pair)
    groups = defaultdict[Record, list[Record]](list)
    for record in records:
        groups[joined[record]].append(record)
    return list(groups.values())


def _same_scene(records: Sequence[Record], inspections: Inspections) -> list[Pair]:
    """Copies, frames that name one video, and neighbouring files that look much the same."""
    videos = _sharing((record, video) for record in records if (video := video_of(record)))
    looks = dict(zip(records, map(appearance, inspections.of(records)), strict=True))
    neighbours = pairwise(sorted(records, key=lambda record: natural_order(Path(record.name))))
    bursts = [(a, b) for a, b in neighbours if looks[a] @ looks[b] > _SEQUENCE_RESEMBLANCE]
    return [*_copies(records, records, inspections), *videos, *bursts]


def video_of(record: Record) -> str | None:
    """The name of the video that a picture is a frame of, with no suffix, where its labels, name or path tell."""
    if record.video:
        return PurePosixPath(record.video).stem
    found = _FRAME.search(record.name) or (isinstance(record.image, Path) and _FRAME.search(record.image.as_posix()))
    return found[found.lastindex or 0] if found else None


def _same_folder(records: Sequence[Record]) -> list[Pair]:
    """A dataset that keeps all its pictures in one folder says nothing by that."""
    folders = [PurePosixPath(record.name).parent for record in records]
    return _sharing(zip(records, folders, strict=True)) if len(set(folders)) > 1 else []


def _sharing(keyed: Iterable[tuple[Record, Hashable]]) -> list[Pair]:
    first: dict[Hashable, Record] = {}
    return [(first.setdefault(key, record), record) for record, key in keyed]


def _copies(originals: Sequence[Record], records: Sequence[Record], inspections: Inspections) -> Iterator[Pair]:
    """Pairs of one of the `originals` and a copy of it among the `records`."""
    if not originals:
        return
    seen = dict(zip([*originals, *records], inspections.of([*originals, *records]), strict=True))
    by_content = {seen[one].digest or str(one.image): one for one in originals}
    yield from ((twin, one) for one in records if (twin := by_content.get(seen[one].digest or str(one.image))))
    known = np.array([appearance(seen[one]) for one in originals])
    for start in range(0, len(records), _BLOCK):
        block = records[start : start + _BLOCK]
        for record, products in zip(block, np.array([appearance(seen[one]) for one in block]) @ known.T, strict=True):
            close = np.flatnonzero(products > COPY_RESEMBLANCE)
            for other in (originals[index] for index in close[np.argsort(-products[close])[:_MOST_COMPARED]]):
                shared = replace(other, keypoints=other.keypoints.on(record.keypoints.skeleton))
                if look_alike(record, seen[record], shared, seen[other]):
                    yield other, record
