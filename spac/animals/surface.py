"""Skin stretched over masses: one smooth mesh, with skin weights and shading in its creases."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from scipy import ndimage, sparse
from skimage.measure import marching_cubes

from spac.animals.masses import Mass
from spac.core.arrays import Array
from spac.core.meshes import vertex_normals
from spac.core.pose import JOINT_INDEX, JOINTS

CELLS_ACROSS = 150  # along the diagonal of the body's box: thin legs need about this many
_FAR = 0.25


class Tissue(IntEnum):
    SKIN = 0
    HAIR = 1
    MANE = 2
    INNER_EAR = 3
    EYE = 4
    NOSTRIL = 5
    HORN = 6


@dataclass(frozen=True, eq=False)
class Piece:
    """Part of a body's mesh."""

    vertices: Array  # (V, 3)
    faces: Array  # (F, 3)
    weights: Array  # (V, J)
    tissue: Array  # (V,) of Tissue
    tint: Array  # (V, 3): multiplies the coat's colour

    @classmethod
    def join(cls, pieces: list["Piece"]) -> "Piece":
        starts = np.cumsum([0] + [len(piece.vertices) for piece in pieces])
        return cls(
            np.concatenate([piece.vertices for piece in pieces], dtype=np.float32),
            np.concatenate([piece.faces + start for piece, start in zip(pieces, starts, strict=False)], dtype=np.int32),
            np.concatenate([piece.weights for piece in pieces], dtype=np.float32),
            np.concatenate([piece.tissue for piece in pieces]),
            np.concatenate([piece.tint for piece in pieces], dtype=np.float32),
        )


def _smooth_union(a: Array, b: Array, blend: float) -> Array:
    overlap = np.maximum(1 - np.abs(a - b) / blend, 0)
    return np.minimum(a, b) - overlap * overlap * (blend / 4)


def surface_along(masses: list[Mass], inside: Array, direction: Array) -> Array:
    """Where a ray from a point inside the masses leaves them."""
    ray = inside + np.linspace(0, 0.6, 240)[:, None] * direction / np.linalg.norm(direction)
    field = np.full(len(ray), _FAR)
    for mass in masses:
        field = _smooth_union(field, mass.distance(*ray.T), mass.blend)
    return ray[np.argmax(field > 0)]


def wrap_skin(masses: list[Mass]) -> Piece:
    bounds = np.array([mass.bounds for mass in masses])
    low, high = bounds[:, 0].min(axis=0), bounds[:, 1].max(axis=0)
    cell = float(np.linalg.norm(high - low)) / CELLS_ACROSS
    low, high = low - 0.03 - 2 * cell, high + 0.03 + 2 * cell
    axes = [np.arange(start, stop, cell, dtype=np.float32) for start, stop in zip(low, high, strict=True)]
    field = np.full([len(axis) for axis in axes], _FAR, np.float32)
    for mass, (start, stop) in zip(masses, bounds, strict=True):
        margin = mass.blend + 4 * cell
        box = tuple(
            slice(*np.searchsorted(axis, (a - margin, b + margin)))
            for axis, a, b in zip(axes, start, stop, strict=True)
        )
        distance = mass.distance(*np.ix_(*(axis[part] for axis, part in zip(axes, box, strict=True))))
        field[box] = _smooth_union(field[box], distance, float(mass.blend))
    field = np.maximum(field, -axes[1][:, None])  # flat soles

    cells, faces, _, _ = marching_cubes(field, 0)
    vertices = (cells * cell + low).astype(np.float32)
    # Skin in a crease finds other flesh close by when it looks outward.
    probe = ndimage.map_coordinates(field, (cells + 3 * vertex_normals(vertices, faces)).T, order=1, mode="nearest")
    average = _neighbour_average(faces, len(vertices))
    openness = average @ np.clip(0.45 + 0.7 * probe / (3 * cell), 0.45, 1)
    weights = _skin_weights(vertices, masses, average)
    return Piece(vertices, faces, weights, np.full(len(vertices), Tissue.SKIN), np.tile(openness[:, None], 3))


def _neighbour_average(faces: Array, count: int) -> sparse.csr_array:
    starts, ends = faces.ravel(), np.roll(faces, 1, axis=1).ravel()
    shares = (1 / np.bincount(starts)[starts]).astype(np.float32)
    return sparse.csr_array((shares, (starts, ends)), shape=(count, count))


def _skin_weights(vertices: Array, masses: list[Mass], average: sparse.csr_array) -> Array:
    x, y, z = np.ascontiguousarray(vertices.T)
    pull = np.zeros((len(JOINTS), len(vertices)), np.float32)
    for mass in masses:
        softness = 0.14 * float(min(mass.start_radius, mass.end_radius)) + 0.002
        hold = np.exp(-np.clip(mass.distance(x, y, z) / softness, 0, 30))
        if side := {"left": -1, "right": 1}.get(mass.joint.split("_")[0]):
            hold *= np.clip(side * z / 0.02, 0, 1)
        np.maximum(pull[JOINT_INDEX[mass.joint]], hold, out=pull[JOINT_INDEX[mass.joint]])
    weights = np.ascontiguousarray((pull / pull.sum(axis=0)).T)
    for _ in range(3):
        weights = average @ weights
    return weights
