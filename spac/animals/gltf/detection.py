"""Choosing a bone for each of our joints from shape alone. Names only tip the balance."""

from itertools import pairwise

import numpy as np
from scipy.optimize import linear_sum_assignment

from spac.animals.frame import FORWARD, UP
from spac.animals.gltf.geometry import MIRROR, degrees_between, distances
from spac.animals.gltf.layout import LIMBS, Layout
from spac.animals.gltf.limbs import HEAD_WORDS
from spac.animals.gltf.proportions import usual_levels
from spac.core.arrays import Array
from spac.core.meshes import unit
from spac.core.pose import TAIL

# What it costs to leave each joint of a foreleg and a hind leg without a bone. Few rigs have a shoulder blade.
_UNMATCHED_COSTS = ((1.2, 3, 8, 8, 4), (5, 8, 8, 4))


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
