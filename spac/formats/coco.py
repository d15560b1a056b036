"""COCO keypoint JSON, with the habits of AP-10K, mmpose, Roboflow, CVAT, Label Studio and COCO Annotator."""

import json
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from spac import __version__
from spac.core.arrays import Array
from spac.core.dataset import Dataset, Record
from spac.core.errors import SpacError
from spac.core.keypoints import UNLABELLED, VISIBLE
from spac.core.skeleton import AP10K, Skeleton
from spac.formats.annotations import UNKNOWN_SPECIES, AnnotatedPicture, Annotation, assemble, box_in, numbers
from spac.formats.label_studio import join_coco_boxes
from spac.formats.notes import Notes
from spac.formats.picture_copies import by_file, copy_pictures, safe_name, split_file
from spac.formats.picture_paths import forward_slashes, locate
from spac.formats.skeletons import NO_KEYPOINTS, build_skeleton, placeholder_names, union_of
from spac.formats.text_files import JsonList, json_value, parsing

Json = dict[str, Any]


def recognises(content: Any) -> bool:
    """A whole COCO file, or the bare list of results that COCO's scorer takes."""
    if isinstance(content, list):
        return bool(content) and isinstance(content[0], dict) and {"image_id", "keypoints"} <= content[0].keys()
    return isinstance(content, dict) and "images" in content and bool({"annotations", "categories"} & content.keys())


def read(content: Any, path: Path, notes: Notes) -> Dataset:
    """Categories with different keypoint lists meet on the union of their names."""
    if isinstance(content, list):
        ids = dict.fromkeys(result["image_id"] for result in content)
        content = {"images": [{"id": id, "file_name": id} for id in ids], "annotations": list(map(_result, content))}
    annotations = content.get("annotations") or []
    if not isinstance(annotations, list) or not isinstance(content["images"], list):
        raise SpacError(f"{path} is not COCO: its images and annotations must be lists.")
    pictures = _pictures(content["images"], path)
    categories = _Categories(content.get("categories") or [], annotations, notes)
    for number, annotation in enumerate(annotations, 1):
        with parsing(f"Annotation number {number} of {path}"):
            picture = pictures.get(str(annotation["image_id"]))
            if picture is None:
                notes.count("Annotations left out because their image_id is not listed", annotation["image_id"])
            elif annotation.get("iscrowd") in (1, "1") and not any(annotation.get("keypoints") or ()):
                notes.count("Crowd regions left out, as they have no keypoints", picture.name)
            else:
                picture.animals.append(_annotation(annotation, categories, picture.name, notes))
    if isinstance(content.get("info"), dict) and content["info"].get("contributor") == "Label Studio":
        for picture in pictures.values():
            join_coco_boxes(picture, notes)
    return assemble(categories.skeleton, list(pictures.values()), notes)


def _result(result: Json) -> Json:
    """Results are predictions, even those that score only the whole animal."""
    third = numbers(result["keypoints"]).ravel()[2::3]
    return {"keypoint_scores": (third if (third % 1).any() else (third > 0) * result.get("score", 1)).tolist()} | result


def _names_and_files(images: list[Json], path: Path) -> tuple[list[str], list[Path]]:
    """COCO Annotator leaves the folders out of file_name, and has them in path, after /datasets/NAME/."""
    names = [forward_slashes(image["file_name"]) for image in images]
    files = locate(names, path)
    whole = [re.sub("^/datasets/[^/]+/", "", forward_slashes(image.get("path"))) for image in images]
    if whole != names and all(longer.endswith(name) for longer, name in zip(whole, names, strict=True)):
        others = locate(whole, path)
        if sum(map(Path.is_file, set(others))) > sum(map(Path.is_file, set(files))):
            return whole, others
    return names, files


def _pictures(images: list[Json], path: Path) -> dict[str, AnnotatedPicture]:
    pictures: dict[str, AnnotatedPicture] = {}
    for image, name, file in zip(images, *_names_and_files(images, path), strict=True):
        width, height = (int(float(image.get(side) or 0)) for side in ("width", "height"))
        size = (width, height) if min(width, height) > 0 else None
        split = str(image["split"]) if image.get("split") else None
        picture = AnnotatedPicture(name, file, id=image["id"], size=size, split=split)
        if isinstance(image.get("frame"), int) and isinstance(image.get("video"), str):
            picture.video, picture.frame, picture.time = image["video"], image["frame"], image.get("time")
        if (earlier := pictures.setdefault(str(image["id"]), picture).name) != name:
            raise SpacError(f"In {path}, {earlier} and {name} share the id {image['id']}. Give each its own.")
    return pictures


class _Categories:
    """Each category's species, and where its keypoints stand in the file's one skeleton."""

    def __init__(self, categories: list[Json], annotations: list[Json], notes: Notes) -> None:
        self.species = {str(category["id"]): str(category.get("name") or "").strip() for category in categories}
        own = {
            str(category["id"]): skeleton_of(category, notes) for category in categories if category.get("keypoints")
        }
        used = {str(annotation.get("category_id")) for annotation in annotations}
        in_use = [skeleton for id, skeleton in own.items() if id in used] or list(own.values())
        self.skeleton = union_of(in_use or [_unnamed_skeleton(annotations, notes)])
        self._columns = {id: skeleton.shared_with(self.skeleton)[1] for id, skeleton in own.items()}
        if len({skeleton.keys for skeleton in in_use}) > 1:
            notes.say(f"The categories have different keypoints, which were joined by name into {len(self.skeleton)}.")

    def columns(self, category: str) -> list[int]:
        return self._columns.get(category) or list(range(len(self.skeleton)))


