"""COCO's keypoint AP. pycocotools matches the animals; its curve is weighted here, so that it can be resampled."""

import contextlib
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from spac.core.arrays import Array
from spac.core.keypoints import Keypoints
from spac.metrics.distances import known_mean
from spac.metrics.statistics import Estimate, resample_counts

_RECALLS = np.linspace(0, 1, 101)
_NOWHERE = -1e9  # COCO has no way to leave a point unpredicted


@dataclass(frozen=True)
class CocoAp:
    """In percent: over the similarity thresholds 0.5 to 0.95, at two of them, and on each species' pictures."""

    mean: Estimate
    ap50: float
    ap75: float
    species: dict[str, Estimate]


def coco_ap(predicted: Sequence[Keypoints], truth: Sequence[Keypoints], species: Sequence[Sequence[str]]) -> CocoAp:
    """Each argument has one item a picture, and all share a skeleton. An animal's area is that of its box."""
    matches = _match(predicted, truth)
    curve = _Curve(list(matches.values()))
    by_species = {}
    for name in sorted({name for names in species for name in names}):
        own = _Curve([match for picture, match in matches.items() if name in species[picture]])
        if own.animals.any():
            by_species[name] = own.estimate()
    at_threshold = curve.precisions(np.ones(len(matches)))
    return CocoAp(curve.estimate(), float(at_threshold[0]), float(at_threshold[5]), by_species)


class _Curve:
    """Predictions from the surest down, each right or wrong at each threshold."""

    def __init__(self, matches: Sequence[dict[str, Any]]) -> None:
        order = np.argsort(-np.concatenate([match["dtScores"] for match in matches]), kind="stable")
        found = np.concatenate([match["dtMatches"] for match in matches], axis=1)[:, order] > 0
        counted = ~np.concatenate([match["dtIgnore"] for match in matches], axis=1)[:, order].astype(bool)
        self._right, self._counted = found & counted, counted
        self._picture = np.repeat(np.arange(len(matches)), [len(match["dtScores"]) for match in matches])[order]
        self.animals = np.array([np.count_nonzero(match["gtIgnore"] == 0) for match in matches])

    def precisions(self, counts: Array) -> Array:
        """AP at each threshold, when each picture stands `counts` times."""
        weights, animals = counts[self._picture], counts @ self.animals
        if not animals:
            return np.full(len(self._right), np.nan)
        right = (self._right * weights).cumsum(axis=1)
        precision = right / (self._counted * weights).cumsum(axis=1).clip(min=1)
        best_ahead = np.maximum.accumulate(np.pad(precision, ((0, 0), (0, 1)))[:, ::-1], axis=1)[:, ::-1]
        reached = np.array([np.searchsorted(recall, _RECALLS) for recall in right / animals])
        return 100 * np.take_along_axis(best_ahead, reached, axis=1).mean(axis=1)

    def estimate(self) -> Estimate:
        resampled = np.array([self.precisions(counts).mean() for counts in resample_counts(len(self.animals))])
        value = self.precisions(np.ones(len(self.animals))).mean()
        return Estimate.from_resamples(value, resampled, self.animals.sum(), int(np.count_nonzero(self.animals)))


def _match(predicted: Sequence[Keypoints], truth: Sequence[Keypoints]) -> dict[int, dict[str, Any]]:
    from pycocotools.cocoeval import COCOeval

    with contextlib.redirect_stdout(io.StringIO()):  # pycocotools prints its progress
        scorer = COCOeval(_as_coco(truth), _as_coco(predicted), "keypoints")
        scorer.params.kpt_oks_sigmas = np.array(truth[0].skeleton.sigmas)
        scorer.params.areaRng = scorer.params.areaRng[:1]
        scorer.evaluate()
    return {int(match["image_id"]): match for match in scorer.evalImgs if match}


def _as_coco(pictures: Sequence[Keypoints]) -> Any:
    from pycocotools.coco import COCO

    annotations: list[dict[str, Any]] = []
    for picture, animals in enumerate(pictures):
        points = np.dstack([np.nan_to_num(animals.xy, nan=_NOWHERE), animals.visibility])
        scores = np.ones(animals.labelled.shape) if animals.scores is None else animals.scores
        for box, triples, score in zip(animals.boxes, points, np.nan_to_num(known_mean(scores, axis=1)), strict=True):
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": picture,
                    "category_id": 1,
                    "iscrowd": 0,
                    "bbox": box.tolist(),
                    "area": float(box[2] * box[3]),
                    "keypoints": triples.ravel().tolist(),
                    "num_keypoints": int(np.count_nonzero(triples[:, 2])),
                    "score": float(score),
                }
            )
    coco = COCO()
    images = [{"id": picture} for picture in range(len(pictures))]
    coco.dataset = {"images": images, "annotations": annotations, "categories": [{"id": 1}]}
    coco.createIndex()
    return coco
