"""Predictions as a plain CSV table, with one row for each animal."""

import math
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO

import numpy as np

from spac.core.dataset import Dataset, Record
from spac.core.keypoints import HIDDEN, VISIBLE, Keypoints
from spac.core.skeleton import Skeleton
from spac.formats.annotations import UNKNOWN_SPECIES, AnnotatedPicture, Annotation, assemble
from spac.formats.notes import Notes
from spac.formats.picture_paths import forward_slashes, locate
from spac.formats.skeletons import build_skeleton
from spac.formats.tables import Table, TableWriter, cell_id, cell_text, cells_at, find_table, number_cells, text_cell

_TEXT = ("image", "image_id", "animal_id", "track_id", "species")
_BOX = ("box_left", "box_top", "box_width", "box_height")
_POINT = ("x", "y", "score")
_MOMENT = ("video", "frame", "time")


def find(path: Path, text: str) -> Table | None:
    return find_table(path, text, _BOX[0])


def read(table: Table, notes: Notes) -> Dataset:
    rows = table.rows()
    header = next([cell_text(cell) for cell in cells] for _, cells in rows if _BOX[0] in map(str.lower, cells))
    column = {name.lower(): index for index, name in enumerate(header)}
    names = [name[:-2] for name in header if name.lower().endswith("_x")]
    keys = [name.lower() for name in names]

    def optional(name: str) -> int:
        return column.get(name, sys.maxsize)  # older files lack it, and its cells read as blank

    texts = [*(column[name] for name in _TEXT), optional("video")]
    numeric = [column[name] for name in (*_BOX, *(f"{key}_{part}" for key in keys for part in _POINT))]
    added = [optional(name) for name in ("frame", "time", *_added_columns(keys))]
    decimal_mark = table.decimal_mark(numeric)
    pictures: dict[tuple[str, int | str | None], AnnotatedPicture] = {}
    for line, cells in rows:
        image, image_id, animal_id, track, species, video = cells_at(cells, texts)
        if not image or not image_id:
            notes.count("Rows left out because they lack a picture's name or id", f"line {line}")
            continue
        values = np.array(table.numbers(cells_at(cells, numeric), decimal_mark, line))
        frame, time, box_score, *more = table.numbers(cells_at(cells, added), decimal_mark, line)
        in_view, bridged = np.reshape(more, (2, -1))
        name, id = forward_slashes(cell_text(image)), cell_id(image_id)
        picture = pictures.setdefault((name, id), AnnotatedPicture(name, Path(name), id=id))
        if video and math.isfinite(frame):
            picture.video, picture.frame = forward_slashes(cell_text(video)), int(frame)
            picture.time = time if math.isfinite(time) else None
        if not np.isnan(values).all():
            points = values[len(_BOX) :].reshape(-1, 3)
            flags = np.where(bridged == 1, HIDDEN, VISIBLE) * np.isfinite(points[:, :2]).any(axis=1)
            scores = None if np.isnan(points[:, 2]).all() else points[:, 2]
            about = (cell_text(species) or UNKNOWN_SPECIES, scores, cell_id(animal_id), cell_id(track))
            picture.animals.append(Annotation(points[:, :2], flags, values[:4], *about, None, box_score, in_view))
    for picture, file in zip(pictures.values(), locate([name for name, _ in pictures], table.path), strict=True):
        picture.image = file
    return assemble(build_skeleton(names, notes), list(pictures.values()), notes)


def write_predictions(records: Iterable[Record], skeleton: Skeleton, file: TextIO, notes: Notes) -> None:
    """A picture with no animal has one row, which holds only its name, id, video, frame and time."""
    header = [*_TEXT, *_BOX, *(f"{name}_{part}" for name in skeleton.names for part in _POINT)]
    added = _added_columns(skeleton.names)
    writer = TableWriter(file)
    writer.writerow(map(text_cell, [*header, *_MOMENT, *added]))
    for record in records:
        keypoints, picture = record.keypoints, [text_cell(record.name), text_cell(record.id)]
        moment = [text_cell(record.video or ""), record.frame, record.time]
        if not record.species:
            writer.writerow([*picture, *[""] * (len(header) - len(picture)), *moment, *[""] * len(added)])
        in_view = np.where(keypoints.labelled, np.nan if keypoints.in_view is None else keypoints.in_view, np.nan)
        bridged = np.where(keypoints.labelled, np.where(keypoints.visibility == VISIBLE, "0", "1"), "").tolist()
        for row, points in enumerate(scored_points(keypoints)):
            about = (record.animal_ids[row], record.track_ids[row] if record.track_ids else "", record.species[row])
            numbers = number_cells(keypoints.boxes[row].tolist() + points)
            box_score = None if keypoints.box_scores is None else float(keypoints.box_scores[row])
            more = [box_score, *number_cells(in_view[row].tolist()), *bridged[row]]
            writer.writerow([*picture, *map(text_cell, about), *numbers, *moment, *more])


def _added_columns(names: Sequence[str]) -> list[str]:
    """These come last, so that the others keep the places that they have always had."""
    return ["box_score", *(f"{name}_{part}" for part in ("in_view", "bridged") for name in names)]


def scored_points(keypoints: Keypoints) -> list[list[float]]:
    """For each animal, x, y and score of one keypoint after another."""
    scores = np.where(keypoints.labelled, np.nan if keypoints.scores is None else keypoints.scores, np.nan)
    return np.dstack([keypoints.xy, scores]).reshape(len(keypoints), 3 * len(keypoints.skeleton)).tolist()
