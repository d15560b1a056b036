"""Where our joints lie in a model: on their bones, or by proportion where the rig has none."""

import numpy as np

from spac.animals.frame import FORWARD, UP
from spac.animals.gltf.geometry import distances
from spac.animals.gltf.layout import LIMBS, Layout
from spac.animals.gltf.proportions import LEANS, usual_levels
from spac.core.arrays import Array
from spac.core.pose import JOINTS, NECK, TAIL


def place_joints(layout: Layout, plan: str, chosen: dict[str, int]) -> tuple[Array, dict[str, Array]]:
    """(J, 3) joints, and the point at which each chain ends, by the name of its last joint."""
    at = {joint: layout.positions[bone] for joint, bone in chosen.items()}
    for limb in range(len(LIMBS)):
        at = _limb(layout, plan, limb, at) | at
    hips = (at["left_hip"] + at["right_hip"]) / 2
    girdle = np.mean([at[joint] for limb in LIMBS[:2] for joint in limb[:2]], axis=0)
    at |= {"pelvis": hips, "spine": hips + 0.45 * (girdle - hips), "chest": hips + 0.85 * (girdle - hips)}

    headward = UP if layout.upright else FORWARD
    ahead = layout.trunk[(layout.trunk - girdle) @ headward >= min(0, ((layout.trunk - girdle) @ headward).max())]
    far = ahead[distances(ahead, girdle).argmax()]
    if layout.upright:
        far = layout.vertices[layout.above_shoulders >= min(0.45, layout.above_shoulders.max())].mean(axis=0)
    at.setdefault("head", (girdle + (0.3 if layout.upright else 0.55) * (far - girdle)) * (1, 1, 0))
    at.setdefault("neck", girdle + 0.3 * (at.get("upper_neck", at["head"]) - girdle))
    at.setdefault("upper_neck", (at["neck"] + at["head"]) / 2)
    skull = layout.skin_of(layout.tree.branch(chosen["head"])) if "head" in chosen else ahead

    if first := next((joint for joint in TAIL if joint in chosen), None):
        last = next(joint for joint in TAIL[::-1] if joint in chosen)
        end = layout.skin_of(layout.tree.branch(chosen[last]))
        tail_tip = end[distances(end, at[last]).argmax()]
        at.setdefault("tail_base", at[first])
    else:
        at["tail_base"] = _rump(layout, hips)
        tail_tip = at["tail_base"] - 0.05 * layout.depth * (FORWARD + UP)
    at.setdefault("tail_middle", at["tail_base"] + (at.get("tail_end", tail_tip) - at["tail_base"]) / 3)
    at.setdefault("tail_end", (at["tail_middle"] + tail_tip) / 2)

    ends = {limb[-1]: tip for limb, tip in zip(LIMBS, layout.tips, strict=True)}
    return np.array([at[joint] for joint in JOINTS]), ends | {NECK[-1]: skull.mean(axis=0), TAIL[-1]: tail_tip}


def _limb(layout: Layout, plan: str, limb: int, known: dict[str, Array]) -> dict[str, Array]:
    """Missing joints lie between the known ones. Those above them all follow the plan's usual zigzag."""
    names, usual = LIMBS[limb], np.array(usual_levels(layout, plan, limb))
    present = [index for index, name in enumerate(names) if name in known]
    stations = np.array([layout.tips[limb], *(known[names[index]] for index in present[::-1])])
    points = np.array([np.interp(usual, [0, *usual[present[::-1]]], axis) for axis in stations.T]).T
    for index in range(present[0] - 1, -1, -1):
        below = points[index + 1]
        if layout.upright:
            points[index] = below * (1, 1, 0.5 if limb < 2 else 1) + 0.1 * layout.depth * UP
        else:
            room = usual[index] - layout.levels(limb, below[None])[0]
            rise = layout.depth * max(room, 0.15)
            points[index] = below * (1, 1, 0.9) + rise * (
                UP + np.tan(np.radians(LEANS[plan][limb // 2][index])) * FORWARD
            )
    return dict(zip(names, points, strict=True))


def _rump(layout: Layout, hips: Array) -> Array:
    """Where a tail would start. A tail without bones is passed over, since it is narrow."""
    near = layout.trunk[distances(layout.trunk, hips).argsort()[: len(layout.trunk) // 3 + 1]]
    wide = near[np.abs(near[:, 2]) >= 0.35 * np.abs(near[:, 2]).max()]
    return wide[(wide @ (-FORWARD + (-0.5 if layout.upright else 0.8) * UP)).argmax()] * (1, 1, 0)
