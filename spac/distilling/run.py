"""`spac distill`: from footage to a saved student and its report."""

import hashlib
import logging
import math
import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

from spac.core.dataset import Dataset, Record
from spac.core.errors import SpacError
from spac.core.outputs import file_digest, locked, require_free
from spac.core.sources import Sources, listed
from spac.distilling.clips import SourceClip, choose_clips, label_clips
from spac.distilling.report import Distillation, finish_run
from spac.evaluation.groups import Inspections, accepted_labels
from spac.formats import read_dataset
from spac.inference.detector import DETECTOR, Detector, whole_frames
from spac.inference.predictor import BoxFinder, Predictor
from spac.inference.sightings import MIN_POSE_SCORE
from spac.models import ModelConfig, PoseModel, load_model
from spac.training import checkpoints
from spac.training.plan import NO_INIT, make_plan
from spac.training.ranks import Ranks
from spac.training.recipe import Augmentation, Recipe
from spac.training.run import check_numbers, without_faults
from spac.training.splits import Split, records_of, split_data
from spac.training.trainer import Trainer
from spac.training.unlabelled import learnable_media

log = logging.getLogger(__name__)

STUDENT = ModelConfig("resnet-18")  # its crop keeps this area, and takes the shape of the animals' boxes
MOST_FRAMES = 20_000

# The student is small, and will see little but this camera.
_AUGMENTATION = Augmentation(
    rotation=8, scale=1.15, shift=0.05, stretch=1.2, part=0.03, grey=0.05, blur=0.1, low_resolution=0.1, noise=0.1,
    jpeg=0.1, occlusion=0.2,
)  # fmt: skip
_RECIPE = Recipe(unlabelled_augmentation=_AUGMENTATION, unlabelled_share=0.8, pace=2.0, validation_share=0, checks=1)
_MOST_ANIMALS = 3  # of a frame, so that one herd does not fill the run
_FEWEST_CLIPS, _MANY_CLIPS = 3, 36
_HELD_SHARE = 1 / 6
_WIDEST = 2.0


def distill(
    media: Sources,
    *,
    out: str | Path,
    model: str | Path = "starter",
    labels: Sources = (),
    frames: int = 1000,
    steps: int | None = None,
    minutes: float | None = None,
    seed: int = 0,
    detector: str | Path | BoxFinder = DETECTOR,
    whole_frame: bool = False,
    workers: int | None = None,
    device: str | None = None,
) -> Distillation:
    """Teach a small, quick model what a large one sees in your footage. The same call resumes a stopped run.

    Args:
        media: Videos, photos and folders of them, like those that the student is for.
        out: A new or empty folder, or that of the same run.
        model: The teacher: "starter", a folder from `train`, another library's checkpoint, or a Hub id.
        labels: Label files, dataset or project folders, or Hub ids to learn from as well. Only their training splits,
            and the keypoints that the teacher has, are used.
        frames: How many frames and photos with an animal the teacher labels, at most.
        steps: How many batches to learn from. With neither this nor `minutes`, the amount of footage decides.
        minutes: How long to train, after the labelling. With `steps` too, the run ends at whichever comes first.
        seed: Decides the frames, the crops and the fresh weights.
        detector: A transformers object detector's folder or Hub id, or a function from RGB pictures to (N, 4) boxes.
        whole_frame: Take each picture as one animal, with no detector.
        workers: Processes that make crops. By default none on a CPU, and up to 8 for a GPU.
        device: "cpu", "cuda" or "mps". By default the best one here.

    Returns:
        The student's agreement with the teacher on held-out footage, and both speeds.

    Raises:
        SpacError: The footage shows too few animals, a setting cannot be used, or `out` holds something else.
    """
    out = Path(out)
    check_numbers(steps=steps, minutes=minutes, seed=seed, workers=workers)
    if not 1 <= frames <= MOST_FRAMES:
        raise SpacError(f"--frames must be from 1 to {MOST_FRAMES:,}, not {frames}.")
    ranks, inspections = Ranks(device), Inspections()
    ranks.on_first(lambda: require_free(out, checkpoints.SETTINGS_FILE))
    given = [without_faults(accepted_labels(read_dataset(source)), inspections) for source in listed(labels)]
    clips = choose_clips(learnable_media(listed(media), records_of(given), inspections), frames, seed)
    teacher = _load_teacher(model, ranks)
    labelled = _on_teachers_keypoints(given, teacher, seed, inspections)
    finder = whole_frames if whole_frame else detector
    settings = {
        "teacher": teacher.fingerprint,
        "data": _digest(clips, records_of(labelled), inspections),
        "detector": Path(finder).name if isinstance(finder, str | Path) else finder is whole_frames,
        **{"frames": frames, "steps": steps, "minutes": minutes, "seed": seed, "processes": ranks.count},
    }

    def enter() -> Distillation | None:
        stack.enter_context(locked(out))
        checkpoints.claim(out, settings)
        finished = checkpoints.finished_report(out)
        return None if finished is None else Distillation(out, **finished)

    with ExitStack() as stack:
        if report := ranks.on_first(enter):
            log.info("%s already holds this run, finished.", out)
            return report
        stack.enter_context(checkpoints.resumable(out))
        finder = finder if callable(finder) else Detector(finder, device=str(ranks.device))
        predictor = Predictor(teacher, finder, True, 0 if finder is whole_frames else MIN_POSE_SCORE, _MOST_ANIMALS)
        log.info("The teacher labels up to %d frames.", frames)
        taught = ranks.on_first(lambda: label_clips(clips, predictor, frames, out / checkpoints.ROUNDS_FOLDER))
        learned, held = _divided(taught)
        training = (*labelled, Dataset(teacher.skeleton, learned))
        split = Split(teacher.skeleton, training, (Dataset(teacher.skeleton, held),))
        if steps is None and minutes is None:
            steps = default_steps(split.animals(synthetic=False))
        look = replace(_AUGMENTATION, mirror=teacher.mirrorable)
        network = replace(_shaped_for(learned), classifier=teacher.config.classifier)
        recipe = replace(_RECIPE, model=network, augmentation=look, unlabelled_augmentation=look)
        plan = make_plan(split, recipe, NO_INIT, {}, steps, minutes, seed, inspections)
        trainer = Trainer(plan, ranks, out, ranks.default_workers() if workers is None else workers)
        log.info("Training the student on %d animals.", split.animals(synthetic=False))
        trainer.run()

        def finish() -> Distillation:
            report = finish_run(trainer, predictor, Path(model).name or str(model), taught, inspections)
            (out / checkpoints.CHECKPOINT_FILE).unlink(missing_ok=True)
            shutil.rmtree(out / checkpoints.ROUNDS_FOLDER)
            return report

        return ranks.on_first(finish)


