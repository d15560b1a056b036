"""Predictions as a plain CSV table, with one row for each animal."""

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

import numpy as np

from spac.core.dataset import Dataset, Record
from spac.core.skeleton import Skeleton
from spac.formats.annotations import UNKNOWN_SPECIES, AnnotatedPicture, Annotation, assemble
from spac.formats.notes import Notes
from spac.formats.picture_paths import forward_slashes, locate
from spac.formats.skeletons import build_skeleton
from spac.formats.tables import Table, cell_id, cell_text, cells_at, find_table, number_cells, text_cell

_TEXT = ("image", "image_id", "animal_id", "track_id", "species")
_BOX = ("box_left", "box_top", "box_width", "box_height")
_POINT = ("x", "y", "score")


def find(path: Path, text: str) -> Table | None:
    return find_table(path, text, _BOX[0])


def read(table: Table, notes: Notes) -> Dataset:
    rows = table.rows()
    header = next([cell_text(cell) for cell in cells] for _, cells in rows if _BOX[0] in map(str.lower, cells))
    column = {name.lower(): index for index, name in enumerate(header)}
    names = [name[:-2] for name in header if name.lower().endswith("_x")]
    texts = [column[name] for name in _TEXT]
    numeric = [column[name] for name in (*_BOX, *(f"{name.lower()}_{part}" for name in names for part in _POINT))]
    decimal_mark = table.decimal_mark(numeric)
    animals: dict[tuple[str, int | str | None], list[Annotation]] = {}
    for line, cells in rows:
        image, image_id, animal_id, track, species = cells_at(cells, texts)
        if not image or not image_id:
            notes.count("Rows left out because they lack a picture's name or id", f"line {line}")
            continue
        values = np.array(table.numbers(cells_at(cells, numeric), decimal_mark, line))
        entries = animals.setdefault((forward_slashes(cell_text(image)), cell_id(image_id)), [])
        if not np.isnan(values).all():
            points = values[len(_BOX) :].reshape(-1, 3)
            scores = None if np.isnan(points[:, 2]).all() else points[:, 2]
            species = cell_text(species) or UNKNOWN_SPECIES
            entries.append(
                Annotation(points[:, :2], None, values[:4], species, scores, cell_id(animal_id), cell_id(track))
            )
    files = locate([name for name, _ in animals], table.path)
    pictures = [
        AnnotatedPicture(name, file, found, id)
        for ((name, id), found), file in zip(animals.items(), files, strict=True)
    ]
    return assemble(build_skeleton(names, notes), pictures, notes)


def write_predictions(records: Iterable[Record], skeleton: Skeleton, file: TextIO, notes: Notes) -> None:
    """A picture with no animal has one row, which holds only its name and id."""
    header = [*_TEXT, *_BOX, *(f"{name}_{part}" for name in skeleton.names for part in _POINT)]
    writer = csv.writer(file)
    writer.writerow(map(text_cell, header))
    for record in records:
        picture = [text_cell(record.name), text_cell(record.id)]
        if not record.species:
            writer.writerow(picture + [""] * (len(header) - len(picture)))
        for row, points in enumerate(scored_points(record)):
            about = (record.animal_ids[row], record.track_ids[row] if record.track_ids else "", record.species[row])
            writer.writerow(
                [*picture, *map(text_cell, about), *number_cells(record.keypoints.boxes[row].tolist() + points)]
            )


def scored_points(record: Record) -> list[list[float]]:
    """For each animal, x, y and score of one keypoint after another."""
    keypoints = record.keypoints
    scores = np.where(keypoints.labelled, np.nan if keypoints.scores is None else keypoints.scores, np.nan)
    return np.dstack([keypoints.xy, scores]).reshape(len(keypoints), 3 * len(keypoints.skeleton)).tolist()