def skeleton_of(category: Json, notes: Notes) -> Skeleton:
    edges = category.get("skeleton") or []
    # COCO counts edges from 1, but ATRW and Animal Kingdom count from 0.
    first = 0 if any(0 in edge for edge in edges) else 1
    edges = [[end if isinstance(end, str) else end - first for end in edge] for edge in edges]
    return build_skeleton(category["keypoints"], notes, edges, category.get("flip_pairs") or (), category.get("sigmas"))


def _unnamed_skeleton(annotations: list[Json], notes: Notes) -> Skeleton:
    counts = Counter(numbers(one["keypoints"]).size // 3 for one in annotations if one.get("keypoints"))
    if not counts:
        notes.say(NO_KEYPOINTS)
        return AP10K
    return Skeleton.from_names(placeholder_names(counts.most_common(1)[0][0]))


def _annotation(annotation: Json, categories: _Categories, name: str, notes: Notes) -> Annotation:
    category = str(annotation.get("category_id"))
    if categories.species and category not in categories.species:
        notes.count("Animals whose category_id is not listed, read with the other categories' keypoints", name)
    if annotation.get("area") == 0:
        notes.count("Animals with zero area, for which the box's area is used", name)
    columns = categories.columns(category)
    points = np.zeros((len(categories.skeleton), 3))
    given = numbers(annotation.get("keypoints") or [])
    scores, in_view = None, np.full(len(points), np.nan)
    if given.size == 3 * len(columns):
        points[columns] = given.reshape(-1, 3)
        if (told := numbers(annotation.get("keypoints_in_view") or [])).shape == (len(columns),):
            in_view[columns] = told
        scores = _scores(annotation, points, columns)
    elif given.size:
        notes.count("Animals read as a box only, because their keypoints do not number 3 for each name", name)
    return Annotation(
        points[:, :2],
        points[:, 2] if scores is None else np.where(points.any(axis=1), VISIBLE, UNLABELLED),
        box_in(annotation.get("bbox")),
        categories.species.get(category) or str(annotation.get("animal") or UNKNOWN_SPECIES),
        scores,
        annotation.get("id"),
        annotation.get("track_id"),
        annotation.get("category_id"),
        annotation.get("box_score"),
        in_view,
    )


def _scores(annotation: Json, points: Array, columns: list[int]) -> Array | None:
    """Predictions hold a score where labels hold a visibility flag."""
    if annotation.get("keypoint_scores"):
        scores = np.zeros(len(points))
        scores[columns] = numbers(annotation["keypoint_scores"])
        return scores
    return points[:, 2] if "score" in annotation and (points[:, 2] % 1 > 0).any() else None


def write(dataset: Dataset, out: Path, notes: Notes) -> None:
    """One file for each split, beside the pictures. All files number the species alike."""
    records = copy_pictures(dataset, out, lambda record: safe_name(record.name), notes)
    categories = _CategoryIds()
    for record in records:
        categories.ids_of(record)
    for name, part in by_file(records, split_file, notes).items():
        with (out / name).open("w", encoding="utf-8") as file:
            _write(part, dataset.skeleton, file, categories, notes)


def write_predictions(records: Iterable[Record], skeleton: Skeleton, file: TextIO, notes: Notes) -> None:
    _write(records, skeleton, file, _CategoryIds(), notes)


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


class _CategoryIds:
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


def _write(records: Iterable[Record], skeleton: Skeleton, file: TextIO, categories: _CategoryIds, notes: Notes) -> None:
    image_ids, animal_ids = _Ids(), _Ids()
    file.write(f'{{"info": {{"description": "Written by SPAC {__version__}"}}, "licenses": [],\n"images": [')
    with tempfile.TemporaryFile("w+", encoding="utf-8") as spool:
        images, annotations = JsonList(file), JsonList(spool)
        for record in records:
            image = {"id": image_ids.claim(record.id), "file_name": record.name}
            image |= dict(zip(("width", "height"), record.size or (), strict=False))
            optional = {"split": record.split, "video": record.video, "frame": record.frame, "time": record.time}
            images.append(image | {key: value for key, value in optional.items() if value is not None})
            ids = [animal_ids.claim(id) for id in record.animal_ids]
            if image["id"] != record.id or (ids != list(record.animal_ids) and not record.track_ids):
                notes.count("Pictures given new picture or animal ids, because theirs were taken", record.name)
            for id, category, animal in zip(ids, categories.ids_of(record), _animals(record), strict=True):
                annotations.append({"id": id, "image_id": image["id"], "category_id": category, **animal})
        file.write('],\n"annotations": [')
        spool.seek(0)
        shutil.copyfileobj(spool, file)
    file.write(f'],\n"categories": {json.dumps(categories.describe(skeleton), default=json_value)}}}\n')


def _animals(record: Record) -> Iterable[dict[str, Any]]:
    keypoints = record.keypoints
    for row, (box, labelled) in enumerate(zip(keypoints.boxes.tolist(), keypoints.labelled, strict=True)):
        animal = {"bbox": box, "area": box[2] * box[3], "iscrowd": 0, "num_keypoints": labelled.sum()}
        third = keypoints.visibility[row].tolist()
        if keypoints.scores is not None and keypoints.predicted[row]:
            third = np.where(labelled, keypoints.scores[row], 0).tolist()
            animal |= {"keypoint_scores": third, "score": sum(third) / max(1, labelled.sum())}
        points = np.where(labelled[:, None], keypoints.xy[row], 0).tolist()
        animal["keypoints"] = [value for point, last in zip(points, third, strict=True) for value in (*point, last)]
        if keypoints.box_scores is not None:
            animal["box_score"] = keypoints.box_scores[row]
        if keypoints.in_view is not None:
            animal["keypoints_in_view"] = np.where(labelled, keypoints.in_view[row], 0)
        if record.track_ids:
            animal["track_id"] = record.track_ids[row]
        yield animal
