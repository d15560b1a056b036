"""`spac predict`: keypoints for photos, folders, videos or a label file."""

import math
from collections.abc import Collection, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from spac.core.errors import SpacError
from spac.core.outputs import locked
from spac.core.processes import process_rank
from spac.core.skeleton import Skeleton
from spac.core.sources import Sources, listed
from spac.formats import read_skeleton
from spac.formats.annotations import UNKNOWN_SPECIES
from spac.formats.sleap import require_sleap_io
from spac.inference.detector import DETECTOR, FAST_SIZES, MIN_SCORE, SIZES, Detector, whole_frames
from spac.inference.gait import choose_angles
from spac.inference.journal import open_journal
from spac.inference.media import read_inputs
from spac.inference.overlays import draw_overlays, place_overlays
from spac.inference.pictures import Sampling, predict_inputs, share_of, suggest_distilling
from spac.inference.predictor import BoxFinder, Predictor
from spac.inference.report import place_reports, write_reports
from spac.inference.results import Results, output_files
from spac.inference.sightings import MIN_POSE_SCORE
from spac.inference.status import Prediction
from spac.models import KeypointModel, load_model

FORMAT_SUFFIXES = {"coco": ".json", "csv": ".csv", "deeplabcut": ".csv", "sleap": ".slp", "openmonkey": ".json"}
MOST_ANIMALS = 1000


def predict(
    inputs: Sources,
    *,
    out: str | Path,
    model: str | Path | KeypointModel = "starter",
    format: str | None = None,
    keypoints: str | Path | None = None,
    overlays: str | Path | None = None,
    report: str | Path | None = None,
    angles: Sequence[str] = (),
    fast: bool = False,
    device: str | None = None,
    overwrite: bool = False,
    animals: int | None = None,
    species: str = UNKNOWN_SPECIES,
    whole_frame: bool = False,
    detector: str | Path | BoxFinder = DETECTOR,
    detector_size: int | None = None,
    detector_classes: Collection[str] = (),
    min_box_score: float = MIN_SCORE,
    min_pose_score: float = MIN_POSE_SCORE,
    raw: bool = False,
    every: int = 1,
    detect_every: int | None = None,
    max_frames: int | None = None,
    frame_rate: float | None = None,
    detect: bool = False,
    split: str | None = None,
    skeleton: str | Path | None = None,
) -> Prediction:
    """Write every animal's keypoints to `out`, in pixels of the upright picture, and each input's status beside it.

    The same call resumes an interrupted run, and later predicts only the inputs that are new or have changed.
    For that, a `model` or `detector` of your own needs a `fingerprint` attribute that changes with its answers.
    Under `accelerate launch`, the ranks share the inputs, and the last to end writes the output.

    Args:
        inputs: Photos, videos and folders of them; or one label file, dataset folder or Hub id, for its boxes.
        out: The file to write. Only this job's own, unchanged output is replaced.
        model: What `load_model` takes, or any `KeypointModel`.
        format: "coco", "csv", "deeplabcut", "sleap" or "openmonkey"; by default told from the suffix of `out`.
        keypoints: A skeleton's name or file. Only its keypoints are written, in its order. By default the model's
            are, and with a starter those that an animal's body does not have are left blank.
        overlays: A folder for copies of the photos and videos with the skeletons drawn on them.
        report: A folder for charts and tables of each track's path, speed, joint angles and footfalls.
        angles: The report's angles, each as "A,B,C" with the joint in the middle; by default the elbows and knees.
        fast: Skip the mirrored pass, give the detector one small look, and interpolate between ten frames a second.
        device: "cpu", "cuda" or "mps", for the networks that are loaded here; by default the best one.
        overwrite: Replace outputs that were edited, or hold other inputs. Overlays still replace only overlays.
        animals: The most animals in a picture, and the most tracks in a video.
        species: What to call the animals that are found.
        whole_frame: Take each picture as one animal, with no detector.
        detector: A transformers object detector's folder or Hub id, or a function from RGB pictures to (N, 4) boxes.
        detector_size: The shorter side in pixels at which the detector looks, once.
        detector_classes: The detector's classes to take; by default its animals.
        min_box_score: The detector's score, from 0 to 1, that a box needs.
        min_pose_score: The mean score that the better half of a box's keypoints need, once the detector's doubt
            is taken off. 0 keeps every box.
        raw: Give each frame's own answer, with no choosing over time, smoothing or bridging.
        every: Predict only the frames whose numbers this divides.
        detect_every: Run the detector on one predicted frame in this many; by default twice a second.
        max_frames: Stop each video after this many predicted frames.
        frame_rate: Frames a second, for the times of videos that state none or that play in slow motion.
        detect: Find a label file's animals anew, in place of its boxes.
        split: Take only this split of a label file.
        skeleton: Keypoint names, for a label file that cannot be read without them.

    Returns:
        The files that were written, and what became of each input. One that cannot be read stops no other.
        Both are empty in every rank but the last.
    """
    out, sources = Path(out), listed(inputs)
    format, sampling = _choose_format(out, format), Sampling(every, detect_every, max_frames, fast, raw)
    _check_numbers(animals, min_pose_score, frame_rate)
    if angles and report is None:
        raise SpacError("--angle chooses the angles of a report. Add --report DIR.")
    if out.resolve() in [Path(source).resolve() for source in sources]:
        raise SpacError(f"{out} is an input. Choose another --out.")
    work = read_inputs(sources, split, skeleton, keep_boxes=not (detect or whole_frame))

    def lock_folders() -> None:
        for folder in {Path(folder).resolve() for folder in (overlays, report) if folder is not None}:
            locks.enter_context(locked(folder))

    rank = process_rank()
    with open_journal(out, overwrite, rank) as journal, ExitStack() as locks:
        journal.claim(work, list(output_files(work, out, format)))
        drawn = {} if overlays is None else place_overlays(work, Path(overlays), journal)
        reported = {} if report is None else place_reports(work, Path(report), journal)
        if rank.of == 1:
            lock_folders()

        if isinstance(model, str | Path):
            model = load_model(model, device)
        if whole_frame or detector is whole_frames or all(one.keeps_boxes for one in work):
            detector, min_pose_score, sampling = whole_frames, 0, Sampling(every, 1, max_frames, fast, raw)
        elif isinstance(detector, str | Path):
            sizes = [detector_size] if detector_size is not None else FAST_SIZES if fast else SIZES
            detector = Detector(detector, sizes=sizes, min_score=min_box_score, classes=detector_classes, device=device)
        predictor = Predictor(model, detector, not fast, min_pose_score, animals)
        chosen = None if keypoints is None else _subset(keypoints, model.skeleton)
        results = Results(journal, predictor, chosen, species, raw, frame_rate)
        joints = choose_angles(results.skeleton, angles)

        journal.begin([model] if detector is whole_frames else [model, detector], (sampling, min_pose_score, animals))
        if rank.number == 0 and _is_slow(model):
            suggest_distilling([one for one in work if not journal.progress(one).finished], sampling)
        if rank.of > 1:
            predict_inputs(share_of(work, rank), predictor, sampling, journal)
            if not journal.is_last(rank):
                return Prediction(out, journal.status_file, [], [])
            lock_folders()  # the last rank ends as one process would, and so tries each unreadable input again
        try:
            predict_inputs(work, predictor, sampling, journal)
        except BaseException:
            with suppress(Exception):  # the first fault is the one to tell, and the journal has the rows
                if any(map(journal.holds, work)) and not journal.superseded():  # an earlier whole output stays
                    results.write(work, out, format)
            raise
        if not any(map(journal.holds, work)):
            raise SpacError("No input could be read, so nothing was written.")
        prediction = results.write(work, out, format)
        journal.tidy()
        if report is not None:
            write_reports(reported, Path(report), results, joints)
        draw_overlays(drawn, results, every)
    return prediction


