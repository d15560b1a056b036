"""COCO keypoint JSON, with the habits of AP-10K, mmpose and Roboflow."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from spac.core.arrays import Array
from spac.core.dataset import Dataset
from spac.core.errors import SpacError
from spac.core.keypoints import UNLABELLED, VISIBLE
from spac.core.skeleton import AP10K, Skeleton
from spac.formats.assembly import UNKNOWN_SPECIES, Entry, Picture, assemble, box_in, numbers
from spac.formats.files import parsing
from spac.formats.locating import forward_slashes, locate
from spac.formats.naming import build_skeleton, placeholder_names, union_of
from spac.formats.notes import Notes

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
        content = {"images": [{"id": id, "file_name": id} for id in ids], "annotations": content}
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
                picture.animals.append(_entry(annotation, categories, picture.name, notes))
    return assemble(categories.skeleton, list(pictures.values()), notes)


def _pictures(images: list[Json], path: Path) -> dict[str, Picture]:
    names = [forward_slashes(image["file_name"]) for image in images]
    pictures: dict[str, Picture] = {}
    for image, name, file in zip(images, names, locate(names, path), strict=True):
        width, height = (int(float(image.get(side) or 0)) for side in ("width", "height"))
        size = (width, height) if min(width, height) > 0 else None
        split = str(image["split"]) if image.get("split") else None
        picture = Picture(name, file, id=image["id"], size=size, split=split)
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
        notes.say("The file has no keypoints, so only its pictures and boxes were read.")
        return AP10K
    return Skeleton.from_names(placeholder_names(counts.most_common(1)[0][0]))


def _entry(annotation: Json, categories: _Categories, name: str, notes: Notes) -> Entry:
    category = str(annotation.get("category_id"))
    if categories.species and category not in categories.species:
        notes.count("Animals whose category_id is not listed, read with the other categories' keypoints", name)
    if annotation.get("area") == 0:
        notes.count("Animals with zero area, for which the box's area is used", name)
    columns = categories.columns(category)
    points = np.zeros((len(categories.skeleton), 3))
    given = numbers(annotation.get("keypoints") or [])
    scores = None
    if given.size == 3 * len(columns):
        points[columns] = given.reshape(-1, 3)
        scores = _scores(annotation, points, columns)
    elif given.size:
        notes.count("Animals read as a box only, because their keypoints do not number 3 for each name", name)
    return Entry(
        points[:, :2],
        points[:, 2] if scores is None else np.where(points.any(axis=1), VISIBLE, UNLABELLED),
        box_in(annotation.get("bbox")),
        categories.species.get(category) or str(annotation.get("animal") or UNKNOWN_SPECIES),
        scores,
        annotation.get("id"),
        annotation.get("track_id"),
        annotation.get("category_id"),
    )


def _scores(annotation: Json, points: Array, columns: list[int]) -> Array | None:
    """Predictions hold a score where labels hold a visibility flag."""
    if "keypoint_scores" in annotation:
        scores = np.zeros(len(points))
        scores[columns] = numbers(annotation["keypoint_scores"])
        return scores
    return points[:, 2] if "score" in annotation and (points[:, 2] % 1 > 0).any() else None
