"""`spac.train`: from labels to a saved model and its report."""

import logging
import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from spac.checking import find_problems
from spac.core.dataset import Dataset, Record
from spac.core.errors import SpacError
from spac.core.outputs import locked, require_free
from spac.core.sources import Sources, listed
from spac.core.splits import TEST, TRAIN, VALIDATION, split_role
from spac.evaluation.groups import Inspections, accepted_labels
from spac.formats import read_dataset
from spac.inference.detector import DETECTOR, Detector
from spac.inference.predictor import BoxFinder
from spac.training import checkpoints
from spac.training.plan import make_plan, require_memory, teacher_skeleton
from spac.training.ranks import Ranks
from spac.training.recipe import Recipe
from spac.training.report import TrainingReport, finish_run
from spac.training.self_training import SelfTrainer
from spac.training.splits import Split, has_training_labels, only_validation, records_of, split_data
from spac.training.trainer import Trainer
from spac.training.unlabelled import Unlabelled

log = logging.getLogger(__name__)

Source = str | Path | Dataset

_MOST = {"steps": 10**9, "seed": 2**63 - 1, "workers": 256, "rank": 1024}


def train(
    data: Source | Sequence[Source] = (),
    *,
    out: str | Path,
    unlabelled: Sources = (),
    validation: Source | None = None,
    backbone: str | None = None,
    init: str | Path | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    seed: int = 0,
    weights: str | Path | None = None,
    decoder: str | None = None,
    size: int | None = None,
    rank: int | None = None,
    skeleton: str | Path | None = None,
    recipe: Recipe | None = None,
    detector: str | Path | BoxFinder | None = None,
    workers: int | None = None,
    device: str | None = None,
) -> TrainingReport:
    """Train a keypoint model, and save it with a report. The same call resumes a stopped run.

    Args:
        data: One or more label files, dataset or project folders, Hub ids or `Dataset`s, of photos or renders. A split
            named for validation is only scored, one named for testing is never used, and predictions are left out.
        out: A new or empty folder, or that of the same run.
        unlabelled: Photos, videos and folders of them. After any labels, the model labels their animals itself and
            learns from its surest points. With no `data`, it keeps the keypoints of `init`.
        validation: Labels to score the model on, and never to learn from. By default the data's own validation split,
            or else about a tenth of the photos, in whole videos and folders.
        backbone: The network, such as "dinov2-base" or "hrnet-w32". By default that of `init`.
        init: The pose model to start from: "starter", "none", a folder, a checkpoint file or a Hub id. By default the
            starter, unless another network is asked for.
        steps: How many batches to learn from. With neither this nor `minutes`, the amount of data decides.
        minutes: How long to train. With `steps` too, the run ends at whichever comes first.
        seed: Decides the held-out photos, the crops and any fresh weights.
        weights: The backbone's pretrained weights in place of its usual ones: a folder, a Hub id or "none".
        decoder: A transformer's decoder: "fused", "classic" or "simple".
        size: The crop's side in pixels.
        rank: The rank of a transformer's adapters; 0 trains all its weights.
        skeleton: A file with keypoint names, mirror pairs or renames for the labels.
        recipe: Every other setting, such as the batch size and the augmentation.
        detector: What finds the unlabelled animals: a transformers object detector's folder or Hub id, or a function
            from (H, W, 3) RGB pictures to their (N, 4) boxes of left, top, width and height. By default `predict`'s.
        workers: Processes that make crops. By default none on a CPU, and up to 8 for a GPU.
        device: "cpu", "cuda" or "mps". By default the best one here.

    Returns:
        What was learned from and measured, with PCK@0.05 in percent. `to_text()` is what the command prints.

    Raises:
        SpacError: The data or a setting cannot be used, or `out` holds something else.
    """
    out, recipe = Path(out), recipe or Recipe()
    check_numbers(steps=steps, minutes=minutes, seed=seed, workers=workers, rank=rank)
    if validation is not None and not recipe.validation_share:
        raise SpacError("--validation-share 0 turns validation off, so it cannot go with --validation.")
    ranks = Ranks(device)
    ranks.on_first(lambda: require_free(out, checkpoints.SETTINGS_FILE))
    given = [_read(source, skeleton) for source in ([data] if isinstance(data, Source) else data)]
    if not given and not unlabelled:
        raise SpacError("Training needs at least one dataset, or --unlabelled photos or videos.")
    given += [] if validation is None else [_as_validation(_read(validation, skeleton))]
    labels, inspections = [accepted_labels(dataset) for dataset in given], Inspections()
    usable = [without_faults(dataset, inspections) for dataset in labels]
    asked = {"backbone": backbone, "weights": weights and str(weights), "decoder": decoder, "size": size, "rank": rank}
    choices = {name: value for name, value in asked.items() if value is not None}
    if unlabelled and not has_training_labels(usable):
        split = only_validation(usable, teacher_skeleton(init, recipe, choices))
    else:
        split = split_data(usable, recipe, seed, inspections)
    media = None
    if unlabelled:
        media = Unlabelled(listed(unlabelled), _known(given, split), inspections, recipe.unlabelled_limit, seed)
    plan = make_plan(split, recipe, init, choices, steps, minutes, seed, inspections, media.count if media else None)
    require_memory(plan, ranks.device)
    settings = plan.settings(inspections) | {"processes": ranks.count, "unlabelled": media and media.digest()}
    settings["detector"] = Path(detector).name if isinstance(detector, str | Path) else None
    trainer = Trainer(plan, ranks, out, ranks.default_workers() if workers is None else workers)
    sequel = SelfTrainer(trainer, media, lambda: _detector(detector, ranks)) if media else None
    left_out = sum(map(len, labels)) - sum(map(len, usable)) + split.copies
    predicted = sum(dataset.predicted_animals for dataset in given)

    def enter() -> TrainingReport | None:
        stack.enter_context(locked(out))
        checkpoints.claim(out, settings)
        finished = checkpoints.finished_report(out)
        return None if finished is None else TrainingReport.from_dict(out, finished)

    with ExitStack() as stack:
        if report := ranks.on_first(enter):
            log.info("%s already holds this run, finished.", out)
            return report
        all_steps = (plan.steps or 0) + (plan.unlabelled_steps or 0)
        length = " or ".join(f"{n:g} {unit}" for n, unit in ((all_steps, "steps"), (minutes, "minutes")) if n)
        log.info("Training %s for %s on %d x %s.", plan.model.config.backbone, length, ranks.count, ranks.device.type)
        with checkpoints.resumable(out):
            if sequel:
                sequel.find_animals()
            if split.training:
                trainer.run()
            if sequel:
                ranks.on_first(trainer.save)
                sequel.run()
            return ranks.on_first(lambda: finish_run(trainer, sequel, inspections, left_out, predicted))


