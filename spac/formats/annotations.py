"""From what a reader found to a checked `Dataset`: the repairs that every format shares."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np

from spac.core.arrays import Array
from spac.core.dataset import Dataset, Record
from spac.core.errors import SpacError
from spac.core.images import ImageHeader, ImageSource, read_header
from spac.core.keypoints import HIDDEN, UNLABELLED, VISIBLE, Keypoints
from spac.core.skeleton import Skeleton
from spac.formats.notes import Notes

UNKNOWN_SPECIES = "animal"
NO_BOX = (np.nan,) * 4
BOX_MARGIN = 0.08  # of the keypoints' longer extent, on each side
MIN_MARGIN = 4.0  # pixels


@dataclass(slots=True)
class Annotation:
    """One animal as its file gives it."""

    xy: Array  # (K, 2), NaN where blank
    flags: Array | None = None  # (K,) COCO's visibility; without it, every point with coordinates is visible
    box: Sequence[float] | Array = NO_BOX
    species: str = UNKNOWN_SPECIES
    scores: Array | None = None
    id: int | str | None = None
    track: int | str | None = None
    category: int | str | None = None
    box_score: float | None = None
    in_view: Array | None = None


@dataclass(slots=True)
class AnnotatedPicture:
    """One picture as its file gives it."""

    name: str
    image: ImageSource
    animals: list[Annotation] = field(default_factory=list)
    id: int | str | None = None
    size: tuple[int, int] | None = None
    split: str | None = None
    video: str | None = None
    frame: int | None = None
    time: float | None = None
    synthetic: bool = False  # a picture file says so itself


def numbers(values: Any) -> Array:
    """Floats from a list in which a blank may be null or empty text."""
    try:
        return np.array(values, float)
    except ValueError:
        return np.array([None if value == "" else value for value in values], float)


def box_in(values: Any) -> Sequence[float] | Array:
    """Left, top, width and height from a JSON value. Detectors may add a score after them."""
    box = numbers(values or ()).ravel()
    return box[:4] if len(box) >= 4 else NO_BOX


def assemble(skeleton: Skeleton, pictures: Sequence[AnnotatedPicture], notes: Notes) -> Dataset:
    """Repair each picture's labels, and number the pictures and animals that have no id."""
    records: list[Record] = []
    animal_count = 0
    for picture in pictures:
        keypoints, animals = _repaired(skeleton, picture, notes)
        record = Record(
            id=len(records) + 1 if picture.id is None else picture.id,
            name=picture.name,
            image=picture.image,
            keypoints=keypoints,
            species=tuple(normalize("NFC", animal.species) for animal in animals),
            animal_ids=tuple(n if one.id is None else one.id for n, one in enumerate(animals, animal_count + 1)),
            size=picture.size,
            split=picture.split,
            track_ids=_all_or_none([animal.track for animal in animals]),
            category_ids=_all_or_none([animal.category for animal in animals]),
            video=picture.video,
            frame=picture.frame,
            time=picture.time,
            synthetic=picture.synthetic,
        )
        if header := _header(record.image):
            record = _upright(replace(record, synthetic=True) if header.synthetic else record, header, notes)
        records.append(record)
        animal_count += len(animals)
    return Dataset(skeleton, tuple(records))


def _all_or_none(values: list[Any]) -> tuple[Any, ...] | None:
    return tuple(values) if values and None not in values else None


