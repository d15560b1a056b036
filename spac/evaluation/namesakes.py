"""Labels whose names mean another point to the model, as when someone's `elbow` is our `shoulder`."""

import numpy as np

from spac.core.arrays import Array
from spac.core.keypoints import Keypoints

_APART, _ON = 0.08, 0.06  # median distances, as shares of the box's longer side
_PLAINLY = 0.5  # of the distance to the namesake
_FEWEST = 4  # labels of a keypoint and its mirror partner
_MOST = 200  # animals that are compared


def misnamed(labels: Keypoints, predicted: Keypoints) -> dict[str, str]:
    """For each label that plainly lies on another predicted keypoint than its namesake, that keypoint's name.

    Both hold the same animals. If any is found, labels with no namesake are given the spare points that they lie on.
    """
    ours, theirs = labels.skeleton, predicted.skeleton
    gaps, partners = _usual_gaps(labels, predicted), dict(zip(*ours.shared_with(theirs), strict=True))
    wrong = [
        index
        for index, namesake in partners.items()
        if _APART < gaps[index, namesake] < np.inf and gaps[index].min() < min(_ON, _PLAINLY * gaps[index, namesake])
    ]
    gaps[:, [namesake for index, namesake in partners.items() if index not in wrong]] = np.inf
    found: dict[str, str] = {}
    for group in (wrong, [index for index in range(len(ours)) if index not in partners]):
        for index in sorted(group, key=lambda index: gaps[index].min()):
            if gaps[index].min() < _ON and (found or group is wrong):
                found[ours.names[index]] = theirs.names[nearest := gaps[index].argmin()]
                gaps[:, nearest] = np.inf
    return found


def _usual_gaps(labels: Keypoints, predicted: Keypoints) -> Array:
    """(K, K') median distances from each label to each predicted point. They are infinite where nothing is known."""
    spread = slice(None, None, 1 + len(labels) // _MOST)
    labels, predicted = labels.take(spread), predicted.take(spread)
    ours, theirs = labels.skeleton.mirror_order, predicted.skeleton.mirror_order
    sizes, on_midline = labels.boxes[:, 2:].max(axis=1).clip(1)[:, None], np.equal(theirs, range(len(theirs)))

    def from_label(index: int) -> Array:
        return np.linalg.norm(labels.xy[:, index, None] - predicted.xy, axis=-1) / sizes

    def usual(index: int, partner: int) -> Array:
        # Left and right are judged together, which doubles the evidence and keeps the answer symmetric.
        both = np.ma.masked_invalid(np.concatenate([from_label(index), from_label(partner)[:, theirs]]))
        judged = (both.count(axis=0) >= _FEWEST * (1 + (index == partner))) & (on_midline == (index == partner))
        return np.where(judged, np.ma.median(both, axis=0).filled(np.inf), np.inf)

    return np.array([usual(*pair) for pair in enumerate(ours)])


def in_words(found: dict[str, str]) -> str:
    """What `misnamed` found."""
    return ", ".join(f"your {ours} lies on the model's {theirs}" for ours, theirs in found.items())