def check_numbers(**numbers: float | None) -> None:
    for name, value in numbers.items():
        if value is None:
            continue
        if name in ("steps", "minutes") and not 0 < value < math.inf:
            raise SpacError(f"--{name} must be above zero, not {value}.")
        if not 0 <= value <= _MOST.get(name, math.inf):
            raise SpacError(f"--{name} must be from 0 to {_MOST[name]:,}, not {value}.")


def _read(source: Source, skeleton: str | Path | None) -> Dataset:
    return source if isinstance(source, Dataset) else read_dataset(source, skeleton=skeleton)


def _detector(source: str | Path | BoxFinder | None, ranks: Ranks) -> BoxFinder:
    return source if callable(source) else Detector(source or DETECTOR, device=str(ranks.device))


def _known(given: Sequence[Dataset], split: Split) -> list[Record]:
    """The photos that are not to be taken for unlabelled ones: those with labels, and all that are held out."""
    apart = [] if split.rejoins else [replace(record, split=VALIDATION) for record in records_of(split.validation)]
    reserved = [record for record in records_of(given) if split_role(record.split) != TRAIN]
    learned = records_of(split.learned(rejoined=split.rejoins))
    return [record for record in (*learned, *apart, *reserved) if not record.synthetic]


def _as_validation(dataset: Dataset) -> Dataset:
    """All its pictures, unless it has several splits: then its own validation split, with its test split kept out."""
    roles = {split_role(record.split) for record in dataset.records}
    if len(roles) < 2:
        return replace(dataset, records=tuple(replace(record, split=VALIDATION) for record in dataset.records))
    if VALIDATION not in roles:
        raise SpacError(f"The labels for --validation have the splits {', '.join(dataset.splits)}. Give only one.")
    return replace(dataset, records=tuple(record for record in dataset.records if split_role(record.split) != TRAIN))


def without_faults(dataset: Dataset, inspections: Inspections) -> Dataset:
    """The dataset without its faulty pictures, which are reported. A test file is not this run's to check."""
    if dataset.records and all(split_role(record.split) == TEST for record in dataset.records):
        return dataset
    problems = find_problems(dataset, inspections=() if dataset.synthetic else inspections.of(dataset.records))
    usable = problems.usable()
    for line in (*(f"Left out of training: {error}" for error in problems.errors), *problems.warnings):
        log.warning("%s", line)
    return usable
