"""From the stance in which a model was made to our rest: square on all fours, face forward."""

from itertools import pairwise

import numpy as np
from scipy.optimize import brentq
from scipy.spatial.transform import Rotation

from spac.animals.frame import FORWARD, RIGHT, UP, heading
from spac.animals.rigs.bones import LIMBS, Layout
from spac.animals.rigs.joints import LEANS
from spac.animals.rigs.landmarks import Surface
from spac.core.arrays import Array
from spac.core.meshes import MIRROR, degrees_between, elevation_of, swing, unit
from spac.core.pose import JOINT_INDEX, JOINTS, NECK, PARENTS, TAIL, TRUNK, Pose
from spac.core.skinning import joint_transforms, skin

_LEAN_TOLERANCE = 28  # degrees by which a species' own leg bones may differ from the plan's
_PILLAR_TOLERANCE = 8  # the same, for the bones that stand vertical
_TRUNK_SLOPES = (-8, 50)  # of a body that is brought down onto its hands
_STEPS = 4  # one large turn would pinch the skin


def stand_square(
    layout: Layout, plan: str, joints: Array, ends: dict[str, Array], weights: Array
) -> tuple[Array, Array]:
    """The vertices and joints at rest, with the soles on y = 0."""
    at = dict(zip(JOINTS, joints, strict=True))
    spans = {joint: ends[joint] - at[joint] for joint in ends}
    for chain in (TRUNK, NECK, TAIL, *LIMBS):
        spans |= {joint: at[child] - at[joint] for joint, child in pairwise(chain)}
    carriage = _neck_turns(spans, layout.upright) | _tail_turns(spans, plan, layout.depth)
    samples, sample_weights = layout.samples[::3], (layout.bones.model.sampler @ weights)[::3]
    pairs = [[JOINT_INDEX[joint] for limb in pair for joint in limb] for pair in (LIMBS[:2], LIMBS[2:])]
    on_pair = [sample_weights[:, pair].sum(axis=1) for pair in pairs]

    palms = [_palm(Surface(samples, sample_weights).of(*arm[3:]).points) for arm in LIMBS[:2]]

    def turns(lift: float) -> Array:
        """(J, 3, 3) in the world, with the forequarters lifted by so many degrees or the hindquarters crouched."""
        slope = np.clip(lift, *_TRUNK_SLOPES) if layout.upright else lift
        chosen = dict.fromkeys(TRUNK, _pitch(slope - 90 * layout.upright)) | carriage
        for limb in range(len(LIMBS)):
            crouch = min(lift - slope, 0) * -(limb >= 2)
            upright = layout.upright
            chosen |= (
                _primate_limb(spans, limb, chosen["chest"], crouch, palms)
                if upright
                else _squared_leg(spans, plan, limb)
            )
        return np.array([chosen[joint] for joint in JOINTS])

    def tilt(lift: float) -> float:
        posed = _turned(samples, joints, sample_weights, turns(lift))[0]
        fore, hind = (posed[share >= min(0.5, share.max()), 1].min() for share in on_pair)
        return float(fore - hind)

    low, high = (-45, 50) if layout.upright else (-15, 15)
    lift = low if tilt(low) > 0 else high if tilt(high) < 0 else brentq(tilt, low, high, xtol=0.1)
    vertices, joints = _turned(layout.vertices, joints, weights, turns(lift))
    on_legs = weights[:, pairs[0] + pairs[1]].sum(axis=1)
    origin = joints[JOINT_INDEX["spine"]] * (1, 0, 1) + UP * vertices[on_legs >= min(0.5, on_legs.max()), 1].min()
    return vertices - origin, joints - origin


def _turned(points: Array, joints: Array, weights: Array, turns: Array) -> tuple[Array, Array]:
    step = Rotation.from_rotvec(Rotation.from_matrix(turns).as_rotvec() / _STEPS).as_matrix()
    pose = Pose.from_rotations(relative_turns(step))
    for _ in range(_STEPS):
        transforms = joint_transforms(joints, pose)
        points, joints = skin(points, weights, transforms), skin(joints, np.eye(len(JOINTS)), transforms)
    return points, joints


def relative_turns(turns: Array) -> Array:
    """Each joint's turn relative to its parent, from (J, 3, 3) turns in the world."""
    parents = np.concatenate([turns, np.eye(3)[None]])[list(PARENTS)]
    return parents.transpose(0, 2, 1) @ turns


def _pitch(degrees: float) -> Array:
    return Rotation.from_rotvec(RIGHT * degrees, degrees=True).as_matrix()


