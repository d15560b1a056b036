"""Where people put each keypoint on each body plan."""

import numpy as np

from spac.animals.appendages import ear_direction, ear_roots, eye_centres
from spac.animals.frame import FORWARD, LEG_CHAINS, SIDE_SIGNS, UP, Frame, heading
from spac.animals.masses import Mass, between, proboscis_path
from spac.animals.surface import surface_along
from spac.core.animal import Anchors
from spac.core.arrays import Array
from spac.core.meshes import unit
from spac.core.pose import JOINT_INDEX, JOINTS, SIDES

# A place on a leg counts joints from the top: 2.5 on a foreleg is halfway from elbow to carpus.
# On hoofed animals the names sit about one joint lower than anatomy; on primates they are the true joints.
LEG_PLACES = {
    "hoofed": {
        "front": {"shoulder": 1.95, "elbow": 3.0, "wrist": 4.0, "front_paw": 4.75},
        "hind": {"hip": 0.95, "knee": 2.0, "ankle": 3.0, "back_paw": 3.75},
    },
    "pawed": {
        "front": {"shoulder": 1.78, "elbow": 2.65, "wrist": 3.3, "front_paw": 4.4},
        "hind": {"hip": 0.8, "knee": 1.97, "ankle": 2.7, "back_paw": 3.4},
    },
    "primate": {
        "front": {"shoulder": 1.08, "elbow": 2.0, "wrist": 2.96, "front_paw": 3.8},
        "hind": {"hip": 0.0, "knee": 1.0, "ankle": 1.92, "back_paw": 2.7},
    },
}
# People put a four-footed animal's hip in the middle of the thigh: behind the bone, by this share of its radius.
_HIP_SETBACK = {"hoofed": 0.15, "pawed": 0.3, "primate": 0}

Place = tuple[Array, str, float]  # point, the joint that carries it, reach


def place_anchors(frame: Frame, masses: list[Mass]) -> Anchors:
    """The keypoints of the `full` skeleton, in shoulder heights."""
    skull = [mass for mass in masses if mass.joint == "head"]
    places = _on_head(frame, skull) | _on_midline(frame, masses) | _on_legs(frame)
    points, joints, reach = zip(*places.values(), strict=True)
    weights = np.eye(len(JOINTS), dtype=np.float32)[[JOINT_INDEX[joint] for joint in joints]]
    return Anchors(tuple(places), np.array(points), weights, np.array(reach) + 1.2 * frame.species.skin.fleece)


def _on_head(frame: Frame, skull: list[Mass]) -> dict[str, Place]:
    head, ears = frame.species.head, frame.species.ears
    nose = frame.on_head(head.length - 0.13 * head.muzzle_depth, head.stop + 0.22 * head.muzzle_depth)
    crown = frame.on_head(0.55 * min(head.width, head.depth), -0.3 * frame.species.skin.fur)
    chin = frame.on_head(head.length - 0.35 * head.muzzle_depth, head.stop + 0.92 * head.muzzle_depth)
    places = {
        "nose": (proboscis_path(frame)[-1] if head.proboscis else nose, "head", 0.9 * head.muzzle_width),
        "head": (crown, "head", 0.6 * head.width),
        "chin": (chin, "head", 0.7 * head.muzzle_width),
    }
    places |= {f"{side}_eye": (eye, "head", 0.3 * head.width) for side, eye in eye_centres(frame, skull).items()}
    for side, root in ear_roots(frame, skull).items():  # some people label an ear's base, and others its middle
        along = ears.length * unit(ear_direction(frame, SIDE_SIGNS[side], ears.spread, -ears.sweep))
        places[f"{side}_ear"] = (root + 0.27 * along, "head", 0.3 * head.width + 0.3 * ears.width)
    return places


def _on_midline(frame: Frame, masses: list[Mass]) -> dict[str, Place]:
    species, at = frame.species, frame.points
    trunk, neck, tail = species.trunk, species.neck, species.tail
    primate = species.plan == "primate"
    root = at["tail_base"] + 0.4 * frame.tail_arch - 0.03 * (species.plan == "pawed") * FORWARD
    # The one hip of a primate is labelled over the sacrum, well behind the hip joints.
    hip = between(between(at["left_hip"], at["right_hip"], 0.5), root, 0.65 * primate)
    gullet = [mass for mass in masses if mass.joint in ("neck", "upper_neck")]
    throat = surface_along(gullet, between(at["upper_neck"], at["head"], 0.25), heading(neck.angle - 90))
    torso = [mass for mass in masses if mass.joint in ("pelvis", "spine", "chest", "neck")]
    withers = surface_along(torso, at["neck"] - 0.15 * (species.plan == "hoofed") * trunk.depth * FORWARD, UP)
    return {
        "neck": (
            between(at["neck"], at["upper_neck"], 0.45 if primate else 0.4),
            "neck",
            0.75 * max(trunk.width, neck.base_depth),
        ),
        "throat": (throat, "upper_neck", 0.6 * neck.top_depth),
        "withers": (withers, "chest", 0.5 * trunk.width),
        "mid_back": (surface_along(torso, at["spine"], UP), "spine", 0.5 * trunk.width),
        "hip": (hip, "pelvis", 0.9 * trunk.width),
        "root_of_tail": (root, "pelvis", 0.4 * trunk.width),
        "tail": (between(at["tail_end"], at["tail_tip"], 0.6) + frame.tail_arch, "tail_end", 2.5 * tail.thickness),
        "tail_tip": (_tail_tip(frame), "tail_end", 2.5 * tail.thickness + 0.3 * tail.hair),
    }


def _tail_tip(frame: Frame) -> Array:
    """Where the hair ends, which is beyond the last bone."""
    tail, at = frame.species.tail, frame.points
    return between(at["tail_end"], at["tail_tip"], 1 + 2 * tail.hair / tail.length) + frame.tail_arch


def _on_legs(frame: Frame) -> dict[str, Place]:
    plan, at, places = frame.species.plan, frame.points, {}
    for side in SIDES:
        for leg, true_joint in (("front", {"shoulder_joint": 1.0}), ("hind", {"hip_joint": 0.0})):
            for name, place in (LEG_PLACES[plan][leg] | true_joint).items():
                upper, lower = (f"{side}_{joint}" for joint in LEG_CHAINS[leg][int(place) :][:2])
                radius = float(np.interp(place % 1, (0, 1), (frame.radii[upper], frame.radii[lower])))
                point = (
                    between(at[upper], at[lower], place % 1) - (name == "hip") * _HIP_SETBACK[plan] * radius * FORWARD
                )
                places[f"{side}_{name}"] = (point, upper, 1.5 * radius + 0.015)
    return places
