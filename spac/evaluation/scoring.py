"""Predicted records against true ones, in memory."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from spac import metrics
from spac.core.arrays import Array
from spac.core.dataset import Dataset, Record
from spac.core.errors import SpacError
from spac.core.keypoints import Keypoints
from spac.core.skeleton import Skeleton
from spac.evaluation.matching import in_true_order, match_animals, match_pictures
from spac.evaluation.namesakes import misnamed
from spac.evaluation.report import Evaluation, PixelError
from spac.formats.annotations import BOX_MARGIN, MIN_MARGIN
from spac.metrics.coco import CocoAp, coco_ap
from spac.metrics.distances import PCK_THRESHOLD
from spac.metrics.statistics import Breakdown, auroc, break_down

_ENOUGH_POINTS = 4  # to span an animal; a small skeleton needs half of its own


def shared_skeleton(labels: Skeleton, predictions: Skeleton) -> Skeleton:
    """The keypoints that both have, as the labels spell and order them."""
    shared, _ = labels.shared_with(predictions)
    if not shared:
        raise SpacError(
            f"The labels ({', '.join(labels.names)}) and the predictions ({', '.join(predictions.names)}) share no "
            "keypoint name. Train a model on these labels, or rename them with --skeleton FILE."
        )
    return Skeleton.from_names([labels.names[i] for i in shared], sigmas=[labels.sigmas[i] for i in shared])


def can_be_scaled(animals: Keypoints) -> Array:
    """(N,), false where a box was only drawn round a few points, and so says nothing of the animal's size."""
    enough = np.clip(np.ceil(len(animals.skeleton) / 2), 2, _ENOUGH_POINTS)
    extent = np.fmax.reduce(animals.xy, axis=1) - np.fmin.reduce(animals.xy, axis=1)
    margin = np.maximum(BOX_MARGIN * extent.max(axis=1, keepdims=True), MIN_MARGIN)
    hugged = (animals.boxes[:, 2:] <= extent + 2 * margin + 1).all(axis=1)  # a pixel for rounding
    return ~hugged | (animals.labelled.sum(axis=1) >= enough)


def only_labelling(animals: Keypoints, kept: Array) -> Keypoints:
    """The same animals, with no labels but on the (N,) `kept` ones."""
    xy = np.where(kept[:, None, None], animals.xy, np.nan)
    return replace(animals, xy=xy, visibility=animals.visibility * kept[:, None])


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

    everyone = Keypoints.concatenate([record.keypoints for record in records])
    pairs = zip(records, partners, strict=True)
    matched = Keypoints.concatenate([in_true_order(*pair, predicted.skeleton) for pair in pairs])
    found = matched.on(skeleton)
    pixel_error = _pixel_error(found, everyone)
    scalable = [can_be_scaled(record.keypoints) for record in truth.records]
    true = only_labelling(everyone, np.concatenate(scalable))
    if not true.labelled.any():
        raise SpacError(
            "Every animal has too few labelled points to tell its size, which PCK needs. Give the labels boxes."
            + (f" The median error is {pixel_error.median:.1f} pixels." if pixel_error else "")
        )
    hits = metrics.pck(found, true, threshold)
    measures = {"pck": break_down_records(hits, records)}
    if challenge:
        measures |= _challenge_measures(found, true, records)
    ranked = true.labelled & found.labelled & ~np.isnan(scores := np.asarray(found.scores))
    scored = true.labelled.any(axis=1)
    # A keypoint that these labels never show was not looked for, so its blanks say nothing.
    in_view = np.asarray(found.in_view)
    judged = np.outer(scored, true.labelled.any(axis=0)) & found.labelled & ~np.isnan(in_view)
    return Evaluation(
        split=None,
        pictures=len(records),
        animals=int(scored.sum()),
        unscaled_animals=int((everyone.labelled.any(axis=1) & ~scored).sum()),
        missed_animals=int((scored & ~found.labelled.any(axis=1)).sum()),
        missed_points=int((true.labelled & ~found.labelled).sum()),
        threshold=threshold,
        measures=measures,
        pixel_error=pixel_error,
        coco_ap=_coco_ap(records, partners, scalable) if ap else None,
        score_auroc=auroc(scores[ranked], hits.values[ranked] == 1),
        in_view_auroc=auroc(in_view[judged], true.seen[judged]),
        misnamed=misnamed(Keypoints.concatenate([record.keypoints for record in truth.records]), matched),
        only_in_labels=truth.skeleton.names_outside(skeleton),
        only_in_predictions=predicted.skeleton.names_outside(skeleton),
    )


def _pixel_error(found: Keypoints, true: Keypoints) -> PixelError | None:
    errors = metrics.pixel_errors(found, true).values
    errors = errors[~np.isnan(errors)]
    return PixelError(float(np.median(errors)), float(errors.mean()), len(errors)) if len(errors) else None


def _coco_ap(records: Sequence[Record], partners: Sequence[Record | None], scalable: Sequence[Array]) -> CocoAp:
    """An animal that cannot be scaled goes with its prediction, which would otherwise count as a false one."""
    predicted = []
    for record, partner, kept in zip(records, partners, scalable, strict=True):
        found = partner.keypoints.on(record.keypoints.skeleton) if partner else record.keypoints.take(slice(0))
        dropped = [theirs for ours, theirs in match_animals(record, partner) if not kept[ours]] if partner else []
        predicted.append(found.take(np.delete(np.arange(len(found)), dropped)))
    truth = [record.keypoints.take(kept) for record, kept in zip(records, scalable, strict=True)]
    return coco_ap(predicted, truth, [record.species for record in records])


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
