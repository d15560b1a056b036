"""Animals from tools in which keypoints and boxes are drawn as separate shapes."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from spac.core.arrays import Array
from spac.core.keypoints import VISIBLE
from spac.core.skeleton import Skeleton, canonical_name
from spac.formats.annotations import Annotation
from spac.formats.notes import Notes

_SLACK = 0.1  # of a box's longer side: people draw tight boxes, and then click just outside them


@dataclass(frozen=True)
class NamedPoint:
    """One named point, in pixels."""

    name: str
    xy: tuple[float, float]
    flag: int = VISIBLE
    score: float | None = None
    group: Hashable = None  # what ties it to a box or to other points, if anything


def animal_of(points: Sequence[NamedPoint], skeleton: Skeleton) -> Annotation:
    """An animal with no box. It is a prediction if any point has a score."""
    xy, flags, scores = np.full((len(skeleton), 2), np.nan), np.zeros(len(skeleton)), np.zeros(len(skeleton))
    for point in points:
        column = skeleton.keys.index(canonical_name(point.name))
        xy[column], flags[column], scores[column] = point.xy, point.flag, point.score or 0
    return Annotation(xy, flags, scores=scores if any(point.score is not None for point in points) else None)


def group_points(
    points: Sequence[NamedPoint], boxes: dict[Hashable, Annotation], skeleton: Skeleton, picture: str, notes: Notes
) -> list[Annotation]:
    """An animal for each box and each other group. A point with no group joins the one box that it lies in.

    Where it cannot be told whose a point is, it is left out and counted.
    """
    groups: dict[Hashable, dict[str, list[NamedPoint]]] = {group: {} for group in boxes}
    unclear = 0
    for point in points:
        owners = [point.group]
        if point.group is None and boxes:
            owners = _boxes_around(np.array([point.xy]), boxes)
        if len(owners) == 1:
            groups.setdefault(owners[0], {}).setdefault(canonical_name(point.name), []).append(point)
        else:
            unclear += 1
    animals = []
    for group, named in groups.items():
        sure = [same[0] for same in named.values() if len(same) == 1]
        if group is None and len(sure) < len(named):  # several animals, with nothing to tell them apart
            sure = []
        unclear += sum(map(len, named.values())) - len(sure)
        if group in boxes:
            animals.append(in_box(animal_of(sure, skeleton), boxes[group]))
        elif sure:
            animals.append(animal_of(sure, skeleton))
    notes.count("Points left out because no box or group shows which animal they belong to", picture, unclear)
    return animals


def box_around(animal: Annotation, boxes: dict[Hashable, Annotation]) -> Hashable:
    """The key of the only box that holds all of an animal's points, or None."""
    placed = animal.xy if animal.flags is None else animal.xy[animal.flags > 0]
    owners = _boxes_around(placed, boxes) if len(placed) else []
    return owners[0] if len(owners) == 1 else None


def in_box(animal: Annotation, box: Annotation) -> Annotation:
    """The animal's points, with everything else from the box."""
    return replace(box, xy=animal.xy, flags=animal.flags, scores=animal.scores)


def upright_box(corner: Array, extent: Array, degrees: float, pivot: Array) -> Array:
    """Left, top, width and height around a rectangle that is turned clockwise about `pivot`."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    corners = (corner + extent * [(0, 0), (1, 0), (0, 1), (1, 1)] - pivot) @ [(cos, sin), (-sin, cos)] + pivot
    return np.concatenate([corners.min(axis=0), np.ptp(corners, axis=0)])


def _boxes_around(xy: Array, boxes: dict[Hashable, Annotation]) -> list[Hashable]:
    """The boxes that hold every point, or failing that those that nearly do."""
    left_top, extent = np.reshape([one.box for one in boxes.values()], (-1, 2, 1, 2)).swapaxes(0, 1)
    beyond = (abs(xy - left_top - extent / 2) - extent / 2).max(axis=(1, 2))
    holding = beyond <= 0 if (beyond <= 0).any() else beyond <= _SLACK * extent.max(axis=(1, 2))
    return [key for key, holds in zip(boxes, holding, strict=True) if holds]