def _is_slow(model: KeypointModel) -> bool:
    """Whether it is a large network of ours, on a CPU."""
    return str(getattr(model, "device", "")) == "cpu" and getattr(model, "teacher", True) is None


def _subset(source: str | Path, known: Skeleton) -> Skeleton:
    wanted = read_skeleton(source)
    if missing := wanted.names_outside(known):
        raise SpacError(f"The model has no keypoint named {', '.join(missing)}. It has: {', '.join(known.names)}.")
    return wanted


def _choose_format(out: Path, format: str | None) -> str:
    if out.is_dir():
        raise SpacError(f"{out} is a folder. --out names a file, such as {out / 'keypoints.json'}.")
    if format is None:
        format = next((name for name, suffix in FORMAT_SUFFIXES.items() if suffix == out.suffix.lower()), None)
        if format is None:
            raise SpacError(f"End --out in .json, .csv or .slp, or name a --format: {out.name} tells none.")
    if format not in FORMAT_SUFFIXES:
        raise SpacError(f"There is no format named {format!r}. Choose from: {', '.join(FORMAT_SUFFIXES)}.")
    if format == "sleap":
        require_sleap_io()
    return format


def _check_numbers(animals: int | None, min_pose_score: float, frame_rate: float | None) -> None:
    if animals is not None and not 1 <= animals <= MOST_ANIMALS:
        raise SpacError(f"--animals must be from 1 to {MOST_ANIMALS}, not {animals}.")
    if not 0 <= min_pose_score < 1:
        raise SpacError(f"--min-pose-score must lie between 0 and 1, not {min_pose_score}.")
    if frame_rate is not None and not 0 < frame_rate < math.inf:
        raise SpacError(f"--frame-rate must be above 0, not {frame_rate}.")