def default_steps(animals: int) -> int:
    """For batches of 8. They grow with the square root of the data, as those of `train` do."""
    return max(300, 10 * round(4 * math.sqrt(animals)))


def _load_teacher(source: str | Path, ranks: Ranks) -> PoseModel:
    if not isinstance(found := load_model(source, ranks.device), PoseModel):
        raise SpacError(f"An ONNX file cannot teach. Give the model that {source} was exported from.")
    if found.teacher:
        log.info("%s is a student itself, so its teacher teaches again.", source)
    return found.teacher or found


def _on_teachers_keypoints(
    given: Sequence[Dataset], teacher: PoseModel, seed: int, inspections: Inspections
) -> tuple[Dataset, ...]:
    """The labels to learn from. The teacher must be able to answer in the student's place, so nothing is added."""
    if not given:
        return ()
    split, remedy = split_data(given, _RECIPE, seed, inspections), "Run `spac train` first, and give that as --model."
    if len(new := split.skeleton.names_outside(teacher.skeleton)) == len(split.skeleton):
        raise SpacError(f"The teacher has none of the labels' keypoints. {remedy}")
    if new:
        log.warning("The teacher lacks these keypoints, so the student will too: %s. %s", ", ".join(new), remedy)
    return split.training


def _digest(clips: Sequence[SourceClip], labelled: Sequence[Record], inspections: Inspections) -> str:
    """It changes if any footage or label that may be learned from does."""
    digest = hashlib.sha256(b"".join(map(file_digest, dict.fromkeys(clip.path for clip in clips))))
    for record, seen in zip(labelled, inspections.of(labelled), strict=True):
        digest.update((seen.digest or b"") + record.keypoints.xy.tobytes() + record.keypoints.boxes.tobytes())
    return digest.hexdigest()


def _divided(taught: dict[SourceClip, list[Record]]) -> tuple[tuple[Record, ...], tuple[Record, ...]]:
    """The animals to learn from, and those to hold out: one or three stretches of clips that follow each other."""
    if len(taught) < _FEWEST_CLIPS:
        raise SpacError(
            f"The teacher saw an animal in {len(taught)} different clips or photos, and a student needs "
            f"{_FEWEST_CLIPS} or more. Give more footage, or another --model or --detector, or try --whole-frame."
        )
    clips, stretches = sorted(taught, reverse=True), 1 if len(taught) < _MANY_CLIPS else 3
    sizes = np.array([len(taught[clip]) for clip in clips])
    middles = (sizes.cumsum() - sizes / 2) / sizes.sum()
    held = {clips[0], *compress(clips[:-1], middles * stretches % 1 < _HELD_SHARE)}
    learned, apart = ([one for clip in sorted(part) for one in taught[clip]] for part in (taught.keys() - held, held))
    return tuple(learned), tuple(apart)


def _shaped_for(animals: Sequence[Record]) -> ModelConfig:
    widths, heights = np.concatenate([one.keypoints.boxes[:, 2:] for one in animals]).T
    aspect = float(np.clip(np.exp(np.log(widths / heights).mean()), 1 / _WIDEST, _WIDEST))
    height = 16 * round(STUDENT.size / aspect**0.5 / 16)
    return replace(STUDENT, size=height, aspect=(STUDENT.size / height) ** 2)