def _repaired(skeleton: Skeleton, picture: AnnotatedPicture, notes: Notes) -> tuple[Keypoints, list[Annotation]]:
    animals, name = picture.animals, picture.name
    if not animals:
        return Keypoints.unlabelled(skeleton, np.empty((0, 4))), []
    xy = np.array([animal.xy for animal in animals], float)
    given = np.isfinite(xy)
    placed = given.all(axis=-1)
    flags = np.array([VISIBLE * given[n].any(axis=-1) if a.flags is None else a.flags for n, a in enumerate(animals)])
    notes.count("Points with a blank or NaN coordinate, read as unlabelled", name, ((flags > 0) & ~placed).sum())
    labelled = placed & (flags > 0)
    visibility = np.where(labelled, np.where(flags == HIDDEN, HIDDEN, VISIBLE), UNLABELLED).astype(np.int8)
    xy[~labelled] = np.nan

    boxes = np.array([animal.box for animal in animals], float)
    boxed = np.isfinite(boxes).all(axis=1) & (boxes[:, 2:] > 0).all(axis=1)
    kept = boxed | labelled.any(axis=1)
    if not boxed.all():
        boxes[kept & ~boxed] = _boxes_around(xy[kept & ~boxed])
        notes.count("Animals with no usable box, given one around their keypoints", name, (kept & ~boxed).sum())
        notes.count("Animals left out for having neither a box nor a keypoint", name, (~kept).sum())

    none = np.full(len(skeleton), np.nan)
    scores = np.array([none if one.scores is None else np.nan_to_num(one.scores).clip(0, 1) for one in animals], float)
    stacked = None if np.isnan(scores).all() else scores
    box_scores = np.array([animal.box_score for animal in animals], float)
    in_view = np.array([none if one.in_view is None else one.in_view for one in animals], float).clip(0, 1)
    keypoints = Keypoints(skeleton, xy, visibility, boxes, stacked, None if np.isnan(box_scores).any() else box_scores)
    if labelled.any() and not np.isnan(in_view[labelled]).any():
        keypoints = replace(keypoints, in_view=np.nan_to_num(in_view))
    if kept.all():
        return keypoints, animals
    return keypoints.take(kept), [animal for animal, keep in zip(animals, kept, strict=True) if keep]


def _boxes_around(xy: Array) -> Array:
    low, high = np.fmin.reduce(xy, axis=1), np.fmax.reduce(xy, axis=1)
    margin = np.maximum(BOX_MARGIN * (high - low).max(axis=1, keepdims=True), MIN_MARGIN)
    return np.hstack([low - margin, high - low + 2 * margin])


def _header(image: ImageSource) -> ImageHeader | None:
    try:
        return read_header(image) if isinstance(image, Path) else None
    except SpacError:  # labels stay usable without their picture, and checking reports it
        return None


def _upright(record: Record, header: ImageHeader, notes: Notes) -> Record:
    """Turn labels that were made on a photo's stored pixels, by a tool that ignored its EXIF rotation."""
    if header.orientation == 1:
        return record
    stored = header.size[::-1] if header.orientation >= 5 else header.size
    points = record.keypoints.xy[record.keypoints.labelled]
    if record.size is None:
        as_stored, as_shown = (bool((points <= size).all()) for size in (stored, header.size))
    else:
        as_stored, as_shown = record.size == stored, record.size == header.size
    if as_stored and not as_shown:
        notes.count("Photos labelled before their EXIF rotation, whose labels were turned upright", record.name)
        return replace(record, keypoints=_turned(record.keypoints, header.orientation, header.size), size=header.size)
    if as_stored and len(points):
        notes.count("Photos with an EXIF rotation, whose labels are taken to be on the upright picture", record.name)
    return record


def _turned(keypoints: Keypoints, orientation: int, size: tuple[int, int]) -> Keypoints:
    """Labels of a picture stored on its side, moved onto the upright picture of `size`."""
    backwards = np.array([orientation in (6, 7), orientation in (7, 8)])

    def turn(points: Array) -> Array:
        return np.where(backwards, size - points[..., ::-1], points[..., ::-1])

    near, far = turn(keypoints.boxes[:, :2]), turn(keypoints.boxes[:, :2] + keypoints.boxes[:, 2:])
    return replace(keypoints, xy=turn(keypoints.xy), boxes=np.hstack([np.minimum(near, far), abs(far - near)]))
