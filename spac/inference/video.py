"""Videos in and out, a frame at a time, each with its true number and time."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from spac.core.arrays import Array
from spac.core.errors import SpacError
from spac.core.images import read_pages, read_stack_header

log = logging.getLogger(__name__)

VIDEO_SUFFIXES = frozenset({
    ".mp4", ".m4v", ".mov", ".3gp", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".mts", ".m2ts", ".wmv", ".asf", ".gif",
    ".h264", ".264", ".h265", ".265", ".hevc", ".flv",
})  # fmt: skip
STACK_SUFFIXES = frozenset({".tif", ".tiff"})
MAX_PIXELS = 8192 * 4320

_USUAL_RATE = Fraction(25)
_SLACK_SECONDS = 0.5
_TICK = Fraction(1, 90_000)
# FFmpeg's other formats include playlists, which open further files and addresses.
_CONTAINERS = "mov,avi,matroska,mpeg,mpegts,mpegvideo,asf,gif,h264,hevc,flv"
_UNINDEXED = ("gif", "h264", "hevc")  # these can only be read from their start
_LEAD_SECONDS = (0, 2, 16, 128)  # some formats land past the keyframe, and must be asked for an earlier time


@dataclass(frozen=True)
class VideoHeader:
    """What a video says of itself."""

    rate: Fraction  # frames a second, on average
    frames: int | None  # some files do not say
    timed: bool = True  # false for a TIFF stack that states no rate, whose times are then a guess


class VideoFrame(NamedTuple):
    """One picture of a video."""

    number: int  # from 0; frames that were dropped or damaged keep their numbers
    time: float  # seconds from the video's start
    image: Array  # (H, W, 3) uint8 RGB, as a player shows it: turned, mirrored, and with square pixels


_Undecoded = tuple[int, float, Callable[[], Array]]  # a frame whose pixels are made only if they are wanted


def is_video(path: Path) -> bool:
    """Whether a file is named as a video, or is a TIFF stack."""
    if path.suffix.lower() not in STACK_SUFFIXES:
        return path.suffix.lower() in VIDEO_SUFFIXES
    try:
        return read_stack_header(path)[0] > 1
    except SpacError:  # reading it as a photo will say why
        return False


def read_video_header(path: Path) -> VideoHeader:
    """Describe a video or TIFF stack without decoding it."""
    if path.suffix.lower() in STACK_SUFFIXES:
        pages, description = read_stack_header(path)
        rate = _imagej_rate(description)
        return VideoHeader(rate or _USUAL_RATE, pages, timed=rate is not None)
    with _opened(path) as stream:
        rate = _rate(stream)
        return VideoHeader(rate, stream.frames or round(_seconds(stream) * rate) or None)


def read_timed_frames(
    path: Path, every: int = 1, *, first: int = 0, on_damage: Callable[[str], None] = log.warning
) -> Iterator[VideoFrame]:
    """The frames of a video or TIFF stack. One that breaks off raises after its last good frame.

    Args:
        path: The file.
        every: Give only the frames whose numbers this divides.
        first: Pass over the frames before this number.
        on_damage: Is told, at the end, which frames could not be decoded.
    """
    frames = _pages(path) if path.suffix.lower() in STACK_SUFFIXES else _frames(path, on_damage)
    return (
        VideoFrame(number, time, pixels()) for number, time, pixels in frames if number >= first and number % every == 0
    )


def read_frames(path: Path, every: int = 1) -> Iterator[Array]:
    """The pictures of `read_timed_frames`."""
    return (frame.image for frame in read_timed_frames(path, every))


def seek_frame(path: Path, number: int, early: int = 0) -> VideoFrame | None:
    """The first of `seek_frames`, or None past the end."""
    return next(seek_frames(path, number, early), None)


def seek_frames(path: Path, number: int, early: int = 0, every: int = 1) -> Iterator[VideoFrame]:
    """One frame in `every`, from about this number on. It is quick however long the video is.

    A frame up to `early` before it will do, which often saves decoding past a keyframe. Numbers are worked out from
    times at the average rate, so they are true only where the rate is steady.
    """
    for lead in () if path.suffix.lower() in STACK_SUFFIXES else _LEAD_SECONDS:
        with _opened(path) as stream:
            rate = _rate(stream)
            if stream.start_time is None or stream.container.format.name in _UNINDEXED or number <= lead * rate:
                break
            stream.container.seek(stream.start_time + int((number / rate - lead) / stream.time_base), stream=stream)
            frames = ((round(time * rate), time, frame) for time, frame in _timed(stream, []))
            if (landed := next(frames, None)) and landed[0] <= number:
                for reached, time, frame in chain([landed], frames):
                    if reached >= number - early and reached % every == 0:
                        size = round(frame.width * (stream.sample_aspect_ratio or 1)), frame.height
                        yield VideoFrame(reached, time, _as_shown(frame, size))
                return
    yield from read_timed_frames(path, every, first=number)


class VideoWriter:
    """Writes RGB frames, each at its own time, as an H.264 MP4 that browsers play."""

    def __init__(self, path: Path, rate: Fraction) -> None:
        """`rate`, in frames a second, says how long the last frame shows."""
        import av

        self._file = av.open(f"file:{path}", "w", format="mp4", container_options={"movflags": "+faststart"})
        options = {"preset": "veryfast", "bf": "0"}
        self._stream = self._file.add_stream("libx264", rate.limit_denominator(1001), options=options)
        self._stream.codec_context.pix_fmt = "yuv420p"
        self._stream.time_base = self._stream.codec_context.time_base = _TICK
        self._step, self._last = round(1 / (rate * _TICK)), -1

    def write(self, image: Array, time: float) -> None:
        """Add an (H, W, 3) picture that shows from `time` seconds on."""
        import av

        height, width = image.shape[:2]
        even = np.pad(image, ((0, height % 2), (0, width % 2), (0, 0)), mode="edge")  # H.264 needs even sides
        if not self._stream.codec_context.is_open:
            self._stream.codec_context.height, self._stream.codec_context.width = even.shape[:2]
        frame = av.VideoFrame.from_ndarray(even, format="rgb24")
        self._last = max(round(time / _TICK), self._last + 1)
        frame.pts, frame.time_base = self._last, _TICK
        self._encode(frame)

    def close(self) -> None:
        with self._file:
            self._encode(None)

    def _encode(self, frame: Any) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = self._step
            self._file.mux(packet)


def _pages(path: Path) -> Iterator[_Undecoded]:
    rate = read_video_header(path).rate
    return ((number, float(number / rate), pixels) for number, pixels in enumerate(read_pages(path)))


def _imagej_rate(description: str) -> Fraction | None:
    stated = dict(re.findall(r"^(finterval|tunit)=(\S+)$", description, re.MULTILINE))
    unit = {"sec": 1, "s": 1, "ms": 1e-3, "msec": 1e-3, "min": 60}.get(stated.get("tunit", "sec"), 0)
    try:
        return Fraction(1 / abs(float(stated["finterval"]) * unit)).limit_denominator(100_000) or None
    except (KeyError, ValueError, ArithmeticError):
        return None


def _frames(path: Path, on_damage: Callable[[str], None]) -> Iterator[_Undecoded]:
    with _opened(path) as stream:
        rate, failed = float(_rate(stream)), list[float]()
        has_slots = stream.container.format.name == "avi"  # one for each frame, dropped or not
        number, before, step, size = -1, 0.0, 0.0, None
        for (time, frame), following in pairwise(chain(_timed(stream, failed), [None])):  # type: ignore[misc]
            # A lone gap stands for dropped frames. One that lasts is a change of rate.
            unit = 1 / rate if has_slots or failed else max(step, following[0] - time if following else 0.0)
            slots = round((time - before) / unit) if unit else 0
            if number >= 0:
                number, step = number + max(slots, 1), (time - before) / max(slots, 1)
            else:
                number = slots
            size = size or (round(frame.width * (stream.sample_aspect_ratio or 1)), frame.height)
            if not 0 < size[0] * size[1] <= MAX_PIXELS:
                raise SpacError(f"The video {path} is larger than 8K. Scale it down.")
            before = time
            yield number, time, partial(_as_shown, frame, size)
        if number < 0:
            raise SpacError(f"The video {path} holds no frame.")
        if failed:
            named = ", ".join(str(round(time * rate)) for time in failed[:10])
            on_damage(f"Damaged frames of {path}, left out: {len(failed)} (number {named}).")
        reached = max([before, *failed]) + max(step, 1 / rate)
        stated = stream.frames / rate if has_slots else _seconds(stream)
        if reached + float(frame.duration * stream.time_base) < stated - _SLACK_SECONDS:
            raise SpacError(f"The video {path} breaks off after {reached:.1f} of its {stated:.1f} seconds.")


def _timed(stream: Any, failed: list[float]) -> Iterator[tuple[float, Any]]:
    """Decoded frames at rising times. The times of packets that cannot be decoded are added to `failed`."""
    import av

    # An AVI stamps packets in their stored order, which is not the order in which they are shown.
    stamps: list[int | None] | None = [] if stream.container.format.name == "avi" else None
    start, usual = -float((stream.start_time or 0) * stream.time_base), float(1 / _rate(stream))
    time, due = -np.inf, 0.0
    for packet in stream.container.demux(stream):
        try:
            frames = packet.decode()
        except av.FFmpegError:
            failed.append(due if packet.pts is None else start + float(packet.pts * stream.time_base))
            due += usual
            continue
        if stamps is not None and packet.size:
            stamps.append(packet.dts)
        for frame in frames:
            stamp = stamps.pop(0) if stamps else frame.pts
            stated = due if stamp is None else start + float(stamp * stream.time_base)
            if stated <= time:  # the clock starts again where two recordings were joined
                start, stated = start + due - stated, due
            time, due = stated, stated + (float(frame.duration * stream.time_base) or usual)
            yield time, frame


def _as_shown(frame: Any, size: tuple[int, int]) -> Array:
    image = frame.to_ndarray(width=size[0], height=size[1], format="rgb24")
    if matrix := frame.side_data.get("DISPLAYMATRIX"):
        (across, b), (c, down) = np.frombuffer(matrix, np.int32).reshape(3, 3)[:2, :2].tolist()
        if abs(b) > abs(across):
            image, across, down = image.swapaxes(0, 1), c, b
        image = image[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1]
    return np.ascontiguousarray(image)


def _rate(stream: Any) -> Fraction:
    stated = stream.average_rate if stream.start_time is not None else None  # a raw stream's is FFmpeg's default
    rate = stated or stream.guessed_rate or _USUAL_RATE
    return Fraction(rate.numerator, rate.denominator)  # newer PyAV has a type of its own


def _seconds(stream: Any) -> float:
    """The stated length, or 0. The file's own length will not do where sound may run on."""
    if stream.duration:
        return float(stream.duration * stream.time_base)
    return (stream.container.duration or 0) / 1e6 if len(stream.container.streams) == 1 else 0.0


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import av
    from av import FFmpegError  # by name, since a half-read video may be closed after its module is gone

    try:
        with path.open("rb") as file, av.open(file, "r", container_options={"format_whitelist": _CONTAINERS}) as video:
            if not video.streams.video or video.streams.video[0].codec_context is None:
                raise SpacError(f"{path} holds no video that can be decoded.")
            stream = video.streams.video[0]
            if stream.codec_context.width * stream.codec_context.height > MAX_PIXELS:
                raise SpacError(f"The video {path} is larger than 8K. Scale it down.")
            yield stream
    except FileNotFoundError as error:
        raise SpacError(f"The video {path} is missing.") from error
    except (FFmpegError, OSError) as error:
        raise SpacError(
            f"Cannot read the video {path}: it is damaged, or is not a video ({error.strerror})."
        ) from error
