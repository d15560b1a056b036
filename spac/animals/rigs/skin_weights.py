"""A rig's skin weights, folded onto our joints."""

import numpy as np
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from spac.animals.gltf.skinned_mesh import skin_graph
from spac.animals.rigs.bones import LIMBS, Layout
from spac.core.arrays import Array
from spac.core.meshes import distances, smoothstep, unit
from spac.core.pose import JOINT_INDEX, JOINTS, NECK, TAIL, TRUNK


def fold_weights(layout: Layout, chosen: dict[str, int], joints: Array, ends: dict[str, Array]) -> Array:
    """(V, J). Each bone's skin goes to the nearest chosen bone above it, or else to the trunk.

    A joint without a bone then takes the skin that lies beyond it from the joint before it.
    """
    owners = np.zeros(len(layout.positions), int)
    joint_of = {bone: JOINT_INDEX[joint] for joint, bone in chosen.items()}
    for bone in layout.tree.order:
        parent = layout.tree.parents[bone]
        owners[bone] = joint_of.get(bone, owners[parent] if parent >= 0 else 0)
    weights = layout.bones.model.weights @ np.eye(len(JOINTS), dtype=np.float32)[owners]

    carved = layout.upright and "head" not in chosen
    for chain in (TRUNK if carved else TRUNK + NECK, TAIL, *LIMBS):
        indices = [JOINT_INDEX[joint] for joint in chain]
        line = np.vstack([joints[indices], ends.get(chain[-1], joints[JOINT_INDEX["neck"]])])
        first = next((place for place, joint in enumerate(chain) if joint in chosen or joint == TRUNK[0]), len(chain))
        for place in range(first + 1, len(chain)):
            if chain[place] not in chosen:
                _hand_over(
                    weights, indices[place - 1], indices[place], _beyond(layout.vertices, *line[place - 1 : place + 2])
                )
        if chain in LIMBS:
            trunk = [JOINT_INDEX[joint] for joint in TRUNK]
            for place in range(first - 1, -1, -1):
                share = _around(layout.vertices, line[place], line[place + 1], 0.45 * layout.depth)
                for source in trunk:
                    _hand_over(weights, source, indices[place], share)
    if carved:
        share = _skull(layout)
        weights *= 1 - share[:, None]
        weights[:, JOINT_INDEX["head"]] += share
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def _skull(layout: Layout) -> Array:
    """From 0 to 1 as skin lies nearer the crown than the chest, measured along it, so that a low chin counts."""
    vertices, rise = layout.vertices, layout.above_shoulders
    graph = skin_graph(layout.bones.model)
    seeds = (rise >= min(0.45, rise.max()), rise <= max(-0.3, rise.min()))
    along = np.array([dijkstra(graph, False, np.flatnonzero(seed), min_only=True) for seed in seeds])
    straight = np.array([KDTree(vertices[seed]).query(vertices)[0] for seed in seeds])
    crown, chest = np.where(np.isfinite(along).all(axis=0), along, straight)
    return smoothstep((chest / (chest + crown + 1e-9) - 0.2) / 0.5)


def _hand_over(weights: Array, source: int, target: int, share: Array) -> None:
    moved = weights[:, source] * share
    weights[:, source] -= moved
    weights[:, target] += moved


def _beyond(points: Array, before: Array, joint: Array, after: Array) -> Array:
    """From 0 to 1 across the plane that halves the bend at a joint."""
    normal = unit(unit(joint - before) + unit(after - joint))
    width = 0.5 * (distances(joint, before) * distances(joint, after)) ** 0.5 + 1e-9
    return smoothstep(0.5 + (points - joint) @ normal / (1.5 * width))


def _around(points: Array, top: Array, bottom: Array, radius: float) -> Array:
    """How much of the trunk's skin follows a buried limb bone: most at its lower end, and none across the midline."""
    along = ((points - top) @ (bottom - top) / (np.sum((bottom - top) ** 2) + 1e-12)).clip(0, 1)
    offsets = (points - top - along[:, None] * (bottom - top)) * (1, 1, 0.5)
    aside = smoothstep(points[:, 2] * np.sign(bottom[2]) / (abs(bottom[2]) + 1e-9))
    return 0.8 * smoothstep(1 - np.linalg.norm(offsets, axis=1) / radius) * smoothstep(0.3 + along) * aside
