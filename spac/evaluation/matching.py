"""Which predicted picture and animal belongs to which true one."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np

from spac.core.dataset import Dataset, Record
from spac.core.errors import SpacError
from spac.core.keypoints import Keypoints
from spac.core.skeleton import Skeleton
from spac.metrics.boxes import best_pairs, box_overlaps

# Ids that a detector's output counts up from 1 can equal the labels' by chance, so clear overlap outweighs them.
_SAME_ID_BONUS = 0.25
# Ours, those in DeepLabCut's projects, and those in its predictions.
_FRAME_NAMES = (r"([^/]+)\.\w{3,4}/(\d{6,9})(?:\.png)?$", r"labeled-data/([^/]+)/img(\d{1,9})\.png$", r"^()(\d{1,9})$")


def named_after(truth: Dataset, predicted: Dataset) -> Dataset:
    """COCO's bare list of results names neither pictures nor keypoints: it follows the labels' ids and order."""
    if not predicted.records or any(record.name != str(record.id) for record in predicted.records):
        return predicted
    if len(predicted.skeleton) != len(truth.skeleton):
        raise SpacError(
            f"The results have {len(predicted.skeleton)} unnamed keypoints, but the labels have {len(truth.skeleton)}."
        )
    names = {str(record.id): record.name for record in truth.records}
    records = (
        replace(one, name=names.get(one.name, one.name), keypoints=replace(one.keypoints, skeleton=truth.skeleton))
        for one in predicted.records
    )
    return Dataset(truth.skeleton, tuple(records))


def match_pictures(truth: Sequence[Record], predicted: Sequence[Record]) -> list[Record | None]:
    """For each true record, the predictions for the same picture.

    One name may be the end of the other, as when they start from different folders. Ids decide between equal names,
    and find a renamed picture whose animals keep their ids and boxes.
    """
    by_name: defaultdict[tuple[str, ...], list[Record]] = defaultdict(list)
    by_ending: defaultdict[tuple[str, ...], list[Record]] = defaultdict(list)
    for record in predicted:
        endings = _endings(record.name)
        by_name[endings[0]].append(record)
        for ending in endings:
            by_ending[ending].append(record)
    by_id = {record.id: record for record in predicted}
    true_names = {_endings(record.name)[0] for record in truth}

    by_frame: defaultdict[tuple[str, int] | None, list[Record]] = defaultdict(list)
    for record in predicted:
        by_frame[_frame_of(record)].append(record)
    videos = {frame[0] for frame in map(_frame_of, truth) if frame}

    def match(record: Record) -> Record | None:
        name, *shorter = _endings(record.name)
        same_id = by_id.get(record.id)
        if same_id and same_id.name == record.name:
            return same_id
        others = [*by_ending.get(name, []), *(other for ending in shorter for other in by_name.get(ending, []))]
        found = by_name.get(name) or [other for other in others if _endings(other.name)[0] not in true_names]
        if not found and (frame := _frame_of(record)):  # DeepLabCut's file does not say which video it is of
            found = by_frame.get(frame) or (by_frame["", frame[1]] if len(videos) == 1 else [])
        if same_id and (same_id in found or (not found and _same_animals(record, same_id))):
            return same_id
        if len(found) > 1:
            raise SpacError(
                f"The predictions hold {len(found)} pictures that could be {record.name}, such as {found[0].name} and "
                f"{found[1].name}. Predict from the label file, or from the folder that its names start in."
            )
        return found[0] if found else None

    return [match(record) for record in truth]


def match_animals(truth: Record, predicted: Record) -> list[tuple[int, int]]:
    """(true, predicted) rows of the same animals. A pair keeps its picture and animal ids, or its boxes overlap."""
    affinity = box_overlaps(truth.keypoints.boxes, predicted.keypoints.boxes)
    if truth.id == predicted.id:
        same = [[ours == theirs for theirs in predicted.animal_ids] for ours in truth.animal_ids]
        affinity += _SAME_ID_BONUS * np.reshape(same, affinity.shape)
    return best_pairs(affinity)


def in_true_order(truth: Record, predicted: Record | None, skeleton: Skeleton) -> Keypoints:
    """One row of predictions for each true animal. One that was not found has a blank row, and NaN for estimates."""
    blank = Keypoints.unlabelled(skeleton, truth.keypoints.boxes)
    xy, visibility, (scores, in_view) = blank.xy, blank.visibility, np.full((2, *blank.visibility.shape), np.nan)
    if predicted:
        found = predicted.keypoints.on(skeleton)
        for ours, theirs in match_animals(truth, predicted):
            xy[ours], visibility[ours] = found.xy[theirs], found.visibility[theirs]
            scores[ours] = np.nan if found.scores is None else found.scores[theirs]
            in_view[ours] = np.nan if found.in_view is None else found.in_view[theirs]
    return Keypoints(skeleton, xy, visibility, blank.boxes, scores, in_view=in_view)


def _frame_of(record: Record) -> tuple[str, int] | None:
    """A frame's video, with no folder or suffix, and its number, however its tool names them."""
    if record.frame is not None:
        return PurePosixPath(record.video or "").stem, record.frame
    named = next(filter(None, (re.search(pattern, record.name) for pattern in _FRAME_NAMES)), None)
    return named and (named[1], int(named[2]))


def _endings(name: str) -> list[tuple[str, ...]]:
    parts = PurePosixPath(name).parts
    return [parts[start:] for start in range(len(parts))] or [()]


def _same_animals(truth: Record, predicted: Record) -> bool:
    if not truth.animal_ids or truth.animal_ids != predicted.animal_ids:
        return False
    return np.allclose(truth.keypoints.boxes, predicted.keypoints.boxes, atol=0.01)
