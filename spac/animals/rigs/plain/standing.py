"""The ways in which a mesh might stand, and the mesh stood up in one of them."""

from dataclasses import replace

import numpy as np
from scipy.spatial import ConvexHull

from spac.animals.gltf.skinned_mesh import SkinnedMesh
from spac.animals.rigs.bones import mirror_plane
from spac.animals.rigs.mapping import Mapping
from spac.animals.rigs.plain.flesh import Flesh
from spac.core.arrays import Array
from spac.core.meshes import across, distances, unit

_WAYS = 8


def possible_ups(model: SkinnedMesh) -> tuple[Array, Array]:
    """(n, 3) ups, from the longest edges of the mesh's outline from the side; and the direction across the body."""
    sideways = mirror_plane(model.samples, np.eye(3))[0]
    plane = np.linalg.svd(sideways[None])[2][1:]
    outline = ConvexHull(model.vertices @ plane.T, qhull_options="QJ")
    inward = -outline.equations[:, :2] @ plane
    lengths = distances(*outline.points[outline.simplices.T])
    ups: list[Array] = []
    while lengths.any() and len(ups) < _WAYS:
        ups.append(inward[lengths.argmax()])
        lengths[inward @ ups[-1] > np.cos(np.radians(30))] = 0
    return np.array(ups), sideways


def axes_of(up: Array, forward: Array) -> Array:
    """Rows: forward, up and right."""
    forward, up = across(forward, unit(up)), unit(up)
    return np.array([forward, up, np.cross(forward, up)])


def mapped_axes(mapping: Mapping) -> Array:
    return axes_of(np.array(mapping.up), np.array(mapping.forward))


def standing_motion(model: SkinnedMesh, axes: Array) -> Array:
    """(4, 4) onto these axes, with the longest side 1: rear at x = 0, lowest point at y = 0, and middle at z = 0."""
    turned = model.vertices @ axes.T
    low, size = turned.min(axis=0), np.ptp(turned, axis=0)
    motion = np.eye(4)
    motion[:3] = np.column_stack([axes, -low - (0, 0, size[2] / 2)]) / size.max()
    return motion


def stand(model: SkinnedMesh, motion: Array) -> tuple[SkinnedMesh, Flesh]:
    """The mesh after its `standing_motion`, with any plinth cut away."""
    model = replace(model, vertices=moved(motion, model.vertices), from_file=motion @ model.from_file)
    flesh = Flesh(model.vertices, model.faces)
    if top := _plinth_top(flesh):
        model = model.only(model.vertices[model.faces, 1].max(axis=1) > top)
        flesh = Flesh(model.vertices, model.faces)
    return model, flesh


def moved(motion: Array, points: Array) -> Array:
    return points @ motion[:3, :3].T + motion[:3, 3]


def _plinth_top(flesh: Flesh) -> float:
    """The height at which a slab as broad as the body gives way to legs, or 0."""
    heights, areas = np.unique(flesh.points[:, 1], return_counts=True)
    low = len(areas) // 4 + 1
    broadest = np.maximum.accumulate(areas[:low])
    legs = (broadest > 0.5 * areas[low:].max(initial=0)) & (areas[:low] < 0.3 * broadest)
    long = np.ptp(flesh.points[flesh.points[:, 1] == heights[areas[:low].argmax()], 0]) > 0.4
    return float(heights[legs.argmax()]) if long and legs.any() else 0
