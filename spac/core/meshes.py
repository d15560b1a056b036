"""Triangle mesh arithmetic that runs on every sample, where trimesh's caching would cost more than the work."""

import numpy as np

from spac.core.arrays import Array


def unit(vectors: Array) -> Array:
    """Vectors along the last axis, scaled to length 1. Zero stays zero."""
    return vectors / np.sqrt(np.einsum("...i,...i->...", vectors, vectors) + 1e-30)[..., None]


def vertex_normals(vertices: Array, faces: Array) -> Array:
    """(V, 3) outward normals, each face counting by its area."""
    a, b, c = (vertices.take(corner, axis=0) for corner in faces.T)
    corners = faces.T.ravel()
    sums = [np.bincount(corners, np.tile(part, 3), len(vertices)) for part in np.cross(b - a, c - a).T]
    return unit(np.stack(sums, axis=1, dtype=np.float32))
