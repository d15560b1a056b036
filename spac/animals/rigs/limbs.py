"""Finding the four limbs among a model's bones, and which is which."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from spac.animals.rigs.bones import Bones, Layout, Tree
from spac.core.arrays import Array
from spac.core.errors import SpacError
from spac.core.meshes import distances, unit
from spac.core.skeleton import canonical_name

HEAD_WORDS = ("head", "skull", "kopf", "tete", "tête", "cabeza", "cabeca", "testa", "голова", "頭", "头")
TAIL_WORDS = ("tail", "schwanz", "queue", "cola", "cauda", "coda", "хвост", "尾")


class LimbsNotFoundError(SpacError):
    """A mapping file that names the leg bones may mend this."""


@dataclass(frozen=True, eq=False)
class _Branch:
    """Bones to one side of the midline: a limb, an ear, a rib."""

    top: int
    members: Array
    area: float
    centre: Array
    span: Array  # from its top to the farthest of its skin


def find_limbs(bones: Bones) -> Layout:
    midline = np.flatnonzero(bones.sides == 0)
    pairs = []
    if len(midline):
        tree = bones.tree(midline[bones.areas[midline].argmax()])
        pairs = _mirror_pairs(bones, _side_branches(bones, tree))[:6]
    if len(pairs) < 2:
        raise LimbsNotFoundError(
            f"Cannot find four limbs among the {len(bones.areas)} bones of {bones.model.name}. "
            "SPAC needs an animal with four legs, or two legs and two arms."
        )
    fore, hind = max(combinations(pairs, 2), key=_limb_likeness)
    if _head_evidence(bones, fore, hind) < 0:
        fore, hind = hind, fore
    tops = [branch.top for branch in (*fore, *hind)]
    layout = Layout(bones, tops)
    facing = _facing_evidence(layout) if layout.upright else layout.middles[1, 2] - layout.middles[0, 2]
    return layout if facing > 0 else Layout(bones, [tops[limb] for limb in (1, 0, 3, 2)])


def _side_branches(bones: Bones, tree: Tree) -> list[_Branch]:
    branches: list[_Branch] = []
    for top in tree.order[1:]:
        members = tree.branch(top) if bones.sides[top] else None
        if members is None or any(branch.members[top] for branch in branches):
            continue
        areas = bones.areas[members]
        skin = bones.model.samples[bones.model.sample_weights @ members > 0.5]
        # A chest bone whose skin happens to be lopsided is no limb.
        if len(skin) and areas @ bones.sides[members] * bones.sides[top] > 0.6 * areas.sum():
            span = skin[distances(skin, bones.centres[top]).argmax()] - bones.centres[top]
            branches.append(_Branch(top, members, areas.sum(), areas @ bones.centres[members] / areas.sum(), span))
    return branches


def _size(pair: tuple[_Branch, ...]) -> float:
    return min(
        float(np.linalg.norm(branch.span) * np.sqrt(branch.area * min(branch.members.sum(), 3))) for branch in pair
    )


def _mirror_pairs(bones: Bones, branches: list[_Branch]) -> list[tuple[_Branch, _Branch]]:
    """Branches with their twins across the mirror, largest first."""
    normal, offset = bones.mirror
    found = []
    for first in (branch for branch in branches if bones.sides[branch.top] < 0):
        image = first.centre - 2 * (first.centre @ normal - offset) * normal
        for second in (branch for branch in branches if bones.sides[branch.top] > 0):
            misfit = distances(image, second.centre) / 0.15 + abs(np.log(first.area / second.area))
            if misfit < 2:
                # A tail swung aside may lie where a leg's twin should, but is built differently.
                builds = [(branch.members.sum(), bones.detail @ branch.members) for branch in (first, second)]
                found.append((misfit + 3 * np.abs(np.diff(np.log(builds), axis=0)).sum(), first, second))
    pairs: list[tuple[_Branch, _Branch]] = []
    for _, first, second in sorted(found, key=lambda match: match[0]):
        if not any(first in pair or second in pair for pair in pairs):
            pairs.append((first, second))
    return sorted(pairs, key=_size, reverse=True)


def _limb_likeness(pairs: tuple[tuple[_Branch, _Branch], ...]) -> float:
    """Limbs are large, and do not point away from each other as ears and legs do."""
    first, second = (unit(left.span) + unit(right.span) for left, right in pairs)
    return _size(pairs[0]) * _size(pairs[1]) * (1.2 + first @ second / 4)


def _head_evidence(bones: Bones, fore: tuple[_Branch, ...], hind: tuple[_Branch, ...]) -> float:
    """Positive if the head lies beyond `fore`. Unlike a tail, it is large, detailed, eared and far from the root."""
    model = bones.model
    front, rear = (np.mean([bones.centres[branch.top] for branch in pair], axis=0) for pair in (fore, hind))
    axial = ~np.any([branch.members for branch in (*fore, *hind)], axis=0)
    along = (bones.centres - rear) @ (front - rear) / np.sum((front - rear) ** 2)
    ahead, behind = axial & (along > 1.1), axial & (along < -0.1)

    def odds(measure: Array) -> float:
        floor = 0.02 * measure.sum() + 1e-9
        return float(np.log((measure @ ahead + floor) / (measure @ behind + floor)))

    depths = [len(model.nodes.lineage(model.bones[pair[0].top])) for pair in (fore, hind)]
    named = model.hinted(*HEAD_WORDS).astype(int) - model.hinted(*TAIL_WORDS)
    return (
        odds(bones.areas) + odds(bones.detail)
        + 0.7 * np.sign(np.abs(bones.sides) @ ahead - np.abs(bones.sides) @ behind)
        + 0.7 * np.sign(depths[0] - depths[1])
        + 1.5 * np.sign(named @ ahead - named @ behind)
    )  # fmt: skip


def _facing_evidence(layout: Layout) -> float:
    """Positive if an upright body faces +x, as its feet and the detail of its face do."""
    legs = layout.skin_of(layout.limbs[2] | layout.limbs[3])
    height = legs[:, 1] / legs[:, 1].max()
    order = np.argsort(height)
    feet, shins = legs[height <= height[order[len(order) // 10]]], legs[order[len(order) // 3 : len(order) // 2]]
    toes = (feet[:, 0].min() + feet[:, 0].max()) / 2 - shins[:, 0].mean()
    skull = layout.vertices[layout.above_shoulders >= min(0.1, layout.above_shoulders.max()), 0]
    face = np.median(skull) - (skull.min() + skull.max()) / 2
    names = [canonical_name(layout.bones.model.bone_names[top]) for top in layout.tops]
    named = sum(name.startswith("left_") * (-1) ** limb for limb, name in enumerate(names))
    # glTF asks that models face +z.
    return float(toes + face + 0.01 * named + 0.01 * layout.axes[0, 2])
