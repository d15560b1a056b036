"""CVAT's XML for images and for video, with skeletons or with single named points."""

import json
import math
from collections.abc import Hashable, Iterator
from dataclasses import replace
from html import escape
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, ParseError, SubElement, fromstring, indent

import numpy as np

from spac.core.arrays import Array
from spac.core.dataset import Dataset, Record
from spac.core.errors import SpacError
from spac.core.keypoints import HIDDEN, UNLABELLED, VISIBLE
from spac.core.skeleton import Skeleton, canonical_name
from spac.core.splits import split_in
from spac.formats.annotations import UNKNOWN_SPECIES, AnnotatedPicture, Annotation, assemble
from spac.formats.notes import Notes
from spac.formats.picture_copies import copy_pictures, file_name, note_losses
from spac.formats.picture_paths import forward_slashes, locate
from spac.formats.shapes import NamedPoint, animal_of, box_around, group_points, upright_box
from spac.formats.skeletons import skeleton_of_names
from spac.formats.text_files import read_bytes, read_text

LABEL_SETUP = "cvat-labels.json"  # what CVAT's raw label editor takes, since an import creates no labels in a task
_BOX = " box"  # a skeleton's label cannot hold boxes, so each species has a second label that ends in this
_PROPOSAL, _SCORE = "proposal", "score"


def recognises(path: Path) -> bool:
    return "<annotations" in read_text(path, errors="replace")


def read(path: Path, notes: Notes) -> Dataset:
    """The export of a task, a job or a project. Of a video, only the keyframes are read."""
    try:
        root = fromstring(read_bytes(path))
    except (ParseError, LookupError) as error:
        raise SpacError(f"{path} is not valid XML: {error}.") from error
    images = [*root.findall("image"), *_keyframes(root, notes)]
    skeleton = _skeleton(root, images, notes)
    subsets = [image.get("subset") or root.findtext("meta/*/subset") or "default" for image in images]
    names = [forward_slashes(image.attrib["name"]) for image in images]
    files: dict[tuple[str, str], Path] = {}
    for subset in dict.fromkeys(subsets):  # a project keeps each subset's pictures in a folder of their own
        own = [name for name, its in zip(names, subsets, strict=True) if its == subset]
        found = locate([f"{subset}/{name}" for name in own], path)
        files |= {(subset, name): file for name, file in zip(own, found, strict=True)}
    pictures = []
    for image, subset, name in zip(images, subsets, names, strict=True):
        file, (width, height) = files[subset, name], (int(float(image.get(side) or 0)) for side in ("width", "height"))
        picture = AnnotatedPicture(name, file, _animals(image, skeleton, name, notes))
        if file.exists() and file.as_posix().endswith(f"/images/{subset}/{name}"):
            picture.name = f"{subset}/{name}"
        picture.size = (width, height) if width and height else None
        picture.split = None if subset == "default" else split_in(subset) or subset
        pictures.append(picture)
    return assemble(skeleton, pictures, notes)


def _keyframes(root: Element, notes: Notes) -> list[Element]:
    """A video's tracks, laid out as pictures. CVAT only interpolates the frames between those that a person set."""
    size = {side: root.findtext(f"meta//original_size/{side}", "") for side in ("width", "height")}
    frames: dict[tuple[str, int], Element] = {}
    for track in root.findall("track"):
        for shape in track:
            parts = shape.findall("points") or [shape]
            if "frame" not in shape.attrib or all(part.get("outside") == "1" for part in parts):
                continue
            subset, frame = track.get("subset", ""), int(shape.attrib["frame"])
            if shape.tag != "box" and all(part.get("keyframe") == "0" for part in (shape, *parts)):
                notes.count("Interpolated shapes between keyframes, left out", f"frame {frame}")
                continue
            shape.attrib |= track.attrib
            image = Element("image", size, name=f"frame_{frame:06d}.png", subset=subset)
            frames.setdefault((subset, frame), image).append(shape)
    return [frames[key] for key in sorted(frames) if any(shape.tag != "box" for shape in frames[key])]


