"""A bone for each of our joints, chosen by shape, and where each joint lies: on its bone, or by proportion."""

from itertools import pairwise

import numpy as np
from scipy.optimize import linear_sum_assignment

from spac.animals.frame import FORWARD, UP
from spac.animals.rigs.bones import LIMBS, Layout
from spac.animals.rigs.limbs import HEAD_WORDS
from spac.core.arrays import Array
from spac.core.meshes import MIRROR, degrees_between, distances, unit
from spac.core.pose import JOINTS, NECK, TAIL

# Where the joints of the foreleg and hind leg lie, on the scale of `Layout.levels`.
_LEVELS = {
    "hoofed": ((1.75, 1.4, 1.08, 0.56, 0.16), (1.65, 1.12, 0.64, 0.16)),
    "pawed": ((1.75, 1.42, 1.0, 0.32, 0.1), (1.62, 1.0, 0.48, 0.1)),
    "primate": ((1.8, 1.45, 0.8, 0.15, 0.04), (1.55, 0.85, 0.17, 0.04)),
    "upright": ((0.95, 0.8, 0.5, 0.2, 0.09), (1.0, 0.55, 0.14, 0.05)),
}
# Degrees by which the bone below each joint but the last leans toward the tail, when the animal stands square.
LEANS = {
    "hoofed": ((-25, 35, 0, 0), (-22, 28, 0)),
    "pawed": ((-25, 30, 0, -10), (-20, 35, 0)),
    "primate": ((0, 15, -8, -65), (-28, 25, -70)),
}


# What it costs to leave each joint of a foreleg and a hind leg without a bone. Few rigs have a shoulder blade.
_UNMATCHED_COSTS = ((1.2, 3, 8, 8, 4), (5, 8, 8, 4))