def _hanging(lean: float) -> Array:
    return heading(-90 - lean)


def _squared_leg(spans: dict[str, Array], plan: str, limb: int) -> dict[str, Array]:
    """Each bone takes the mean direction of itself and its twin, and the foot comes under the body."""
    names, usual = LIMBS[limb][:-1], LEANS[plan][limb // 2]
    aims = []
    for name, twin, usual_lean in zip(names, LIMBS[limb ^ 1], usual, strict=False):
        mean = unit(unit(spans[name]) + unit(spans[twin]) * MIRROR)
        tolerance = _LEAN_TOLERANCE if usual_lean else _PILLAR_TOLERANCE
        lean = np.clip(np.degrees(np.arctan2(-mean[0], -mean[1])), usual_lean - tolerance, usual_lean + tolerance)
        aims.append(unit(_hanging(lean) * np.hypot(*mean[:2]) + RIGHT * mean[2]))
    # A foreleg is plumb from the elbow down, and a hind leg from the hip.
    start = 0 if limb >= 2 else 1 if plan == "primate" else 2
    line = np.linalg.norm([spans[name] for name in names[start:]], axis=1) @ np.array(aims[start:])
    plumb = swing(line, -UP, max(0, 1 - 7 / max(degrees_between(line, -UP), 7)))
    turns = {
        name: swing(spans[name], plumb @ aim if place >= start else aim)
        for place, (name, aim) in enumerate(zip(names, aims, strict=True))
    }
    return turns | {LIMBS[limb][-1]: np.eye(3)}


def _primate_limb(
    spans: dict[str, Array], limb: int, chest: Array, crouch: float, palms: list[Array]
) -> dict[str, Array]:
    """An upright body's arm or leg, hanging from a level trunk. Feet stay flat, and palms turn to the ground."""
    leans = LEANS["primate"][limb // 2]
    if limb >= 2:
        hip, stifle, *foot = LIMBS[limb]
        aims = {hip: _hanging(leans[0] - crouch), stifle: _hanging(leans[1] + crouch)}
        return {name: swing(spans[name], aim) for name, aim in aims.items()} | dict.fromkeys(foot, np.eye(3))
    scapula, *arm = LIMBS[limb]
    turns, turn = {scapula: chest}, np.eye(3)
    for name, lean in zip(arm, (*leans[1:], -85), strict=True):
        turn = turns[name] = swing(turn @ spans[name], _hanging(lean)) @ turn
    # Forearm and wrist share the twist. A hanging palm is taken to face the thigh or the rear.
    normal, inward = turns[arm[2]] @ palms[limb], RIGHT * (-1 if limb % 2 else 1)
    normal *= np.sign(normal @ (inward - UP))
    twist = np.arctan2(normal[2], -normal[1])
    for name, share in zip(arm[1:], (0.5, 1, 1), strict=True):
        turns[name] = turns[name] @ Rotation.from_rotvec(unit(spans[name]) * twist * share).as_matrix()
    return turns


def _palm(hand: Array) -> Array:
    """The direction in which a hand is thinnest."""
    return np.linalg.eigh(np.cov(hand.T))[1][:, 0]


def _neck_turns(spans: dict[str, Array], upright: bool) -> dict[str, Array]:
    if upright:
        return {"neck": _pitch(-55), "upper_neck": _pitch(-30), "head": _pitch(-8)}
    # A neck that was modelled turned aside or grazing is straightened and raised.
    raised = _pitch(max(0, -20 - elevation_of(spans["neck"] + spans["upper_neck"])))
    return {joint: raised @ swing(spans[joint], spans[joint] * (1, 1, 0)) for joint in NECK}


def _tail_turns(spans: dict[str, Array], plan: str, depth: float) -> dict[str, Array]:
    """Modellers often leave a long tail sticking straight out. Any other carriage is the species' own."""
    whole = np.sum([spans[joint] for joint in TAIL], axis=0)
    length = sum(np.linalg.norm(spans[joint]) for joint in TAIL)
    if length > 0.9 * depth and -unit(whole) @ FORWARD > 0.9 and np.linalg.norm(whole) > 0.9 * length:
        droops = (45, 72, 82) if plan == "hoofed" else (25, 42, 35)
        return {joint: swing(spans[joint], heading(180 + droop)) for joint, droop in zip(TAIL, droops, strict=True)}
    return {joint: swing(spans[joint], spans[joint] * (1, 1, 0)) for joint in TAIL}