def _skeleton(root: Element, images: list[Element], notes: Notes) -> Skeleton:
    labels = root.findall("meta//labels/label")
    used = {shape.get("label") for image in images for shape in image.findall("skeleton")}
    names = [label.findtext("name", "") for label in labels if label.findtext("parent", "") in used]
    for image in images:
        shapes = image.findall("skeleton/points" if used else "points")
        names += [shape.attrib["label"] for shape in shapes]
    edges = []
    for label in (label for label in labels if label.findtext("name") in used):
        try:
            drawing = fromstring(f"<svg>{label.findtext('svg', '')}</svg>")
        except ParseError:
            notes.count("Skeletons whose edges cannot be read", label.findtext("name"))
            continue
        nodes = {node.get("data-node-id"): node.get("data-label-name") for node in drawing.iter("circle")}
        edges += [[nodes.get(line.get(f"data-node-{end}")) for end in ("from", "to")] for line in drawing.iter("line")]
    return skeleton_of_names(names, notes, edges)


def _animals(image: Element, skeleton: Skeleton, name: str, notes: Notes) -> list[Annotation]:
    boxes: dict[Hashable, Annotation] = {}
    for number, shape in enumerate(image.findall("box")):
        group = _group(shape)
        species = shape.attrib["label"].removesuffix(_BOX)
        blank = replace(animal_of((), skeleton), box=_box(shape), species=species)
        boxes[number if group is None or group in boxes else group] = blank
    posed = image.findall("skeleton")
    loose = [] if posed else [one for one in image.findall("points") if _is_keypoint(one, skeleton)]
    others = [shape for shape in image if shape.tag not in ("box", "skeleton", "tag")]
    notes.count("Shapes left out because they are neither boxes nor keypoints", name, len(others) - len(loose))
    if not posed:
        points = [point for shape in loose for point in _points(shape, _is_proposal(shape))]
        return group_points(points, boxes, skeleton, name, notes)
    animals = []
    for shape in sorted(posed, key=lambda shape: _group(shape) not in boxes):
        parts = [point for part in shape.findall("points") for point in _points(part, _is_proposal(shape))]
        animal = replace(animal_of(parts, skeleton), species=shape.attrib["label"], track=shape.get("id"))
        if (owner := _group(shape) if _group(shape) in boxes else box_around(animal, boxes)) is not None:
            animal.box = boxes.pop(owner).box
        animals.append(animal)
    return [*animals, *boxes.values()]


def _is_keypoint(shape: Element, skeleton: Skeleton) -> bool:
    return canonical_name(shape.attrib["label"].strip()) in skeleton.keys


def _group(shape: Element) -> str | None:
    return None if shape.get("group_id", "0") == "0" else shape.get("group_id")


def _attribute(shape: Element, name: str) -> str | None:
    return next((one.text for one in shape.findall("attribute") if one.get("name") == name), None)


def _is_proposal(shape: Element) -> bool:
    """Placed by one of CVAT's models or by ours, and since then neither edited nor unticked."""
    if (ticked := _attribute(shape, _PROPOSAL)) is None:
        return shape.get("source") == "auto"
    return ticked.strip().lower() == "true" and shape.get("source") not in ("manual", "semi-auto")


def _points(shape: Element, proposed: bool) -> Iterator[NamedPoint]:
    flag = UNLABELLED if shape.get("outside") == "1" else HIDDEN if shape.get("occluded") == "1" else VISIBLE
    score = float(_attribute(shape, _SCORE) or 1) if proposed else None
    for pair in shape.attrib["points"].split(";"):
        x, y = map(float, pair.split(","))
        yield NamedPoint(shape.attrib["label"].strip(), (x, y), flag, score, _group(shape))


def _box(shape: Element) -> Array:
    low, high = np.array([[shape.attrib[key] for key in keys] for keys in (("xtl", "ytl"), ("xbr", "ybr"))], float)
    return upright_box(low, high - low, float(shape.get("rotation", 0)), (low + high) / 2)


