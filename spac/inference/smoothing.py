"""One animal's keypoints through time: the right peak in each frame, with no jitter and no short gaps."""

import numpy as np

from spac.core.arrays import Array

# Lengths are shares of the animal's size, and costs are in nats.
_SAME_PEAK = 0.04
_LEAST_MASS = 0.02  # of any peak of the same joint on either side, so that time can overrule a sure mistake
_OVERLAP = 0.5  # the cost of putting left and right on one peak
_OWN_SIDE = 0.05  # of two peaks in one place, each side takes its own
_LEAST_STEP = 0.02
_ASTRAY = 8.0  # the cost of leaving the peaks, and of coming back to them, where none lies near the path
_SMOOTHING_SECONDS = 0.025
_MOST_SHIFT = 0.01  # smoothing takes out jitter; it may not move a point further, so it cannot clip a fast paw


def choose_peaks(times: Array, peaks: Array, sizes: Array, mirror_order: list[int]) -> Array:
    """The likeliest path through each keypoint's peaks, by Viterbi's algorithm. Left and right choose together.

    Args:
        times: (T,) rising seconds.
        peaks: (T, K, P, 3): x and y in pixels, and probability. The first is the frame's own answer. NaN is no peak.
        sizes: (T,) the longer side of the animal's box, in pixels.
        mirror_order: Each keypoint's partner on the other side, or itself.

    Returns:
        (T, K, 3): x, y and score. x and y are NaN where no peak lies near the path.
    """
    ours = [index for index, partner in enumerate(mirror_order) if index <= partner]
    theirs = [mirror_order[index] for index in ours]
    none = np.full((len(times), len(ours), 1, 3), np.nan)
    pooled = np.concatenate([peaks[:, ours], none, peaks[:, theirs], none], axis=2)  # (T, pairs, candidates, 3)
    half = pooled.shape[2] // 2
    # Measured from the body, so that neither its travel nor the camera's counts as a step.
    places = (pooled[..., :2] - _body_path(peaks[:, :, 0, :2])[:, None, None]) / np.median(sizes)
    alike = _distances(places, places) < _SAME_PEAK
    left, right = (side.max(-1) for side in np.split(alike * np.nan_to_num(pooled[:, :, None, :, 2]), 2, axis=-1))
    costs = -np.log(left + _LEAST_MASS)[..., None] - np.log(right + _LEAST_MASS)[..., None, :]
    costs += _OVERLAP * alike * np.not_equal(ours, theirs)[:, None, None]
    is_right = np.arange(2 * half) >= half
    costs += _OWN_SIDE * (1.0 * is_right[:, None] + ~is_right)

    steps = _distances(places[:-1], places[1:])
    absent = np.isnan(places[..., 0])
    crossings = _ASTRAY * (absent[:-1, :, :, None] != absent[1:, :, None])
    brisk = _brisk_steps(times, steps[:, :, ::half, ::half])[..., None, None]
    taken = _cheapest_path(costs, np.where(np.isnan(steps), crossings, 0.5 * (steps / brisk) ** 2))

    chosen = np.empty(peaks[:, :, 0].shape)
    frames, pairs = np.ogrid[: len(times), : len(ours)]
    for side, peak in zip((theirs, ours), taken[::-1], strict=True):
        chosen[:, side] = pooled[frames, pairs, peak]
        # Time has settled which side a joint is on, so its place is as sure as either side's heatmap makes it.
        chosen[:, side, 2] = np.maximum(left, right)[frames, pairs, peak]
    return chosen


def smooth(times: Array, xy: Array, weights: Array, sizes: Array) -> Array:
    """(T, K, 2) points with less jitter and no lag, by a smoothing spline, which also gives the points of no weight.

    Args:
        times: (T,) rising seconds.
        xy: (T, K, 2) pixels. They may be NaN where the weight is 0.
        weights: (T, K) from 0 to 1. A keypoint with fewer than two weighted points is left as it is.
        sizes: (T,) the longer side of the animal's box, in pixels.
    """
    from scipy import sparse  # slow to import
    from scipy.sparse.linalg import spsolve

    if len(times) < 3:
        return xy
    spans = np.diff(times)
    usual = np.median(spans)
    before, after = usual / spans[:-1], usual / spans[1:]
    bends = sparse.diags([before, -before - after, after], [0, 1, 2], (len(times) - 2, len(times)))
    stiffness = np.clip(_SMOOTHING_SECONDS / usual, 0.1, 3) ** 4 * bends.T @ bends
    result = xy.copy()
    for keypoint in np.flatnonzero((weights > 0).sum(axis=0) > 1):
        weight, points = weights[:, keypoint, None], xy[:, keypoint]
        curve = spsolve((sparse.diags(weight[:, 0]) + stiffness).tocsc(), weight * np.nan_to_num(points))
        shift = np.linalg.norm(curve - points, axis=-1, keepdims=True)
        allowed = _MOST_SHIFT * sizes[:, None]
        result[:, keypoint] = np.where(weight > 0, points + (curve - points) * allowed / np.fmax(shift, allowed), curve)
    return result


def _body_path(xy: Array) -> Array:
    moves = np.ma.median(np.ma.masked_invalid(np.diff(xy, axis=0, prepend=xy[:1])), axis=1)
    return np.cumsum(moves.filled(0), axis=0)


def _distances(first: Array, second: Array) -> Array:
    return np.linalg.norm(first[..., :, None, :] - second[..., None, :, :], axis=-1)


def _brisk_steps(times: Array, answers: Array) -> Array:
    """(T - 1, pairs) steps that few frames exceed, from the (T - 1, pairs, 2, 2) steps between the frames' own answers.

    Each answer steps to the nearer side. So the result suits any gait and frame rate, and swaps do not raise it.
    """
    if not len(answers):
        return answers[..., 0, 0]
    spans = np.diff(times)
    usual = np.quantile(np.nan_to_num(answers).min(axis=2), 0.9, axis=(0, 2))
    return np.maximum(usual, _LEAST_STEP) * np.maximum(spans / np.median(spans), 1)[:, None]


def _cheapest_path(costs: Array, steps: Array) -> Array:
    """(2, T, pairs) peaks for left and right, from their joint (T, pairs, C, C) costs and those of either's steps."""
    totals = costs.copy()
    for frame, step in enumerate(steps):
        moved_left = (totals[frame][:, :, None, :] + step[..., None]).min(axis=1)
        totals[frame + 1] += (moved_left[..., None] + step[:, None]).min(axis=2)
    path, pairs = np.empty((2, *costs.shape[:2]), int), np.arange(costs.shape[1])
    for frame in reversed(range(len(costs))):
        total = totals[frame]
        if frame < len(steps):
            left, right = (steps[frame][pairs, :, peak] for peak in path[:, frame + 1])
            total = total + left[:, :, None] + right[:, None]
        path[:, frame] = np.divmod(total.reshape(len(pairs), -1).argmin(axis=1), costs.shape[2])
    return path
