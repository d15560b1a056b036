"""What the networks see of each animal in one picture, and which of those sightings to believe."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from spac.core.arrays import Array
from spac.core.keypoints import Keypoints
from spac.core.skeleton import Skeleton

MIN_POSE_SCORE = 0.3
SURE_POSE = 0.7  # a pose that scores this much is believed on its own

_INSIDE, _PART = 0.8, 1 / 3  # a box that lies this far inside another, and is this much smaller, may show a part of it
_SURE_BOX = 0.99  # a detector that is this sure has seen another animal, even if the keypoints stray to its neighbour
_OFF_BOX = 0.15  # of its width or height
_SAME_POINT = 0.06  # of an animal's size
_NEAR_POINT, _LIKE_SCORE, _AGREED = 0.1, 0.5, 0.7  # a share of the size, a gap in scores, and a share of the points


@dataclass(frozen=True, eq=False)
class Sighting:
    """One animal in one picture."""

    box: Array  # (4,) pixels: left, top, width, height
    peaks: Array  # (K, P, 3): x, y and score of each keypoint, then of the other places where it may be
    visibility: Array  # (K,)
    appearance: Array  # (C,) of unit length, or empty
    box_score: float = np.nan  # NaN where no detector scored the box
    detected: bool = True  # false where the box follows from the frame before
    track: int = 0
    in_view: Array = field(default_factory=lambda: np.empty(0))  # (K,) chances, or empty
    primate: float = np.nan  # a chance, or NaN
    by_teacher: bool = False  # a distilled model's teacher answered in its place

    @property
    def xy(self) -> Array:
        return self.peaks[:, 0, :2]

    @property
    def scores(self) -> Array:
        return self.peaks[:, 0, 2]

    @property
    def size(self) -> float:
        return float(self.box[2:].max())

    @property
    def pose_score(self) -> float:
        """The mean of the better half of the scores, as the rest may be hidden. A point well off the box has none."""
        on_box = (abs(self.xy - self.box[:2] - self.box[2:] / 2) <= (0.5 + _OFF_BOX) * self.box[2:]).all(axis=1)
        return float(np.sort(np.where(on_box, self.scores, 0))[len(self.scores) // 2 :].mean())

    @property
    def credence(self) -> float:
        """The pose's score, less the detector's doubt."""
        return self.pose_score - float(np.nan_to_num(1 - self.box_score))

    def is_part_of(self, other: "Sighting") -> bool:
        """Whether this shows the other animal again, or only its head, a leg or its tail."""
        if self.detected and self.box_score >= _SURE_BOX:
            return False
        ends = np.minimum(self.box[:2] + self.box[2:], other.box[:2] + other.box[2:])
        shared = (ends - np.maximum(self.box[:2], other.box[:2])).clip(min=0).prod()
        area, other_area = self.box[2:].prod(), other.box[2:].prod()
        if shared >= _INSIDE * area and area < _PART * other_area and self.pose_score < SURE_POSE:
            return True  # a foal in front of its mother has a sure pose
        alike = np.linalg.norm(self.xy - other.xy, axis=1) < _SAME_POINT * np.sqrt(self.size * other.size)
        sure = np.nan_to_num(self.scores) ** 2
        return bool(shared >= 0.5 * min(area, other_area) and sure @ alike > 0.5 * sure.sum())

    def agrees_with(self, other: "Sighting", mirror_order: list[int]) -> bool:
        """Whether two models see the same in one box: no animal, or the same points, whichever side they call left."""
        if max(self.pose_score, other.pose_score) < MIN_POSE_SCORE:
            return True
        gaps = np.linalg.norm(self.xy - [other.xy, other.xy[mirror_order]], axis=-1).min(axis=0)
        alike = (gaps < _NEAR_POINT * self.size) & (abs(self.scores - other.scores) < _LIKE_SCORE)
        sure = np.maximum(self.scores, other.scores) ** 2
        return bool(sure @ alike >= _AGREED * sure.sum())


@dataclass(frozen=True, eq=False)
class Scene:
    """The sightings of one photo or frame."""

    size: tuple[int, int]  # the picture's width and height
    sightings: list[Sighting] = field(default_factory=list)
    frame: int = 0
    time: float = 0.0
    skipped: bool = False  # no network saw it, to save time

    def to_json(self) -> dict[str, Any]:
        # Appearance is large, and changes slowly.
        kept = [one if one.detected and one.track else replace(one, appearance=np.empty(0)) for one in self.sightings]
        return vars(self) | {"sightings": list(map(vars, kept))}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Scene":
        sightings = [Sighting(**with_arrays(one)) for one in saved["sightings"]]
        return cls(tuple(saved["size"]), sightings, saved["frame"], saved["time"], saved["skipped"])


def with_arrays(saved: dict[str, Any]) -> dict[str, Any]:
    """A JSON object with its lists as arrays."""
    return {name: np.array(value) if isinstance(value, list) else value for name, value in saved.items()}


def believable(sightings: Sequence[Sighting], min_pose_score: float) -> list[Sighting]:
    """In their order, those that show an animal, and neither repeat a surer one nor show only a part of it."""
    kept: list[Sighting] = []
    for one in sorted(sightings, key=lambda one: (not one.detected, -one.credence)):
        if not min_pose_score or (one.credence >= min_pose_score and not any(map(one.is_part_of, kept))):
            kept.append(one)
    return [one for one in sightings if one in kept]


def as_keypoints(sightings: Sequence[Sighting], skeleton: Skeleton) -> Keypoints:
    points = np.reshape([one.peaks[:, 0] for one in sightings], (-1, len(skeleton), 3))
    visibility = np.reshape([one.visibility for one in sightings], points.shape[:2]).astype(np.int8)
    boxes = np.reshape([one.box for one in sightings], (-1, 4))
    box_scores, primate = np.reshape([(one.box_score, one.primate) for one in sightings], (-1, 2)).T
    untold = np.full(len(skeleton), np.nan)
    in_view = np.reshape([one.in_view if one.in_view.size else untold for one in sightings], points.shape[:2])
    known = (None if np.isnan(values).any() else values for values in (box_scores, in_view, primate))
    return Keypoints(skeleton, points[..., :2], visibility, boxes, points[..., 2], *known)
