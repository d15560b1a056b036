"""The joints of a primate that stands on two legs with its arms spread, as 3D characters are made.

Photos seldom show that pose, so its limbs are found by shape. The body is taken to be symmetric about z = 0.
"""

import numpy as np

from spac.animals.masses import between
from spac.animals.rigs.mapping import POINTS
from spac.animals.rigs.plain.flesh import Flesh
from spac.animals.rigs.plain.joints import LEAST_AGREEMENT, Survey, along, arcs_of, nearest_on, place_tail
from spac.core.arrays import Array
from spac.core.meshes import MIRROR, distances, unit

_ARM = (0, 0.42, 0.79, 0.9, 1)  # shares of the way from the shoulder to the fingertips
_LEG = (0.8, 0.55, 0.16)  # the thigh, knee and ankle, as shares of the hip's height
_NECK = (0.1, 0.35)  # its root and the head, as shares of the way from the shoulders to the crown


def upright_direction(flesh: Flesh) -> Array:
    """Up, from the shins to the middle of the body."""
    shin = _route(flesh, _hand_and_foot(flesh)[1])
    return unit((flesh.points.mean(axis=0) - shin[len(shin) // 5 : len(shin) // 2].mean(axis=0)) * (1, 1, 0))


def upright_points(flesh: Flesh, seen: Survey) -> dict[str, Array] | None:
    """Each point of `CHAINS`, or None if the body is not of this kind."""
    hand, foot = _hand_and_foot(flesh)
    sole = flesh.points[(np.abs(flesh.points - foot)[:, 1:] < 0.03).all(axis=1)]
    arm, leg = _route(flesh, hand), _route(flesh, sole[sole[:, 0].argmax()])
    leg = _leg_joints(flesh, leg)
    arm = _arm_joints(flesh, arm, leg[0])
    hip, shoulder, [nose] = leg[0], arm[0], flesh.inside(seen.points["nose"][None])
    spread = arm[-1, 2] > 2 * shoulder[2] and shoulder[1] > 1.3 * hip[1] > 3 * leg[-1, 1]
    faces_ahead = nose[0] > shoulder[0] and nose[1] > shoulder[1] - 0.05 and flesh.at_skin(nose[None])
    if not (spread and faces_ahead and seen.agreement["nose"] >= LEAST_AGREEMENT):
        return None

    midline = flesh.points[np.abs(flesh.points[:, 2]) < hip[2] / 2 + flesh.cell]
    crown, pelvis = midline[midline[:, 1].argmax()], flesh.deepest(hip * (1, 1, 0), hip[2])
    [spine] = flesh.routes(pelvis, crown[None])
    neck, head = (spine[np.abs(spine[:, 1] - between(shoulder, crown, rise)[1]).argmin()] for rise in _NECK)
    # If there is a tail, it holds the rearmost flesh at about the hips' height.
    rear = midline[(midline[:, 0] + 9 * (np.abs(midline[:, 1] - hip[1]) > 1.5 * flesh.radii[pelvis])).argmin()]
    [way] = flesh.routes(pelvis, rear[None])
    root = way[np.argmax(distances(way, way[-1]) < 1.2 * flesh.radii[pelvis])]
    limbs = [flesh.inside(limb * side) for limb in (arm, leg) for side in (MIRROR, 1)]
    body = np.vstack([spine, *(np.linspace(*limb[:2]) for limb in limbs[2:])])
    points = np.vstack([*limbs, neck, head, nose, place_tail(flesh, root, rear, body)])
    return dict(zip(POINTS, points, strict=True))


def _leg_joints(flesh: Flesh, route: Array) -> Array:
    """The hip is as high as the flesh round the route first reaches the midline, and above the middle of the thigh."""
    top = route[np.argmax(flesh.radii[flesh.nearest(route)] >= route[:, 2])]
    thigh, knee, ankle = along(route, np.maximum.accumulate(route[:, 1]), np.multiply(_LEG, top[1]))
    return np.array([(*top[:2], thigh[2]), knee, ankle, between(ankle, route[0], 2 / 3), route[0]])


def _arm_joints(flesh: Flesh, route: Array, hip: Array) -> Array:
    """The shoulder is above the flank."""
    waist = nearest_on(route, (hip + route[route[:, 1].argmax()]) / 2 * (1, 1, 0))
    outward = waist + np.arange(100)[:, None] * (0, 0, flesh.cell)
    flank = outward[np.argmax(flesh.gaps(outward) > flesh.cell), 2]
    arm = route[route[:, 2] >= min(flank, route[0, 2])][::-1]
    return along(arm, arcs_of(arm), np.multiply(_ARM, arcs_of(arm)[-1]))


def _hand_and_foot(flesh: Flesh) -> list[Array]:
    """The two ends on the right that are farthest from the midline through the flesh."""
    z = flesh.points[:, 2]
    outward = flesh.distances(np.flatnonzero(np.abs(z) <= np.abs(z).min() + flesh.cell)) * (z > 0)
    first = outward.argmax()
    second = np.argmax(outward * (flesh.distances(first) > outward[first]))
    return sorted(flesh.points[[first, second]], key=lambda tip: -tip[2])


def _route(flesh: Flesh, tip: Array) -> Array:
    return flesh.routes(flesh.deepest(flesh.points.mean(axis=0), 0.05), tip[None])[0]
