"""Keypoints in space, from where a model saw them in several views. Some views are wrong, and many swap the sides."""

from itertools import combinations

import numpy as np

from spac.core.arrays import Array
from spac.core.meshes import distances


def triangulate(cameras: Array, xy: Array, scores: Array, tolerance: float) -> tuple[Array, Array]:
    """One keypoint, or a left and right pair in no particular order.

    Args:
        cameras: (V, 2, 4), from (x, y, z, 1) to pixels, with no perspective.
        xy: (V, n, 2) pixels, where n is 1 or 2.
        scores: (V, n) from 0 to 1.
        tolerance: Pixels by which a view may be off and still count.

    Returns:
        (n, 3) points, and for each the share of the views that agree with it.
    """
    count = xy.shape[1]
    cameras, pixels = cameras.repeat(count, axis=0), xy.reshape(-1, 2)

    def crossings(weights: Array) -> Array:
        rays = cameras[..., :3]
        spread = np.einsum("hd,dia,dib->hab", weights, rays, rays)
        pull = np.einsum("hd,dia,di->ha", weights, rays, pixels - cameras[..., 3])
        return np.einsum("hab,hb->ha", np.linalg.pinv(spread, 1e-3), pull)

    def fits(points: Array) -> Array:
        seen = np.einsum("dia,ha->hdi", cameras[..., :3], points) + cameras[..., 3]
        return np.exp(-0.5 * (distances(seen, pixels) / tolerance) ** 2)

    guesses = crossings(np.eye(len(pixels))[list(combinations(range(len(pixels)), 2))].sum(axis=1))
    choices = np.array(list(combinations(range(len(guesses)), count)))
    points = guesses[choices[(fits(guesses)[choices].max(axis=1) @ scores.ravel()).argmax()]]
    for _ in range(3):
        fit = fits(points)
        points = crossings(fit * (fit == fit.max(axis=0)) * scores.ravel() + 1e-9)
    return points, fits(points).reshape(count, -1, count).max(axis=2).mean(axis=1)
