"""Score a model, or a file of predictions, against labels."""

import logging
import math
from dataclasses import replace
from pathlib import Path

from spac.core.dataset import Dataset
from spac.core.errors import SpacError
from spac.core.skeleton import OPENMONKEY
from spac.evaluation.matching import named_after
from spac.evaluation.report import Evaluation
from spac.evaluation.scoring import score, shared_skeleton
from spac.formats import read_dataset
from spac.metrics.distances import PCK_THRESHOLD

log = logging.getLogger(__name__)

_HELD_OUT_SPLITS = ("test", "validation", "valid", "val", "dev")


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
) -> Evaluation:
    """Score a file of `predictions`, or a `model` (by default the starter) run on the true boxes.

    Without `split`, a labelled test split is scored, or else the validation split; "all" scores everything.
    `challenge` adds OpenMonkeyChallenge's measures, and is on for labels with its keypoints.
    """
    if model is not None and predictions is not None:
        raise SpacError("Give --model or --predictions, not both.")
    if not (math.isfinite(threshold) and 0 < threshold <= 1):
        raise SpacError(f"The threshold is a share of the box's longer side, such as 0.05, but {threshold} was given.")
    split, truth = held_out(read_dataset(labels, skeleton=skeleton), split)
    if predictions is None:
        predicted = _run(model or "starter", truth, fast)
    else:
        predicted = named_after(truth, read_dataset(predictions))
    if challenge is None:
        challenge = set(truth.skeleton.keys) == set(OPENMONKEY.keys)
    return replace(score(truth, predicted, threshold=threshold, ap=True, challenge=challenge), split=split)


def held_out(dataset: Dataset, split: str | None = None) -> tuple[str | None, Dataset]:
    """The split to score and its records. The name is None for the whole dataset."""
    if split == "all" and split not in dataset.splits:
        return None, dataset
    if split is None and dataset.splits:
        split = held_out_split(dataset)
        chosen = f"the {split} split" if split else "every picture"
        log.info("Scoring %s. --split takes: %s.", chosen, ", ".join([*dataset.splits, "all"]))
    return split, dataset if split is None else dataset.split(split)


def held_out_split(dataset: Dataset) -> str | None:
    """The test split if it has labels, or else the validation split, if there is one."""
    labelled = {record.split for record in dataset.records if record.keypoints.labelled.any()}
    return next((name for name in _HELD_OUT_SPLITS if name in labelled), None)


def _run(source: str | Path, truth: Dataset, fast: bool) -> Dataset:
    from spac.inference.prediction import predict_dataset
    from spac.models import load_model

    model = load_model(source) if isinstance(source, str | Path) else source
    shared_skeleton(truth.skeleton, model.skeleton)  # refuses strangers before the slow part
    return Dataset(model.skeleton, tuple(predict_dataset(model, truth, flip_test=not fast)))
