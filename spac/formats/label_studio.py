"""Label Studio's JSON and JSON-MIN exports, and the habits of its COCO export."""

from collections.abc import Hashable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import numpy as np

from spac.core.dataset import Dataset
from spac.core.errors import SpacError
from spac.core.images import IMAGE_SUFFIXES
from spac.core.skeleton import Skeleton
from spac.formats.annotations import UNKNOWN_SPECIES, AnnotatedPicture, Annotation, assemble, numbers
from spac.formats.notes import Notes
from spac.formats.picture_paths import forward_slashes, locate
from spac.formats.shapes import NamedPoint, box_around, group_points, in_box, upright_box
from spac.formats.skeletons import skeleton_of_names
from spac.formats.text_files import parsing

Json = dict[str, Any]
Region = Json  # a shape's fields, together with those of its "value"


def recognises(content: Any) -> bool:
    task = content[0] if isinstance(content, list) and content else None
    if not isinstance(task, dict):
        return False
    return ("data" in task and bool({"annotations", "predictions"} & task.keys())) or "annotation_id" in task


def read(content: list[Json], path: Path, notes: Notes) -> Dataset:
    """One picture for each task that has labels or predictions. Pictures are never fetched from their addresses."""
    tasks = []
    for number, task in enumerate(content, 1):
        with parsing(f"Task number {number} of {path}"):
            name = _picture_name(task.get("data") or task)
            if (regions := _regions(task, name, notes)) is None:
                notes.count("Tasks left out because they are unlabelled or were skipped", name)
            else:
                tasks.append((task.get("id"), name, regions))
    names = (_label(region) for _, _, regions in tasks for region in regions if _is_point(region))
    skeleton = skeleton_of_names(filter(None, names), notes)
    pictures = []
    for (id, name, regions), file in zip(tasks, locate([name for _, name, _ in tasks], path), strict=True):
        size = next(((int(one["original_width"]), int(one["original_height"])) for one in regions), None)
        pictures.append(AnnotatedPicture(name, file, _animals(regions, skeleton, name, notes), id, size))
    return assemble(skeleton, pictures, notes)


def join_coco_boxes(picture: AnnotatedPicture, notes: Notes) -> None:
    """Its COCO export lists the boxes, and then all of a picture's keypoints as one animal named "default"."""
    boxes: dict[Hashable, Annotation] = dict(enumerate(one for one in picture.animals if one.species != "default"))
    posed = next((one for one in picture.animals if one.species == "default"), None)
    if posed is None:
        return
    if not boxes:
        posed.species, posed.box = UNKNOWN_SPECIES, (np.nan,) * 4  # its box only touches the outermost points
        return
    if len(boxes) > 1:
        reason = "Pictures with several animals, whose keypoints Label Studio's COCO export mixes up (export as JSON)"
        notes.count(reason, picture.name)
    if (owner := 0 if len(boxes) == 1 else box_around(posed, boxes)) is not None:
        boxes[owner] = in_box(posed, boxes[owner])
    picture.animals = list(boxes.values())


def _picture_name(data: Json) -> str:
    for value in data.values():
        if isinstance(value, str):
            address = urlsplit(value := forward_slashes(value))
            if address.path.startswith("/data/") or address.netloc:
                value = parse_qs(address.query).get("d", [unquote(address.path).removeprefix("/data").lstrip("/")])[0]
            if PurePosixPath(value).suffix.lower() in IMAGE_SUFFIXES:
                return value
    raise SpacError("A Label Studio task names no picture. Only projects of photos can be read.")


def _regions(task: Json, name: str, notes: Notes) -> list[Region] | None:
    if "data" not in task:  # JSON-MIN has a list of values for each tool
        lists = (values for values in task.values() if isinstance(values, list))
        return [one for values in lists for one in values if isinstance(one, dict) and "original_width" in one] or None
    if done := [one for one in task.get("annotations") or () if not one.get("was_cancelled")]:
        notes.count("Further annotations of a picture, left out for its ground truth or newest", name, len(done) - 1)
        chosen = max(reversed(done), key=lambda one: (bool(one.get("ground_truth")), one.get("updated_at") or ""))
        # An accepted prediction keeps its score.
        return [region | {"score": None} for region in _merged(chosen["result"])]
    if guesses := [one for one in task.get("predictions") or () if isinstance(one, dict)]:
        score = guesses[-1].get("score") or 1
        return [region | {"score": region.get("score") or score} for region in _merged(guesses[-1]["result"])]
    return None


def _merged(results: list[Json]) -> Iterator[Region]:
    """A shape and its label may be two results with one id. A relation ties a point to a box, as a parent does."""
    regions: dict[Any, Region] = {}
    for number, result in enumerate(results):
        if "original_width" in result:
            regions.setdefault(result.get("id", number), {}).update(result | result["value"])
    for ends in ((one["from_id"], one["to_id"]) for one in results if one.get("type") == "relation"):
        for point, box in (ends, ends[::-1]):
            if point in regions and "height" in regions.get(box, {}):
                regions[point].setdefault("parentID", box)
    return iter(regions.values())


def _is_point(region: Region) -> bool:
    return "x" in region and "height" not in region and "radiusX" not in region


def _label(region: Region) -> str | None:
    labels = region.get("keypointlabels") or region.get("rectanglelabels") or region.get("labels")
    return str(labels[0]).strip() if labels else None


def _animals(regions: list[Region], skeleton: Skeleton, name: str, notes: Notes) -> list[Annotation]:
    points: list[NamedPoint] = []
    boxes: dict[Hashable, Annotation] = {}
    parents = {region.get("parentID") for region in regions} - {None}
    for number, region in enumerate(regions):
        scale = numbers([region["original_width"], region["original_height"]]) / 100
        corner, extent = scale * numbers(
            [[region.get(key) for key in keys] for keys in (("x", "y"), ("width", "height"))]
        )
        id, label = region.get("id", number), _label(region)
        if "x" in region and "height" in region:
            box = upright_box(corner, extent, float(region.get("rotation") or 0), corner)
            boxes[id] = Annotation(np.empty((0, 2)), box=box, species=label or UNKNOWN_SPECIES)
        elif _is_point(region) and label:
            group = region.get("parentID") or (id if id in parents else None)
            points.append(NamedPoint(label, tuple(corner), score=region.get("score"), group=group))
        else:
            notes.count("Shapes left out because they are neither boxes nor named points", name)
    return group_points(points, boxes, skeleton, name, notes)
