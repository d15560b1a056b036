"""How boxes overlap. A box is left, top, width, height."""

import numpy as np

from spac.core.arrays import Array


def box_overlaps(first: Array, second: Array) -> Array:
    """(N, M) intersection over union. An empty or unknown box overlaps nothing."""
    a, b = first[:, None].astype(float), second[None].astype(float)
    sides = np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    shared = sides.clip(min=0).prod(axis=-1)
    union = a[..., 2:].prod(axis=-1) + b[..., 2:].prod(axis=-1) - shared
    return np.divide(shared, union, out=np.zeros_like(shared), where=union > 0)


def best_pairs(affinity: Array) -> list[tuple[int, int]]:
    """The one-to-one (row, column) pairs with the largest total. Pairs of no affinity are left out."""
    from scipy.optimize import linear_sum_assignment  # slow to import

    rows, columns = linear_sum_assignment(affinity, maximize=True)
    return [(int(row), int(column)) for row, column in zip(rows, columns, strict=True) if affinity[row, column] > 0]
