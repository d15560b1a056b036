"""COCO keypoint JSON, written one picture at a time."""

import json
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from spac import __version__
from spac.core.dataset import Dataset, Record
from spac.core.skeleton import Skeleton
from spac.formats.exporting import by_file, copy_pictures, safe_name, split_file
from spac.formats.files import JsonList, plain
from spac.formats.notes import Notes


def write(dataset: Dataset, out: Path, notes: Notes) -> None:
    """One file for each split, beside the pictures. All files number the species alike."""
    records = copy_pictures(dataset, out, lambda record: safe_name(record.name), notes)
    categories = _Categories()
    for record in records:
        categories.ids_of(record)
    for name, part in by_file(records, split_file, notes).items():
        with (out / name).open("w", encoding="utf-8") as file:
            _write(part, dataset.skeleton, file, categories, notes)


def write_predictions(records: Iterable[Record], skeleton: Skeleton, file: TextIO, notes: Notes) -> None:
    _write(records, skeleton, file, _Categories(), notes)


class _Ids:
    """Keeps each id unless it is taken. Ids that count up from 1 cost no memory."""

    def __init__(self) -> None:
        self._lowest_free = 1
        self._others: set[int | str] = set()

    def claim(self, wanted: int | str | None) -> int | str:
        if wanted is None or wanted in self._others or (not isinstance(wanted, str) and 0 < wanted < self._lowest_free):
            wanted = self._lowest_free
        self._others.add(wanted)
        while self._lowest_free in self._others:
            self._others.remove(self._lowest_free)
            self._lowest_free += 1
        return wanted


class _Categories:
    """Numbers for species: the source's own where it has them, as COCO's scorer matches by number."""

    def __init__(self) -> None:
        self._ids = _Ids()
        self._given: dict[tuple[str, int | str | None], int | str] = {}

    def ids_of(self, record: Record) -> list[int | str]:
        keys = list(zip(record.species, record.category_ids or [None] * len(record.species), strict=True))
        for key in keys:
            if key not in self._given:
                self._given[key] = self._ids.claim(key[1])
        return [self._given[key] for key in keys]

    def describe(self, skeleton: Skeleton) -> list[dict[str, Any]]:
        shared = {
            "supercategory": "animal",
            "keypoints": skeleton.names,
            "skeleton": [(a + 1, b + 1) for a, b in skeleton.edges],
            "flip_pairs": skeleton.mirror_pairs,
            "sigmas": skeleton.sigmas,
        }
        named = [(id, species) for (species, _), id in self._given.items()] or [(1, "animal")]
        return [{"id": id, "name": species, **shared} for id, species in named]


def _write(records: Iterable[Record], skeleton: Skeleton, file: TextIO, categories: _Categories, notes: Notes) -> None:
    image_ids, animal_ids = _Ids(), _Ids()
    file.write(f'{{"info": {{"description": "Written by SPAC {__version__}"}}, "licenses": [],\n"images": [')
    with tempfile.TemporaryFile("w+", encoding="utf-8") as spool:
        images, annotations = JsonList(file), JsonList(spool)
        for record in records:
            image = {"id": image_ids.claim(record.id), "file_name": record.name}
            image |= dict(zip(("width", "height"), record.size or (), strict=False))
            images.append(image | ({"split": record.split} if record.split else {}))
            ids = [animal_ids.claim(id) for id in record.animal_ids]
            if image["id"] != record.id or (ids != list(record.animal_ids) and not record.track_ids):
                notes.count("Pictures given new picture or animal ids, because theirs were taken", record.name)
            for id, category, animal in zip(ids, categories.ids_of(record), _animals(record), strict=True):
                annotations.append({"id": id, "image_id": image["id"], "category_id": category, **animal})
        file.write('],\n"annotations": [')
        spool.seek(0)
        shutil.copyfileobj(spool, file)
    file.write(f'],\n"categories": {json.dumps(categories.describe(skeleton), default=plain)}}}\n')


def _animals(record: Record) -> Iterable[dict[str, Any]]:
    keypoints = record.keypoints
    for row, (box, labelled) in enumerate(zip(keypoints.boxes.tolist(), keypoints.labelled, strict=True)):
        animal = {"bbox": box, "area": box[2] * box[3], "iscrowd": 0, "num_keypoints": labelled.sum()}
        third = keypoints.visibility[row].tolist()
        if keypoints.scores is not None:
            third = np.where(labelled, keypoints.scores[row], 0).tolist()
            animal |= {"keypoint_scores": third, "score": sum(third) / max(1, labelled.sum())}
        points = np.where(labelled[:, None], keypoints.xy[row], 0).tolist()
        animal["keypoints"] = [value for point, last in zip(points, third, strict=True) for value in (*point, last)]
        if record.track_ids:
            animal["track_id"] = record.track_ids[row]
        yield animal
