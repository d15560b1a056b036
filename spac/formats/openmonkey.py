"""OpenMonkeyChallenge JSON: labels, test templates and submissions."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from spac.core.dataset import Dataset, Record
from spac.core.errors import SpacError
from spac.core.keypoints import HIDDEN, UNLABELLED, VISIBLE
from spac.core.skeleton import OPENMONKEY, Skeleton
from spac.formats.annotations import UNKNOWN_SPECIES, AnnotatedPicture, Annotation, assemble, box_in, numbers
from spac.formats.notes import Notes
from spac.formats.picture_copies import by_file, copy_pictures, note_losses, safe_name, split_file
from spac.formats.picture_paths import forward_slashes, locate
from spac.formats.text_files import JsonList, parsing

_POINTS = len(OPENMONKEY)


def recognises(content: Any) -> bool:
    items = _items(content)
    return isinstance(items, list) and bool(items) and isinstance(items[0], dict) and "file" in items[0]


def read(content: Any, path: Path, notes: Notes) -> Dataset:
    """Neighbouring records of one file are one picture, so that a submission keeps its template's order."""
    items = _items(content)
    names = [forward_slashes(item["file"]) for item in items]
    pictures: list[AnnotatedPicture] = []
    for number, (item, name, file) in enumerate(zip(items, names, locate(names, path), strict=True), 1):
        if not pictures or pictures[-1].name != name:
            pictures.append(AnnotatedPicture(name, file))
        with parsing(f"Record {number} of {path}"):
            pictures[-1].animals.append(_annotation(item))
    return assemble(OPENMONKEY, pictures, notes)


def write(dataset: Dataset, out: Path, notes: Notes) -> None:
    """One file for each split, beside the pictures."""
    _compare_names(dataset.skeleton, notes)
    note_losses(dataset.records, "OpenMonkeyChallenge", notes)
    records = copy_pictures(dataset, out, lambda record: safe_name(record.name), notes)
    for name, part in by_file(records, split_file, notes).items():
        with (out / name).open("w", encoding="utf-8") as file:
            _write(part, file, notes, submission=False)


def write_predictions(records: Iterable[Record], skeleton: Skeleton, file: TextIO, notes: Notes) -> None:
    """A submission: one record for each animal, in order, with a score for each landmark."""
    _compare_names(skeleton, notes)
    _write(records, file, notes, submission=True)


def _items(content: Any) -> Any:
    return content.get("data") if isinstance(content, dict) else content


def _annotation(item: dict[str, Any]) -> Annotation:
    xy = numbers(item.get("landmarks") or [0] * 2 * _POINTS)
    # A widely shared copy misspells the key.
    seen = numbers(item.get("visibility") or item.get("visibiliy") or [1] * _POINTS)
    scores = numbers(item["scores"]) if item.get("scores") else None
    if xy.size != 2 * _POINTS or any(values.shape != (_POINTS,) for values in (seen, scores) if values is not None):
        raise ValueError(f"it has {xy.size} landmark numbers and {seen.size} flags, where 34 and 17 belong")
    xy = xy.reshape(_POINTS, 2)
    flags = np.where(xy.any(axis=1), np.where(seen > 0, VISIBLE, HIDDEN), UNLABELLED)
    return Annotation(xy, flags, box_in(item.get("bbox")), str(item.get("species") or UNKNOWN_SPECIES), scores)


def _compare_names(skeleton: Skeleton, notes: Notes) -> None:
    lost, absent = skeleton.names_outside(OPENMONKEY), OPENMONKEY.names_outside(skeleton)
    if len(absent) == _POINTS:
        raise SpacError(
            f"No keypoint has one of OpenMonkeyChallenge's names ({', '.join(OPENMONKEY.names)}). "
            "Rename them with --skeleton, or choose another format."
        )
    if lost:
        notes.say(f"OpenMonkeyChallenge cannot hold these {len(lost)} keypoints: {', '.join(lost)}.")
    if absent:
        notes.say(f"No keypoint matches these {len(absent)} landmarks, which are written as 0, 0: {', '.join(absent)}.")


def _write(records: Iterable[Record], file: TextIO, notes: Notes, *, submission: bool) -> None:
    file.write('{"data": [')
    items = JsonList(file)
    for record in records:
        keypoints = record.keypoints.on(OPENMONKEY)
        exact = np.nan_to_num(keypoints.xy)
        xy, boxes = exact.round().astype(int), keypoints.boxes.round().astype(int)
        boxes[:, 2:] = boxes[:, 2:].clip(1)
        notes.count("Points rounded to whole pixels, as the format asks", record.name, (xy != exact).any(axis=2).sum())
        notes.count("Pictures with no animal, which the format cannot list", record.name, not len(keypoints))
        if not submission:
            reason = "Unlabelled points, which OpenMonkeyChallenge cannot hold, written as hidden at 0, 0"
            notes.count(reason, record.name, (~keypoints.labelled).sum())
        for row, species in enumerate(record.species):
            item = {"file": record.name, "species": species, "bbox": boxes[row], "landmarks": xy[row].ravel()}
            item["visibility"] = (keypoints.visibility[row] == VISIBLE).astype(int)
            if keypoints.scores is not None and keypoints.predicted[row]:
                item["scores"] = keypoints.scores[row]
            if submission and record.video:
                item |= {"video": record.video, "frame": record.frame, "time": record.time}
            items.append(item)
    file.write("]}\n")