def usual_levels(layout: Layout, plan: str, limb: int) -> tuple[float, ...]:
    return _LEVELS["upright" if layout.upright else plan][limb // 2]


def choose_bones(layout: Layout, plan: str) -> dict[str, int]:
    """The bone at each joint that has one."""
    chosen = _neck_and_head(layout)
    chosen |= _tail(layout, set(layout.tree.path(chosen["head"])) if "head" in chosen else set())
    for limb in range(len(LIMBS)):
        chosen |= _limb_joints(layout, plan, limb)[1]
    return chosen


def leg_misfit(layout: Layout, plan: str) -> float:
    """How far the legs' bones are from where a plan has its joints."""
    return sum(_limb_joints(layout, plan, limb)[0] for limb in range(len(LIMBS)))


def limb_chain(layout: Layout, limb: int) -> Array:
    """The bones from a limb's top to its tip."""
    members = np.flatnonzero(layout.limbs[limb])
    path = layout.tree.path(members[distances(layout.centres[members], layout.tips[limb]).argmin()])
    chain = np.array(path[path.index(layout.tops[limb]) :])
    # A collar bone may have passed for part of the limb on one side only.
    return chain[distances(layout.positions[chain[:2]], layout.positions[layout.tops[limb ^ 1]] * MIRROR).argmin() :]


def _misfits(layout: Layout, plan: str, limb: int) -> Array:
    """(joints, bones): how ill each bone down a limb suits each of its joints."""
    points = layout.positions[limb_chain(layout, limb)]
    levels, usual = layout.levels(limb, points), np.array(usual_levels(layout, plan, limb))[:, None]
    costs = ((levels - usual) / (0.11 + 0.07 * usual)) ** 2
    steps = np.diff(points, axis=0)
    # A collar or pelvic bone runs out from the spine, and a twist bone starts in the middle of a straight run.
    if not layout.upright or limb >= 2:
        costs[:, :-1] += 10 * (levels[:-1] > 0.8) * (-unit(steps)[:, 1] < 0.3)
    costs[:, 1:-1] += [0.7 * (degrees_between(*pair) < 1) for pair in pairwise(steps)]
    return costs


def _limb_joints(layout: Layout, plan: str, limb: int) -> tuple[float, dict[str, int]]:
    """Match a limb's bones to its joints, in the same way as its twin's if they are alike. Gives the misfit too."""
    chain, costs, twin = limb_chain(layout, limb), _misfits(layout, plan, limb), _misfits(layout, plan, limb ^ 1)
    if twin.shape == costs.shape:
        costs = (costs + twin) / 2
    unmatched = np.array(_UNMATCHED_COSTS[limb // 2])
    costs = np.hstack([costs, unmatched[:, None].repeat(len(unmatched), axis=1)])
    joints, picks = linear_sum_assignment(costs)
    real = picks < len(chain)
    matches = {
        LIMBS[limb][joint]: int(chain[pick]) for joint, pick in zip(joints[real], np.sort(picks[real]), strict=True)
    }
    return costs[joints, picks].sum(), matches or {LIMBS[limb][-4]: layout.tops[limb]}


def _neck_and_head(layout: Layout) -> dict[str, int]:
    bones, tree = layout.bones, layout.tree
    headward = UP if layout.upright else FORWARD
    shoulders = layout.positions[layout.tops[:2]].mean(axis=0)
    if not layout.upright:
        shoulders = np.array([layout.middles[:2, 0].mean(), layout.belly_and_back[1] - 0.35 * layout.depth, 0])
    axial = ~layout.limbs.any(axis=0)
    beyond = axial & ((layout.centres - shoulders) @ headward > 0)
    beyond[[bone for top in layout.tops for bone in tree.path(top) if not beyond[tree.branch(bone)].sum() > 1]] = False
    if not beyond.any():
        return {}
    # The skull is where skin and detail gather, well away from the shoulders.
    reach = distances(layout.centres, shoulders)
    scores = beyond * np.sqrt(bones.areas * bones.detail) * reach**2 * np.where(bones.twinned, 0.1, 1)
    path = [bone for bone in tree.path(int(scores.argmax())) if beyond[bone]]
    far = [bone for bone in path if reach[bone] > 0.55 * reach[path[-1]]]
    eared = [bone for bone in far if ((tree.parents == bone) & axial & bones.twinned).sum() >= 2]
    named = [bone for bone in far if bones.model.hinted(*HEAD_WORDS)[bone]]
    head = min([*eared, *named, path[-1]], key=path.index)
    if layout.upright and not _carries_skull(layout, head):
        return {}
    chosen, neck = {"head": head}, path[: path.index(head)]
    base = shoulders + 0.25 * layout.depth * headward
    length = float(distances(layout.positions[head], base))
    if start := _nearest(layout, neck, base, max(0.6 * length, 0.3 * layout.depth)):
        chosen["neck"], base, neck = start[0], layout.positions[start[0]], neck[neck.index(start[0]) + 1 :]
    if middle := _nearest(layout, neck, (base + layout.positions[head]) / 2, 0.25 * length):
        chosen["upper_neck"] = middle[0]
    return chosen


def _carries_skull(layout: Layout, head: int) -> bool:
    """Automatic riggers made for people often miss an ape's head, and give its face to the chest."""
    skull = layout.above_shoulders > 0.5
    return bool((layout.bones.model.weights @ layout.tree.branch(head).astype(float))[skull].mean() > 0.5)


def _tail(layout: Layout, taken: set[int]) -> dict[str, int]:
    bones, tree, depth = layout.bones, layout.tree, layout.depth
    taken = taken | {bone for top in layout.tops for bone in tree.path(top)}
    hips = layout.positions[layout.tops[2:]].mean(axis=0)
    thighs = layout.skin_of(layout.limbs[2] | layout.limbs[3])
    width = np.abs(thighs[thighs[:, 1] >= np.percentile(thighs[:, 1], 60), 2]).mean()

    def starts_tail(bone: int) -> bool:
        y, behind = layout.positions[bone, 1], (hips[0] - layout.centres[bone, 0]) / depth
        at_rump = abs(y - hips[1]) < depth if layout.upright else y > layout.belly_and_back[0]
        if not at_rump or behind < 0.1 or bones.twinned[bone]:
            return False
        # A bone that moves the rump has skin nearly as wide as the thighs.
        skin = layout.skin_of(np.arange(len(bones.areas)) == bone)
        girth = np.sqrt(abs(np.linalg.eigvalsh(np.cov(skin.T, bias=True))[1]))
        return bool(behind > 0.5 or min(np.abs(skin[:, 2]).mean(), girth) < 0.42 * width)

    starts = [
        bone for bone in tree.order if bone not in taken and not layout.limbs[:, bone].any() and starts_tail(bone)
    ]
    if not starts:
        return {}
    base = max(starts, key=lambda bone: bones.areas @ tree.branch(bone) * tree.branch(bone).sum())
    path = max((tree.path(bone) for bone in np.flatnonzero(tree.branch(base)).tolist()), key=len)
    chain = path[path.index(base) :]
    stations = np.vstack([layout.positions[chain], 2 * layout.centres[chain[-1]] - layout.positions[chain[-1]]])
    along = np.cumsum([0, *distances(stations[1:], stations[:-1])])
    picks = [int(np.abs(along[:-1] - fraction * along[-1]).argmin()) for fraction in (0, 1 / 3, 2 / 3)]
    return {
        joint: chain[pick]
        for index, (joint, pick) in enumerate(zip(TAIL, picks, strict=True))
        if pick not in picks[:index]
    }


def _nearest(layout: Layout, candidates: list[int], point: Array, within: float) -> list[int]:
    """Those of the bones that are within reach of a point, nearest first."""
    gaps = distances(layout.positions[candidates], point)
    return [candidates[at] for at in np.argsort(gaps) if gaps[at] < within]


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