def write(dataset: Dataset, out: Path, notes: Notes) -> None:
    """annotations.xml, the pictures in images/, and the labels with which to set up the task."""
    notes.say("CVAT cannot hold sigmas, or mirror pairs other than those that the names imply.")
    note_losses(dataset.records, "CVAT", notes)
    records = copy_pictures(dataset, out, lambda record: f"images/{file_name(record)}", notes)
    species = dict.fromkeys(name for record in records for name in record.species) or [UNKNOWN_SPECIES]
    setup = [label for name in species for label in _label_setup(name, dataset.skeleton)]
    (out / LABEL_SETUP).write_text(json.dumps(setup, indent=1, ensure_ascii=False), "utf-8")
    root = Element("annotations")
    SubElement(root, "version").text = "1.1"
    labels = SubElement(SubElement(SubElement(root, "meta"), "task"), "labels")
    for label in setup:
        for fields in (label, *(part | {"parent": label["name"]} for part in label.get("sublabels", ()))):
            element = SubElement(labels, "label")
            for key in filter(fields.get, ("name", "type", "svg", "parent")):
                SubElement(element, key).text = fields[key]
    for number, record in enumerate(records):
        root.append(_image(record, number))
        reason = f"Predicted animals, written with the attribute {_PROPOSAL!r} ticked, which is unticked to accept one"
        notes.count(reason, record.name, record.keypoints.predicted.sum())
    indent(root)
    ElementTree(root).write(out / "annotations.xml", "utf-8", xml_declaration=True)


def _label_setup(species: str, skeleton: Skeleton) -> list[dict[str, Any]]:
    def attribute(name: str, kind: str, default: str) -> list[dict[str, Any]]:
        return [{"name": name, "input_type": kind, "mutable": False, "values": [default], "default_value": default}]

    turns = (math.tau * index / len(skeleton) for index in range(len(skeleton)))
    spots = [(round(50 + 40 * math.cos(turn), 2), round(50 + 40 * math.sin(turn), 2)) for turn in turns]
    lines = (
        f'<line x1="{spots[a][0]}" y1="{spots[a][1]}" x2="{spots[b][0]}" y2="{spots[b][1]}" stroke="black" '
        f'stroke-width="0.5" data-type="edge" data-node-from="{a + 1}" data-node-to="{b + 1}"></line>'
        for a, b in skeleton.edges
    )
    circles = (
        f'<circle r="1.5" cx="{x}" cy="{y}" data-type="element node" data-element-id="{id}" data-node-id="{id}" '
        f'data-label-name="{escape(name)}"></circle>'
        for id, (name, (x, y)) in enumerate(zip(skeleton.names, spots, strict=True), 1)
    )
    posed = {
        "name": species,
        "type": "skeleton",
        "attributes": attribute(_PROPOSAL, "checkbox", "false"),
        "sublabels": [
            {"name": name, "type": "points", "attributes": attribute(_SCORE, "text", "")} for name in skeleton.names
        ],
        "svg": "".join([*lines, *circles]),
    }
    return [posed, {"name": species + _BOX, "type": "rectangle", "attributes": []}]


def _image(record: Record, number: int) -> Element:
    image = Element("image", id=str(number), name=record.name.removeprefix("images/"))
    image.attrib |= dict(zip(("width", "height"), map(str, record.size or ()), strict=False))
    if record.split:
        image.set("subset", record.split)
    keypoints = record.keypoints
    for row, (species, box) in enumerate(zip(record.species, keypoints.boxes, strict=True)):
        source = "auto" if keypoints.predicted[row] else "manual"
        shared = {"source": source, "z_order": "0", "group_id": str(row + 1)}
        corners = zip(("xtl", "ytl", "xbr", "ybr"), map(str, (*box[:2], *box[:2] + box[2:])), strict=True)
        SubElement(image, "box", shared | dict(corners), label=species + _BOX, occluded="0")
        shape = SubElement(image, "skeleton", shared, label=species)
        # CVAT wants a place even for a point that is switched off.
        places = np.where(keypoints.labelled[row, :, None], keypoints.xy[row], box[:2] + box[2:] / 2)
        for column, (name, (x, y)) in enumerate(zip(keypoints.skeleton.names, places, strict=True)):
            flag = keypoints.visibility[row, column]
            state = {"outside": str(int(flag == UNLABELLED)), "occluded": str(int(flag == HIDDEN))}
            point = SubElement(shape, "points", state, label=name, source=source, points=f"{x},{y}")
            if keypoints.scores is not None and source == "auto":
                SubElement(point, "attribute", name=_SCORE).text = str(keypoints.scores[row, column])
        SubElement(shape, "attribute", name=_PROPOSAL).text = "true" if source == "auto" else "false"
    return image
