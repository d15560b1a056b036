"""Score a model, or a file of predictions, against labels."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

from spac.checking.pictures import inspect_all
from spac.core.arrays import Array
from spac.core.dataset import Dataset, Record
from spac.core.errors import SpacError
from spac.core.images import read_header
from spac.core.skeleton import OPENMONKEY
from spac.evaluation.fingerprints import are_among, fingerprints
from spac.evaluation.groups import accepted_labels, held_out
from spac.evaluation.matching import match_pictures, named_after
from spac.evaluation.report import Evaluation
from spac.evaluation.scoring import can_be_scaled, score, shared_skeleton
from spac.formats import read_dataset
from spac.metrics.distances import PCK_THRESHOLD

__all__ = ["Evaluation", "evaluate", "held_out"]

log = logging.getLogger(__name__)

Size = tuple[int, int]


def evaluate(
    labels: str | Path,
    *,
    model: str | Path | None = None,
    predictions: str | Path | None = None,
    split: str | None = None,
    skeleton: str | Path | None = None,
    threshold: float = PCK_THRESHOLD,
    challenge: bool | None = None,
    fast: bool = False,
    device: str | None = None,
) -> Evaluation:
    """Score a model that is run on the true boxes, or a file of predictions.

    Predictions among the labels, and pictures of another size than the labels state, are left out and counted.
    Pictures that the model was trained on are scored and counted, and the others get a figure of their own.

    Args:
        labels: A label file, a dataset or project folder, or a Hub id.
        model: A model folder, a checkpoint, an ONNX export or a Hub id. By default the starter.
        predictions: A file to score in place of a model, in any format that SPAC reads.
        split: The split to score, or "all". By default a labelled test split, or else the validation split.
        skeleton: A file with keypoint names or renames for the labels.
        threshold: PCK's tolerance, as a share of the true box's longer side.
        challenge: Add OpenMonkeyChallenge's measures. By default, for labels with its keypoints.
        fast: Skip the model's second, mirrored pass.
        device: Where the model runs: "cpu", "cuda" or "mps". By default the best one here.

    Returns:
        The figures, of which `pck` is the headline, in percent. `to_text()` and `to_dict()` give them all.

    Raises:
        SpacError: An input cannot be read, or the two sides share no keypoint or no picture.
    """
    if model is not None and predictions is not None:
        raise SpacError("Give --model or --predictions, not both.")
    if not (math.isfinite(threshold) and 0 < threshold <= 1):
        raise SpacError(f"The threshold is a share of the box's longer side, such as 0.05, but {threshold} was given.")
    given = read_dataset(labels, skeleton=skeleton)
    split, chosen = held_out(accepted_labels(given), split)
    if predictions is None:
        truth = _of_stated_size(chosen, [_size_of(record) for record in chosen.records])
        predicted, learned = _run(model or "starter", truth, fast, device)
    else:
        predicted = named_after(chosen, read_dataset(predictions))
        partners = match_pictures(chosen.records, predicted.records)
        truth = _of_stated_size(chosen, [one.size or _size_of(one) if one else None for one in partners])
        learned = np.zeros(len(truth), bool)
    if challenge is None:
        challenge = set(truth.skeleton.keys) == set(OPENMONKEY.keys)
    return replace(
        score(truth, predicted, threshold=threshold, ap=True, challenge=challenge),
        split=split,
        predicted_animals=given.predicted_animals,
        resized_pictures=len(chosen) - len(truth),
        trained_on=int(learned.sum()),
        pck_held_out=_pck_of(~learned, truth, predicted, threshold) if learned.any() else None,
    )


def _size_of(record: Record) -> Size | None:
    """Only a photo's own file can have changed since it was labelled. A missing one is not this check's matter."""
    try:
        return read_header(record.image).size if isinstance(record.image, Path) else None
    except SpacError:
        return None


def _of_stated_size(truth: Dataset, sizes: Sequence[Size | None]) -> Dataset:
    """Labels cannot be compared with points on a picture of another size. `sizes` are those that were predicted on."""
    wrong = {
        record: f"{record.name} is {size[0]}x{size[1]}, not {record.size[0]}x{record.size[1]}"
        for record, size in zip(truth.records, sizes, strict=True)
        if size and record.size and tuple(size) != tuple(record.size)
    }
    if wrong:
        fault = f"{len(wrong)} pictures have another size than the labels state: {next(iter(wrong.values()))}."
        if len(wrong) == len(truth):
            raise SpacError(f"All {fault} Use the photos that were labelled.")
        log.warning("%s They are left out.", fault)
    return replace(truth, records=tuple(record for record in truth.records if record not in wrong))


def _run(source: str | Path, truth: Dataset, fast: bool, device: str | None) -> tuple[Dataset, Array]:
    """The model's predictions, and for each picture whether the model was trained on it."""
    from spac.evaluation.video_frames import with_video_frames
    from spac.inference import predict_dataset
    from spac.models import PoseModel, load_model

    model = load_model(source, device) if isinstance(source, str | Path) else source
    shared_skeleton(truth.skeleton, model.skeleton)  # refuses strangers before the slow part
    truth = with_video_frames(truth)
    predicted = Dataset(model.skeleton, tuple(predict_dataset(model, truth, flip_test=not fast)))
    if not isinstance(model, PoseModel) or model.learned_pictures is None:
        return predicted, np.zeros(len(truth), bool)
    return predicted, are_among(fingerprints(truth.records, inspect_all(truth.records)), model.learned_pictures)


def _pck_of(pictures: Array, truth: Dataset, predicted: Dataset, threshold: float) -> float | None:
    records, shared = tuple(compress(truth.records, pictures)), shared_skeleton(truth.skeleton, predicted.skeleton)
    if not any(record.keypoints.on(shared).labelled[can_be_scaled(record.keypoints)].any() for record in records):
        return None
    return score(replace(truth, records=records), predicted, threshold=threshold).pck
