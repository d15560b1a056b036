"""Pictures worth a closer look, drawn lazily from all over the photos and videos, however many there are."""

import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import TypeVar

import numpy as np

from spac.core.arrays import Array
from spac.core.errors import SpacError
from spac.core.images import LoadedPicture, encode_image, read_thumbnail
from spac.core.seeds import stream
from spac.inference.media import MediaFile
from spac.inference.video import read_timed_frames, read_video_header, seek_frame
from spac.labelling.project import Json, PictureSource

log = logging.getLogger(__name__)

Item = TypeVar("Item")

_FRAMES = 1000  # the most places at which one video is looked at
_PATIENCE = 50  # a video that gives this many near-copies in a row has nothing more to show
_THUMBNAIL = (32, 32)
_CHANGE = 14  # of 255. Some part of a thumbnail must change this much: a small animal's move does, and noise does not


@dataclass(frozen=True)
class Candidate:
    """A photo, or a frame of a video."""

    image: PictureSource
    name: str
    extras: Json = field(compare=False)  # where it came from, as fields of a COCO image


def candidates(files: Sequence[MediaFile], taken: Iterable[PictureSource], seed: int) -> Iterator[Candidate]:
    """Photos and frames by turns, in random order, less those that look like an earlier one or one that is `taken`."""
    shuffled = [files[index] for index in stream(seed, 0, "candidates").permutation(len(files))]
    seen = [thumbnail for thumbnail in map(_thumbnail, taken) if thumbnail is not None]

    def new(offered: Iterable[Candidate], patience: float) -> Iterator[Candidate]:
        misses = 0
        for candidate in offered:
            thumbnail, misses = _thumbnail(candidate.image), misses + 1
            if thumbnail is not None and all(abs(thumbnail - other).max() >= _CHANGE for other in seen):
                seen.append(thumbnail)
                misses = 0
                yield candidate
            elif misses >= patience:
                return

    photos = (Candidate(file.path, file.name, {"source": file.name}) for file in shuffled if not file.is_video)
    videos = [new(_frames(file, seed), _PATIENCE) for file in shuffled if file.is_video]
    return _by_turns([new(photos, math.inf), _by_turns(videos)])


def _by_turns(streams: Sequence[Iterator[Item]]) -> Iterator[Item]:
    """The first of each stream, then the second of each, and so on."""
    while streams:
        running = []
        for items in streams:
            if (item := next(items, None)) is not None:
                running.append(items)
                yield item
        streams = running


def _frames(file: MediaFile, seed: int) -> Iterator[Candidate]:
    try:
        length = read_video_header(file.path).frames or sum(1 for _ in read_timed_frames(file.path, _FRAMES)) * _FRAMES
        step = -(-length // _FRAMES)
        for number in stream(seed, 0, "frames").permutation(range(0, length, step)).tolist():
            if frame := seek_frame(file.path, number, early=step - 1):
                name = f"{PurePosixPath(file.name).with_suffix('')}_{frame.number:06d}"
                place = {"video": file.name, "frame": frame.number, "time": round(frame.time, 4)}
                yield Candidate(LoadedPicture(encode_image(frame.image), name), name, place)
    except SpacError as error:
        log.warning("Passed over: %s", error)


def _thumbnail(image: PictureSource) -> Array | None:
    try:
        return read_thumbnail(image, _THUMBNAIL).astype(np.int16)
    except SpacError as error:
        log.warning("Passed over: %s", error)
        return None
