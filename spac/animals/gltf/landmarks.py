"""Keypoint anchors on an imported body, where people put the labels on photos of its plan."""

import numpy as np

from spac.animals.gltf.face import Face
from spac.animals.gltf.geometry import FORWARD, UP, distances, unit
from spac.animals.gltf.layout import LIMBS
from spac.animals.gltf.mapping import KEYPOINTS
from spac.animals.gltf.surface import Surface
from spac.core.animal import Anchors
from spac.core.arrays import Array
from spac.core.pose import JOINT_INDEX, JOINTS, NECK, SIDES, TAIL, TRUNK

Anchor = tuple[Array, Array, float]  # point, weights and reach


def find_anchors(surface: Surface, plan: str, joints: Array, face: Face, has_tail: bool) -> Anchors:
    at = dict(zip(JOINTS, joints, strict=True))
    belly, back = belly_and_back(surface, joints)
    found = {
        "nose": _fixed(face.nose, "head", 0.12 * face.size),
        "left_eye": _fixed(face.left_eye, "head", 0.08 * face.size),
        "right_eye": _fixed(face.right_eye, "head", 0.08 * face.size),
        "head": _fixed(face.crown, "head", 0.35 * face.size),
    }
    found |= _spine(surface, plan, at, back - belly, has_tail)
    for side, fore, hind in zip(SIDES, LIMBS[:2], LIMBS[2:], strict=True):
        legs = (
            _jointed_legs(surface, at, fore, hind) if plan == "primate" else _legs(surface, plan, at, fore, hind, belly)
        )
        found |= {f"{side}_{name}": anchor for name, anchor in legs.items()}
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
        neck = _fixed((at["neck"] + shoulders) / 2, "chest", 0.9 * depth)
    else:
        along = unit(unit(at["head"] - at["chest"]) + 0.5 * FORWARD)
        start = max((shoulders - at["chest"]) @ along + 0.25 * depth, 0.3 * distances(at["head"], at["chest"]))
        station = at["chest"] + along * min(start, 0.7 * (at["head"] - at["chest"]) @ along)
        axial = surface.of("chest", *NECK[:2])
        near = axial.where(distances(axial.points, station) <= max(depth, distances(axial.points, station).min()))
        point, weights, reach = _inside(near.section(station, along, 0.1 * depth))
        neck = point * (1, 1, 0), weights, reach

    # The tail leaves the body where the skin that it carries begins, which may be well behind its first bone.
    root, tip = at["tail_base"], _fixed(at["tail_base"], "pelvis", 0.3 * depth)
    if has_tail:
        tail = surface.of(*TAIL)
        root = tail.points[distances(tail.points, root).argsort()[:12]].mean(axis=0) * (1, 1, 0)
        end = surface.of(TAIL[-1])
        tip = _inside(end.where(distances(end.points, end.middle).argsort()[:20]))
    return {
        "neck": neck,
        "hip": _fixed(at["pelvis"], "pelvis", depth),
        "root_of_tail": _fixed(root, "pelvis", 0.3 * depth),
        "tail": tip,
    }


def _legs(
    surface: Surface, plan: str, at: dict[str, Array], fore: tuple[str, ...], hind: tuple[str, ...], belly: float
) -> dict[str, Anchor]:
    """Shoulder and hip are where the legs leave the trunk, so each name sits one joint lower than in anatomy."""

    def level(leg: tuple[str, ...], height: float) -> Anchor:
        point, weights, reach = _inside(surface.of(*leg).section(height * UP, UP, 0.06 * belly))
        return np.array([point[0], height, point[2]]), weights, reach

    top = max(belly, 0.35 * at["pelvis"][1])
    carpus, hock = at[fore[3]][1], at[hind[2]][1]
    elbow = np.clip(carpus, 0.45 * top, 0.62 * top) if plan == "hoofed" else (top + min(carpus, 0.3 * top)) * 0.42
    front_paw, back_paw = level(fore[2:], 0.06 * top), level(hind[1:], 0.06 * top)
    return {
        "shoulder": level(fore[1:], top), "elbow": level(fore[1:], elbow), "front_paw": front_paw,
        "hip": level(hind, 1.02 * top), "knee": level(hind, np.clip(hock, 0.42 * top, 0.7 * top)), "back_paw": back_paw,
        "wrist": level(fore[2:], 0.14 * top), "ankle": level(hind[1:], 0.14 * top),
    }  # fmt: skip


def _jointed_legs(
    surface: Surface, at: dict[str, Array], fore: tuple[str, ...], hind: tuple[str, ...]
) -> dict[str, Anchor]:
    """On primates the names are the true joints."""
    joints = dict(zip(("shoulder", "elbow", "wrist", "hip", "knee", "ankle"), (*fore[1:4], *hind[:3]), strict=True))
    anchors = {
        name: _fixed(at[joint], joint, 2 * np.percentile(distances(surface.of(joint).points, at[joint]), 20))
        for name, joint in joints.items()
    }
    return anchors | {"front_paw": _inside(surface.of(*fore[3:])), "back_paw": _inside(surface.of(*hind[2:]))}
