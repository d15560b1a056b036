"""Short clips from all over a user's footage, and the teacher's steadied keypoints in them."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from spac.core.arrays import Array
from spac.core.cropping import box_to_crop, cut_crop, move_points
from spac.core.dataset import Record
from spac.core.errors import SpacError
from spac.core.images import LoadedPicture, encode_image, read_image
from spac.core.keypoints import UNLABELLED, Keypoints
from spac.core.seeds import stream
from spac.core.skeleton import Skeleton
from spac.inference.media import MediaFile
from spac.inference.predictor import Predictor
from spac.inference.sightings import Scene, Sighting, as_keypoints
from spac.inference.spot_checks import make_tracker
from spac.inference.stillness import glance, have_changed
from spac.inference.tracks import believable_tracks, numbered, steadied
from spac.inference.video import VideoFrame, read_timed_frames, read_video_header, seek_frames
from spac.training import checkpoints

log = logging.getLogger(__name__)

_CLIP_FRAMES = 16  # enough for time to mend a leap to the other leg
_LOWEST_RATE = 10  # frames a second. Fewer would vary more, but could not be steadied
_CUTOUT, _CUTOUT_PADDING = (320, 320), 1.5
_LOWEST_SCORE = 0.2  # of a point worth learning
_LOWEST_POSE_SCORE = 0.45


@dataclass(frozen=True, order=True)
class SourceClip:
    """A photo, or a run of frames."""

    name: str
    first: int
    every: int  # 0 for a photo
    path: Path

    def frames(self) -> Iterator[VideoFrame]:
        if not self.every:
            yield VideoFrame(0, 0.0, read_image(self.path))
            return
        frames = islice(seek_frames(self.path, self.first, every=self.every), _CLIP_FRAMES)
        # Where the rate varies, seeking can give two frames one number.
        yield from (frame._replace(number=self.first + n * self.every) for n, frame in enumerate(frames))


def choose_clips(files: Sequence[MediaFile], frames: int, seed: int) -> list[SourceClip]:
    """In random order, as many as `frames`, since most may show no animal."""
    lengths, rates = np.array([_length_and_rate(file) for file in files], int).T
    every = np.clip(lengths.sum() // frames, 1, np.maximum(rates // _LOWEST_RATE, 1))
    counts = -(-lengths // (every * _CLIP_FRAMES))
    starts, total = counts.cumsum() - counts, counts.sum()
    drawn = stream(seed, 0, "clips").choice(total, min(total, frames), replace=False)
    return [
        SourceClip(file.name, int((n - starts[f]) * every[f] * _CLIP_FRAMES), int(every[f]) * file.is_video, file.path)
        for n, f in zip(drawn, starts.searchsorted(drawn, side="right") - 1, strict=True)
        for file in [files[f]]
    ]


def label_clips(
    clips: Sequence[SourceClip], teacher: Predictor, frames: int, folder: Path
) -> dict[SourceClip, list[Record]]:
    """Each animal, cut out, until there are enough `frames` with one. A run with the same `folder` resumes.

    A clip is passed over if it begins with no animal, or looks like the beginning of an earlier one.
    """
    found: dict[SourceClip, list[Record]] = {}
    seen, done = list[Array](), 0
    with tqdm(total=frames, desc="Labelling", unit="frame", leave=False, disable=None) as bar:
        for number, clip in enumerate(clips):
            if (saved := checkpoints.read_checkpoint(folder / f"clip-{number}")) is None:
                saved = _label(clip, teacher, seen)
                checkpoints.write_checkpoint(folder / f"clip-{number}", saved)
            seen += [one.numpy() for one in saved["glances"]]
            if animals := [_record(clip, teacher.model.skeleton, **one) for one in saved["animals"]]:
                found[clip], done = animals, done + len({one.frame for one in animals})
            bar.update(min(max(done, number), frames) - bar.n)
            if done >= frames:
                break
    return found


def _length_and_rate(file: MediaFile) -> tuple[int, int]:
    if not file.is_video:
        return 1, 0
    try:
        header = read_video_header(file.path)
        length = header.frames or sum(_CLIP_FRAMES for _ in read_timed_frames(file.path, _CLIP_FRAMES))
        return length, round(header.rate)
    except SpacError:  # reading its frames will say why
        return 1, 0


def _label(clip: SourceClip, teacher: Predictor, seen: Sequence[Array]) -> dict[str, list[Any]]:
    """Plain values and tensors, as a checkpoint takes."""
    try:
        remaining = clip.frames()
        frames = list(islice(remaining, 1))
        if not frames or not all(have_changed(look, other) for look in [glance(frames[0].image)] for other in seen):
            return {"glances": [], "animals": []}
        scenes = _scenes(teacher, frames, remaining) if clip.every else _photo_scenes(teacher, frames[0].image)
    except SpacError as error:
        log.warning("Passed over: %s", error)
        return {"glances": [], "animals": []}
    animals = [
        _cutout(frame, one, teacher.model.skeleton)
        for frame, scene in zip(frames, scenes, strict=False)
        for one in scene.sightings
        if one.pose_score >= _LOWEST_POSE_SCORE
    ]
    return {"glances": [torch.from_numpy(glance(frames[0].image))], "animals": animals}


def _photo_scenes(teacher: Predictor, image: Array) -> list[Scene]:
    return [Scene((image.shape[1], image.shape[0]), teacher.find([image])[0])]


def _scenes(teacher: Predictor, frames: list[VideoFrame], remaining: Iterator[VideoFrame]) -> list[Scene]:
    """What `predict` would say of the clip. `frames` holds the first, and gains the others if that shows an animal."""
    tracker = make_tracker(teacher)
    [(scenes, _)] = tracker.follow(frames)
    if not scenes[0].sightings:
        return []
    frames += remaining
    scenes += [scene for run, _ in tracker.follow(frames[1:]) for scene in run]
    animals = numbered(scenes, believable_tracks(scenes, teacher.min_pose_score), teacher.animals)
    return list(steadied(animals, teacher.model.skeleton.mirror_order))


def _cutout(frame: VideoFrame, sighting: Sighting, skeleton: Skeleton) -> dict[str, Any]:
    found, to_cutout = as_keypoints([sighting], skeleton), box_to_crop(sighting.box, _CUTOUT, _CUTOUT_PADDING)
    jpeg, sure = encode_image(cut_crop(frame.image, to_cutout, _CUTOUT)), sighting.scores >= _LOWEST_SCORE
    return {
        "frame": frame.number,
        "jpeg": torch.frombuffer(bytearray(jpeg), dtype=torch.uint8),
        "xy": np.where(sure[:, None], move_points(to_cutout, found.xy), math.nan).tolist(),
        "visibility": np.where(sure, found.visibility, UNLABELLED).tolist(),
        "boxes": [[*move_points(to_cutout, sighting.box[:2]).tolist(), *(sighting.box[2:] * to_cutout[0, 0]).tolist()]],
        **{name: values.tolist() for name, values in found.estimates.items()},
    }


def _record(clip: SourceClip, skeleton: Skeleton, frame: int, jpeg: torch.Tensor, **values: list[Any]) -> Record:
    name = f"{clip.name}/{frame:06d}" if clip.every else clip.name
    found = Keypoints(skeleton, **{field: np.array(value) for field, value in values.items()})
    return Record(name, name, LoadedPicture(jpeg.numpy().tobytes(), name), found, ("animal",), (0,), frame=frame)
