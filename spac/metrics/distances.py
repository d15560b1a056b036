"""Measures of how far predicted keypoints lie from true ones. Row n of both must be the same animal."""

from dataclasses import dataclass

import numpy as np

from spac.core.arrays import Array
from spac.core.errors import SpacError
from spac.core.keypoints import Keypoints
from spac.core.skeleton import Skeleton

PCK_THRESHOLD = 0.05
_CHALLENGE_THRESHOLD = 0.2
_SIMILARITY_THRESHOLDS = np.linspace(0.5, 0.95, 10)


@dataclass(frozen=True, eq=False)
class PointScores:
    """One value for each true point. Means are NaN where nothing is labelled."""

    skeleton: Skeleton
    values: Array  # (N, K); NaN where the point does not count

    @property
    def per_keypoint(self) -> Array:
        """(K,) means over the animals."""
        return known_mean(self.values, axis=0)

    @property
    def per_animal(self) -> Array:
        """(N,) means over the keypoints."""
        return known_mean(self.values, axis=1)

    @property
    def mean(self) -> float:
        """The mean of `per_keypoint`, so a rarely labelled keypoint weighs as much as any other."""
        return float(known_mean(self.per_keypoint, axis=0))


def known_mean(values: Array, axis: int) -> Array:
    """`np.nanmean`, without its warning where every value is NaN."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis) / (~np.isnan(values)).sum(axis)


def pck(predicted: Keypoints, truth: Keypoints, threshold: float = PCK_THRESHOLD) -> PointScores:
    """1 for each labelled point predicted nearer than `threshold` x the longer side of the true box, else 0.

    The result is on the true skeleton. A point that is not predicted, or that the predictions' skeleton lacks, is a 0.
    """
    reach = threshold * truth.boxes[:, 2:].max(axis=1, keepdims=True)
    return _on_labelled(_distances(predicted, truth) < reach, truth)


def pixel_errors(predicted: Keypoints, truth: Keypoints) -> PointScores:
    """The distance in pixels of each labelled point. One that is not predicted has none."""
    return _on_labelled(_distances(predicted, truth), truth)


def challenge_pck(predicted: Keypoints, truth: Keypoints) -> PointScores:
    """OpenMonkeyChallenge's PCK@0.2, which divides by the box's width."""
    return _on_labelled(_distances_in_widths(predicted, truth) < _CHALLENGE_THRESHOLD, truth)


def challenge_mpjpe(predicted: Keypoints, truth: Keypoints) -> PointScores:
    """OpenMonkeyChallenge's error, in box widths. A point that is not predicted has none."""
    return _on_labelled(_distances_in_widths(predicted, truth), truth)


def challenge_ap(predicted: Keypoints, truth: Keypoints) -> PointScores:
    """OpenMonkeyChallenge's AP: the share of ten similarity thresholds that each point reaches. It is not COCO's."""
    spread = 2 * np.array(truth.skeleton.sigmas)
    similarity = np.exp(-(_distances_in_widths(predicted, truth) ** 2) / (2 * spread**2))
    return _on_labelled((similarity[..., None] >= _SIMILARITY_THRESHOLDS).mean(axis=-1), truth)


def _distances(predicted: Keypoints, truth: Keypoints) -> Array:
    if len(predicted) != len(truth):
        raise SpacError(f"Cannot score {len(predicted)} predicted animals against {len(truth)} true ones.")
    return np.linalg.norm(predicted.on(truth.skeleton).xy - truth.xy, axis=-1)


def _distances_in_widths(predicted: Keypoints, truth: Keypoints) -> Array:
    widths = truth.boxes[:, 2:3]
    return _distances(predicted, truth) / np.where(widths > 0, widths, np.nan)


def _on_labelled(values: Array, truth: Keypoints) -> PointScores:
    return PointScores(truth.skeleton, np.where(truth.labelled, values, np.nan))
