"""Predicted records against true ones, in memory."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from spac import metrics
from spac.core.dataset import Dataset, Record
from spac.core.errors import SpacError
from spac.core.keypoints import Keypoints
from spac.core.skeleton import Skeleton
from spac.evaluation.matching import in_true_order, match_pictures
from spac.evaluation.report import Evaluation
from spac.metrics.coco import coco_ap
from spac.metrics.distances import PCK_THRESHOLD
from spac.metrics.statistics import Breakdown, auroc, break_down


def shared_skeleton(labels: Skeleton, predictions: Skeleton) -> Skeleton:
    """The keypoints that both have, as the labels spell and order them."""
    shared, _ = labels.shared_with(predictions)
    if not shared:
        raise SpacError(
            f"The labels ({', '.join(labels.names)}) and the predictions ({', '.join(predictions.names)}) share no "
            "keypoint name. Train a model on these labels, or rename them with --skeleton FILE."
        )
    return Skeleton.from_names([labels.names[i] for i in shared], sigmas=[labels.sigmas[i] for i in shared])


def score(
    truth: Dataset,
    predicted: Dataset,
    *,
    threshold: float = PCK_THRESHOLD,
    ap: bool = False,
    challenge: bool = False,
) -> Evaluation:
    """Score every record of `truth` on the keypoints that both sides name."""
    skeleton = shared_skeleton(truth.skeleton, predicted.skeleton)
    records = [replace(record, keypoints=record.keypoints.on(skeleton)) for record in truth.records]
    if not any(record.keypoints.labelled.any() for record in records):
        raise SpacError(f"Nothing can be scored: no point is labelled among {', '.join(skeleton.names)}.")
    partners = match_pictures(records, predicted.records)
    if not any(partners):
        example = f"pictures such as {predicted.records[0].name}" if predicted.records else "no picture"
        raise SpacError(f"No labelled picture (such as {records[0].name}) is in the predictions, which hold {example}.")

    true = Keypoints.concatenate([record.keypoints for record in records])
    found = Keypoints.concatenate([in_true_order(*pair) for pair in zip(records, partners, strict=True)])
    hits = metrics.pck(found, true, threshold)
    measures = {"pck": break_down_records(hits, records)}
    if challenge:
        measures |= _challenge_measures(found, true, records)
    ranked = true.labelled & found.labelled & ~np.isnan(scores := np.asarray(found.scores))
    scored = true.labelled.any(axis=1)
    nobody = Keypoints.unlabelled(skeleton, np.zeros((0, 4)))
    everyone = [partner.keypoints.on(skeleton) if partner else nobody for partner in partners]
    return Evaluation(
        split=None,
        pictures=len(records),
        animals=int(scored.sum()),
        missed_animals=int((scored & ~found.labelled.any(axis=1)).sum()),
        missed_points=int((true.labelled & ~found.labelled).sum()),
        threshold=threshold,
        measures=measures,
        coco_ap=coco_ap(everyone, [r.keypoints for r in records], [r.species for r in records]) if ap else None,
        score_auroc=auroc(scores[ranked], hits.values[ranked] == 1),
        only_in_labels=_names_outside(truth.skeleton, skeleton),
        only_in_predictions=_names_outside(predicted.skeleton, skeleton),
    )


def _challenge_measures(found: Keypoints, true: Keypoints, records: Sequence[Record]) -> dict[str, Breakdown]:
    measures = {"challenge_pck": break_down_records(metrics.challenge_pck(found, true), records)}
    errors = metrics.challenge_mpjpe(found, true)
    if not np.isnan(errors.mean):
        measures["challenge_mpjpe"] = break_down_records(errors, records, scale=1.0)
    return measures | {"challenge_ap": break_down_records(metrics.challenge_ap(found, true), records)}


def break_down_records(scores: metrics.PointScores, records: Sequence[Record], scale: float = 100.0) -> Breakdown:
    """Summarise `scores`, whose rows are the animals of `records` in order."""
    pictures = np.repeat(np.arange(len(records)), [len(record.keypoints) for record in records])
    return break_down(scores, pictures, [name for record in records for name in record.species], scale)


def _names_outside(skeleton: Skeleton, shared: Skeleton) -> tuple[str, ...]:
    return tuple(name for name, key in zip(skeleton.names, skeleton.keys, strict=True) if key not in shared.keys)
