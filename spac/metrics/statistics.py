"""Means with bootstrap intervals, by keypoint, body part and species."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from spac.core.arrays import Array
from spac.core.skeleton import AP10K, Skeleton
from spac.metrics.distances import PointScores, known_mean

RESAMPLES = 1000
FEWEST_FOR_INTERVAL = 10  # pictures; resampling fewer gives an interval that is far too narrow
_PAPER_PARTS = ("eye", "nose", "neck", "shoulder", "elbow", "front_paw", "hip", "knee", "back_paw", "root_of_tail")


@dataclass(frozen=True)
class Estimate:
    """A figure, the ends of its 95% interval, and how many points or animals it rests on.

    A figure from a handful of pictures has no interval.
    """

    value: float
    low: float | None
    high: float | None
    count: int

    @classmethod
    def from_resamples(cls, value: float, resampled: Array, count: int, pictures: int) -> "Estimate":
        if pictures < FEWEST_FOR_INTERVAL:
            return cls(float(value), None, None, int(count))
        low, high = np.nanpercentile(resampled, [2.5, 97.5])
        return cls(float(value), float(low), float(high), int(count))


@dataclass(frozen=True)
class Breakdown:
    """One measure, whole and in slices. A slice with no labelled point is left out."""

    mean: Estimate
    ap10k_mean: Estimate | None  # over the keypoints that AP-10K has
    keypoints: dict[str, Estimate]
    parts: dict[str, Estimate]
    species: dict[str, Estimate]


def resample_counts(pictures: int) -> Iterator[Array]:
    """How often each picture is drawn, in each resample. Whole pictures are drawn, as their errors go together."""
    rng = np.random.default_rng(0)
    for _ in range(RESAMPLES):
        yield np.bincount(rng.integers(pictures, size=pictures), minlength=pictures)


def body_parts(skeleton: Skeleton) -> dict[str, list[int]]:
    """Keypoint indices by part, with left and right together. SPAC-Net's parts come first, in its order."""
    parts: dict[str, list[int]] = {part: [] for part in _PAPER_PARTS}
    for index, key in enumerate(skeleton.keys):
        parts.setdefault(re.sub("^(left|right)_", "", key), []).append(index)
    return {part: members for part, members in parts.items() if members}


def break_down(scores: PointScores, pictures: Array, species: Sequence[str], scale: float = 100.0) -> Breakdown:
    """Summarise `scores` x `scale`. `pictures` and `species` say which each animal belongs to."""
    values, skeleton, kinds = scores.values * scale, scores.skeleton, np.array(species)
    everything = list(range(len(skeleton)))
    whole = _Bootstrap(values, pictures)
    means = whole.estimates({"all": everything, "ap10k": skeleton.shared_with(AP10K)[0]})
    by_species: dict[str, Estimate] = {}
    for name in sorted(set(species)):
        by_species |= _Bootstrap(values[kinds == name], pictures[kinds == name]).estimates({name: everything})
    by_keypoint = whole.estimates({name: [index] for index, name in enumerate(skeleton.names)})
    return Breakdown(means["all"], means.get("ap10k"), by_keypoint, whole.estimates(body_parts(skeleton)), by_species)


def auroc(scores: Array, right: Array) -> float | None:
    """The chance that a right point scores above a wrong one: 0.5 is a coin toss. None unless there are both."""
    good, bad = scores[right], np.sort(scores[~right])
    if not len(good) or not len(bad):
        return None
    beaten = (np.searchsorted(bad, good, side="left") + np.searchsorted(bad, good, side="right")) / 2
    return float(beaten.mean() / len(bad))


class _Bootstrap:
    """Per-keypoint means of (N, K) values, as they are and in every resample."""

    def __init__(self, values: Array, pictures: Array) -> None:
        distinct, owner = np.unique(pictures, return_inverse=True)
        totals = np.zeros((len(distinct), 2, values.shape[1]))
        np.add.at(totals, owner, np.stack([np.nan_to_num(values), ~np.isnan(values)], axis=1))
        drawn = np.array([np.tensordot(counts, totals, 1) for counts in resample_counts(len(distinct))])
        with np.errstate(invalid="ignore"):
            self._resampled = drawn[:, 0] / drawn[:, 1]
        self._means, self._counts = known_mean(values, axis=0), totals[:, 1]

    def estimates(self, groups: dict[str, list[int]]) -> dict[str, Estimate]:
        return {
            name: Estimate.from_resamples(
                float(known_mean(self._means[members], axis=0)),
                known_mean(self._resampled[:, members], axis=1),
                counts.sum(),
                int(np.count_nonzero(counts)),
            )
            for name, members in groups.items()
            if (counts := self._counts[:, members].sum(axis=1)).any()
        }
