"""The Predict tab's work: `spac predict` on a visitor's photos or short video, within the page's limits."""

import math
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from spac.core.dataset import Record
from spac.core.errors import SpacError
from spac.core.images import IMAGE_SUFFIXES
from spac.formats import write_predictions
from spac.formats.readers import read_quietly
from spac.inference import prediction
from spac.inference.detector import whole_frames
from spac.inference.video import VIDEO_SUFFIXES, read_frames, read_video_header
from spac.ui import limits
from spac.ui.models import Models
from spac.ui.uploads import require_small
from spac.ui.widgets import plural

_MOST_SKIPPED = 40  # frames decoded for each one predicted, whatever rate the file claims
_WHOLE_FRAME_SCORE = 0.65  # the pose's score at which a whole frame counts as an animal
_FILES = {"coco": "keypoints.json", "csv": "keypoints.csv", "deeplabcut": "keypoints-deeplabcut.csv"}


@dataclass(frozen=True)
class Findings:
    photos: list[tuple[Path, Record]]  # none for a video
    overlay: Path  # a JPEG, an MP4, or a zip of JPEGs
    numbers: dict[str, Path]  # by format; none without animals
    summary: str
    remarks: list[str]
    problems: list[str]  # with files that were left out or cut short


def find_keypoints(files: Sequence[Path], models: Models, name: str, whole_frame: bool, out: Path) -> Findings:
    """Predict with the model `name`, into the empty folder `out`. Bad photos are named and left out."""
    is_video = any(file.suffix.lower() in VIDEO_SUFFIXES for file in files)
    if is_video and len(files) > 1:
        raise SpacError("Choose several photos, or one video on its own.")
    options, remarks = _video_options(files[0]) if is_video else ({}, [])
    usable, problems = (files, []) if is_video else _usable_photos(files)
    inputs = _gathered(usable, out / "inputs")
    if whole_frame:  # as a detector like any other, or else `predict` would believe in every frame
        options |= {"detector": partial(whole_frames), "min_pose_score": _WHOLE_FRAME_SCORE}
    else:
        options |= {"detector": models.detector()}
    model = models.keypoint_model(name)
    numbers = {format: out / file for format, file in _FILES.items()}
    try:
        result = prediction.predict(
            inputs, out=numbers["coco"], model=model, animals=limits.ANIMALS, overlays=out / "drawn", **options
        )
    except SpacError as error:
        raise SpacError(f"Cannot read {', '.join(file.name for file in inputs)}: damaged or cut short.") from error
    found = read_quietly(numbers["coco"])
    counts = [len(record.keypoints) for record in found.records]
    problems += [
        status.problem.replace(f"{out / 'inputs'}{os.sep}", "") for status in result.statuses if status.problem
    ]
    if max(counts) >= limits.ANIMALS:
        remarks.append(f"This page keeps at most {limits.ANIMALS} animals in a picture.")
    if not any(counts) and not whole_frame:
        remarks.append("If there is one, tick “One animal fills the frame”.")
    for format in list(numbers)[1:] if any(counts) else ():
        write_predictions(found.records, found.skeleton, format, numbers[format])
    photos = [] if is_video else [(out / "inputs" / Path(record.name).name, record) for record in found.records]
    return Findings(
        photos, _overlay(out / "drawn"), numbers if any(counts) else {}, _summary(counts, is_video), remarks, problems
    )


def _usable_photos(files: Sequence[Path]) -> tuple[Sequence[Path], list[str]]:
    usable, problems = [], []
    for file in files:
        try:
            if file.suffix.lower() not in IMAGE_SUFFIXES:
                raise SpacError(f"{file.name} is not a photo or a video.")
            require_small(file)
            usable.append(file)
        except SpacError as error:
            problems.append(str(error))
    if not usable:
        raise SpacError(" ".join(problems))
    return usable, problems


def _gathered(files: Sequence[Path], folder: Path) -> list[Path]:
    """Copies in one folder, each under a name of its own: phones call every photo image.jpg."""
    folder.mkdir()
    copies = []
    for number, file in enumerate(files, 1):
        copy = folder / file.name
        copies.append(shutil.copyfile(file, copy.with_stem(f"{copy.stem}-{number}") if copy.exists() else copy))
    return copies


def _video_options(path: Path) -> tuple[dict[str, Any], list[str]]:
    header = read_video_header(path)
    if math.prod(next(read_frames(path)).shape[:2]) > limits.VIDEO_PIXELS:
        raise SpacError("This video is larger than 4K. Scale it down.")
    every = min(max(1, round(header.rate / limits.VIDEO_RATE)), _MOST_SKIPPED)
    remarks = [f"One frame in {every} was predicted."] if every > 1 else []
    if header.frames is None or header.frames > every * limits.VIDEO_FRAMES:
        seconds = float(every * limits.VIDEO_FRAMES / header.rate)
        remarks.append(f"This page stops after {seconds:.0f} s, and the command “spac predict” takes whole videos.")
    return {"every": every, "max_frames": limits.VIDEO_FRAMES}, remarks


def _overlay(folder: Path) -> Path:
    drawn = [path for path in folder.iterdir() if path.suffix in (".jpg", ".mp4")]
    if len(drawn) == 1:
        return drawn[0]
    archive = folder.with_name("skeletons.zip")
    with ZipFile(archive, "w") as pictures:
        for path in drawn:
            pictures.write(path, path.name)
    return archive


def _summary(counts: Sequence[int], is_video: bool) -> str:
    """From the number of animals in each photo or frame."""
    if not any(counts):
        return "No animal was found."
    animals = plural(max(counts) if is_video else sum(counts), "animal")
    if len(counts) == 1:
        return f"Found {animals}."
    up_to = "up to " * (is_video and max(counts) > 1)
    return f"Found {up_to}{animals} in {sum(map(bool, counts))} of {len(counts)} {'frames' if is_video else 'photos'}."
