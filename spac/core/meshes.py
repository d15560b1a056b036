"""Vector and triangle mesh arithmetic. It runs on every sample, where trimesh's caching would cost more."""

import numpy as np
from scipy.spatial.transform import Rotation

from spac.core.arrays import Array

MIRROR = np.array([1, 1, -1])


def unit(vectors: Array) -> Array:
    """Vectors along the last axis, scaled to length 1. Zero stays zero."""
    return vectors / np.sqrt(np.einsum("...i,...i->...", vectors, vectors) + 1e-30)[..., None]


def vertex_normals(vertices: Array, faces: Array) -> Array:
    """(V, 3) outward normals, each face counting by its area."""
    a, b, c = (vertices.take(corner, axis=0) for corner in faces.T)
    corners = faces.T.ravel()
    sums = [np.bincount(corners, np.tile(part, 3), len(vertices)) for part in np.cross(b - a, c - a).T]
    return unit(np.stack(sums, axis=1, dtype=np.float32))


def face_normals(vertices: Array, faces: Array) -> Array:
    a, b, c = vertices[faces.T]
    return unit(np.cross(b - a, c - a))


def across(vector: Array, axis: Array) -> Array:
    """The direction of the part of `vector` that is square to the unit `axis`."""
    return unit(vector - (vector @ axis) * axis)


def distances(points: Array, origin: Array) -> Array:
    return np.linalg.norm(points - origin, axis=-1)


def degrees_between(first: Array, second: Array) -> float:
    return float(np.degrees(np.arccos(np.clip(unit(first) @ unit(second), -1, 1))))


def swing(start: Array, end: Array, fraction: float = 1.0) -> Array:
    """(3, 3): the shortest turn from one direction to another, or a fraction of it."""
    axis = unit(np.cross(start, end))
    return Rotation.from_rotvec(axis * degrees_between(start, end) * fraction, degrees=True).as_matrix()


def elevation_of(vector: Array) -> float:
    """The inverse of `heading`."""
    return float(np.degrees(np.arctan2(vector[1], vector[0])))


def smoothstep(values: Array) -> Array:
    values = values.clip(0, 1)
    return values * values * (3 - 2 * values)


def face_areas(vertices: Array, faces: Array) -> Array:
    a, b, c = vertices[faces].transpose(1, 0, 2)
    return np.linalg.norm(np.cross(b - a, c - a), axis=1) / 2


def vertex_areas(vertices: Array, faces: Array) -> Array:
    """A third of each face goes to each of its corners."""
    return np.bincount(faces.ravel(), face_areas(vertices, faces).repeat(3), len(vertices)) / 3
