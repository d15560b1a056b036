"""Videos in and out, a frame at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from spac.core.arrays import Array
from spac.core.errors import SpacError

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".3gp", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".mts", ".m2ts", ".wmv", ".asf", ".gif"}
)
MAX_PIXELS = 8192 * 4320
_SLACK_SECONDS = 0.5
# FFmpeg's other formats include playlists, which open further files and addresses.
_CONTAINERS = "mov,avi,matroska,mpeg,mpegts,mpegvideo,asf,gif"


@dataclass(frozen=True)
class VideoHeader:
    """What a video says of itself."""

    rate: Fraction  # frames a second
    frames: int | None  # some files do not say


def read_video_header(path: Path) -> VideoHeader:
    with _opened(path) as stream:
        rate = stream.average_rate or stream.guessed_rate or Fraction(25)
        return VideoHeader(rate, stream.frames or round(_seconds(stream) * rate) or None)


def read_frames(path: Path, every: int = 1) -> Iterator[Array]:
    """Frames 0, `every`, 2 x `every` and so on, as RGB, turned as a player shows them."""
    with _opened(path) as stream:
        frame = None
        for number, frame in enumerate(stream.container.decode(stream)):
            if number % every == 0:
                yield np.ascontiguousarray(np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90)))
        if frame is None:
            raise SpacError(f"The video {path} holds no frame.")
        reached = ((frame.pts or 0) + frame.duration - (stream.start_time or 0)) * stream.time_base
        if frame.pts is not None and reached < (stated := _seconds(stream)) - _SLACK_SECONDS:
            raise SpacError(f"The video {path} breaks off after {float(reached):.1f} of its {stated:.1f} seconds.")


class VideoWriter:
    """Writes RGB frames as an H.264 MP4 that browsers play."""

    def __init__(self, path: Path, rate: Fraction) -> None:
        import av

        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = av.open(f"file:{path}", "w", format="mp4", container_options={"movflags": "+faststart"})
        self._stream = self._file.add_stream("libx264", rate.limit_denominator(1001), options={"preset": "veryfast"})
        self._stream.pix_fmt = "yuv420p"

    def write(self, image: Array) -> None:
        import av

        height, width = image.shape[:2]
        even = np.pad(image, ((0, height % 2), (0, width % 2), (0, 0)), mode="edge")  # H.264 needs even sides
        if not self._stream.codec_context.is_open:
            self._stream.height, self._stream.width = even.shape[:2]
        self._file.mux(self._stream.encode(av.VideoFrame.from_ndarray(even, format="rgb24")))

    def close(self) -> None:
        self._file.mux(self._stream.encode(None))
        self._file.close()


def _seconds(stream: Any) -> float:
    """The stated length, or 0. The file's own length will not do where sound may run on."""
    if stream.duration:
        return float(stream.duration * stream.time_base)
    return (stream.container.duration or 0) / 1e6 if len(stream.container.streams) == 1 else 0.0


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import av

    try:
        with path.open("rb") as file, av.open(file, "r", container_options={"format_whitelist": _CONTAINERS}) as video:
            if not video.streams.video or video.streams.video[0].codec_context is None:
                raise SpacError(f"{path} holds no video that can be decoded.")
            stream = video.streams.video[0]
            if stream.width * stream.height > MAX_PIXELS:
                raise SpacError(f"The video {path} is larger than 8K. Scale it down.")
            yield stream
    except FileNotFoundError as error:
        raise SpacError(f"The video {path} is missing.") from error
    except (av.FFmpegError, OSError) as error:
        raise SpacError(
            f"Cannot read the video {path}: it is damaged, or is not a video ({error.strerror})."
        ) from error
