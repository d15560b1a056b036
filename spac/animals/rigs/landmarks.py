"""Keypoint anchors on an imported body, where people put the labels on photos of its plan."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from spac.animals.anchors import LEG_PLACES
from spac.animals.frame import FORWARD, UP
from spac.animals.masses import between
from spac.animals.rigs.bones import LIMBS
from spac.animals.rigs.face import Face
from spac.animals.rigs.mapping import KEYPOINTS
from spac.core.animal import Anchors
from spac.core.arrays import Array
from spac.core.meshes import distances, unit
from spac.core.pose import JOINT_INDEX, JOINTS, NECK, SIDES, TAIL, TRUNK

Anchor = tuple[Array, Array, float]  # point, weights and reach

# The least and greatest height of each keypoint, as a share of the belly's.
_FEET = {"wrist": (0.12, 0.28), "ankle": (0.12, 0.28), "front_paw": (0.05, 0.1), "back_paw": (0.05, 0.1)}
_HEIGHTS = {
    "hoofed": {"shoulder": (0.98, 1), "elbow": (0.45, 0.62), "hip": (1, 1.02), "knee": (0.48, 0.68)} | _FEET,
    "pawed": {"shoulder": (1, 1.15), "elbow": (0.48, 0.65), "hip": (1.05, 1.2), "knee": (0.45, 0.65)} | _FEET,
}


@dataclass(frozen=True, eq=False)
class Surface:
    points: Array  # (S, 3)
    weights: Array  # (S, J)

    def of(self, *joints: str) -> "Surface":
        """The skin that these joints mostly carry, or failing that the skin that they carry most."""
        shares = self.weights[:, [JOINT_INDEX[joint] for joint in joints]].sum(axis=1)
        return self.where(shares >= min(0.5, np.sort(shares)[-min(12, len(shares))]))

    def where(self, chosen: Array) -> "Surface":
        return Surface(self.points[chosen], self.weights[chosen])

    def section(self, point: Array, normal: Array, thickness: float) -> "Surface":
        """A slice through a point, thickened if need be until it holds some skin."""
        gaps = np.abs((self.points - point) @ normal)
        return self.where(gaps <= max(thickness / 2, np.sort(gaps)[:16][-1]))

    @property
    def middle(self) -> Array:
        return np.percentile(self.points, (3, 97), axis=0).mean(axis=0)

    @property
    def radius(self) -> float:
        return float(np.percentile(np.linalg.norm(self.points - self.middle, axis=1), 90))


def find_anchors(surface: Surface, plan: str, joints: Array, face: Face, has_tail: bool) -> Anchors:
    at = dict(zip(JOINTS, joints, strict=True))
    belly, back = belly_and_back(surface, joints)
    found = {
        "nose": _fixed(face.nose, "head", 0.22 * face.size),
        "left_eye": _fixed(face.left_eye, "head", 0.1 * face.size),
        "right_eye": _fixed(face.right_eye, "head", 0.1 * face.size),
        "head": _fixed(face.crown, "head", 0.35 * face.size),
    }
    found |= _spine(surface, plan, at, back - belly, has_tail)
    underside = max(belly, 0.35 * at["pelvis"][1])
    for names, (leg, side) in zip(LIMBS, product(LEG_PLACES[plan], SIDES), strict=True):
        found |= {f"{side}_{name}": anchor for name, anchor in _leg(surface, plan, at, leg, names, underside).items()}
    points, weights, reach = (np.array(column) for column in zip(*(found[name] for name in KEYPOINTS), strict=True))
    return Anchors(KEYPOINTS, points, weights / weights.sum(axis=1, keepdims=True), reach)


def belly_and_back(surface: Surface, joints: Array) -> tuple[float, float]:
    """Heights of the trunk's underside and top, behind the forelegs."""
    pelvis, chest = joints[JOINT_INDEX["pelvis"]], joints[JOINT_INDEX["chest"]]
    girth = surface.of(*TRUNK).section(pelvis + 0.7 * (chest - pelvis), FORWARD, 0.4 * (chest - pelvis)[0])
    belly, back = np.percentile(girth.points[:, 1], (3, 98))
    return max(belly, 0.15 * back), back


def _fixed(point: Array, joint: str, reach: float) -> Anchor:
    return point, np.eye(len(JOINTS))[JOINT_INDEX[joint]], reach


def _inside(ring: Surface) -> Anchor:
    """The middle of a ring of skin, moving as the ring does."""
    return ring.middle, ring.weights.mean(axis=0), 1.6 * ring.radius


def _spine(surface: Surface, plan: str, at: dict[str, Array], depth: float, has_tail: bool) -> dict[str, Anchor]:
    shoulders = (at["left_shoulder"] + at["right_shoulder"]) / 2
    if plan == "primate":
        neck = _fixed(between(shoulders, at["head"], 0.6), "neck", 0.9 * depth)
    else:
        along = unit(unit(at["head"] - at["chest"]) + 0.5 * FORWARD)
        start = max((shoulders - at["chest"]) @ along + 0.15 * depth, 0.25 * distances(at["head"], at["chest"]))
        station = at["chest"] + along * min(start, 0.7 * (at["head"] - at["chest"]) @ along)
        axial = surface.of("chest", *NECK[:2])
        near = axial.where(distances(axial.points, station) <= max(depth, distances(axial.points, station).min()))
        point, weights, reach = _inside(near.section(station, along, 0.1 * depth))
        neck = point * (1, 1, 0), weights, reach

    # The tail leaves the body where the skin that it carries begins, which may be well behind its first bone.
    root, tip = at["tail_base"], _fixed(at["tail_base"], "pelvis", 0.3 * depth)
    if has_tail:
        tail = surface.of(*TAIL)
        inward = 0.65 * root + 0.35 * (at["pelvis"] + 0.4 * depth * UP)
        root = tail.points[distances(tail.points, inward).argsort()[:12]].mean(axis=0) * (1, 1, 0)
        end = surface.of(TAIL[-1])
        tip = _inside(end.where(distances(end.points, end.middle).argsort()[:20]))
    return {
        "neck": neck,
        "hip": _fixed(at["pelvis"], "pelvis", depth),
        "root_of_tail": _fixed(root, "pelvis", 0.3 * depth),
        "tail": tip,
    }


def _leg(
    surface: Surface, plan: str, at: dict[str, Array], leg: str, names: tuple[str, ...], belly: float
) -> dict[str, Anchor]:
    """The built-in bodies' places along a leg. Artists put bones where they deform well, so on a quadruped the
    keypoint is the middle of the leg's skin at that height, kept within the heights at which people label it."""
    foot = surface.of(*names[-2:])
    toe = foot.section(foot.points.min(axis=0), UP, 0.05 * belly).middle
    line = np.array([*(at[name] for name in names), surface.of(names[-1]).middle if plan == "primate" else toe])
    anchors = {}
    for keypoint, place in LEG_PLACES[plan][leg].items():
        joint, point = names[int(place)], between(line[int(place)], line[int(place) + 1], place % 1)
        if plan == "primate":
            anchors[keypoint] = _fixed(point, joint, 2 * np.percentile(distances(surface.of(joint).points, point), 35))
        else:
            height = np.clip(point[1], *np.interp(_HEIGHTS[plan][keypoint], (0, 1, 2), (toe[1], belly, 2 * belly)))
            thickness = belly * (0.2 if keypoint.endswith("paw") else 0.06)  # a sole may be tilted
            middle, weights, reach = _inside(surface.of(*names).section(height * UP, UP, thickness))
            anchors[keypoint] = np.array([middle[0], height, middle[2]]), weights, reach
    return anchors
