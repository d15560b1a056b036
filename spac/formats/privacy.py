"""What is taken out before publishing. Photo metadata and local paths can locate endangered animals."""

import os
import re
import shlex
from contextlib import suppress
from pathlib import PureWindowsPath
from typing import Any

from spac.core.images import ImageSource, encode_image, read_header, read_image

_LOCAL_PATH = re.compile(r"[/\\]|[A-Za-z]:[/\\]|~[/\\]|\.\.[/\\]|file:")
_FOLDERS_IN_TEXT = re.compile(rf"(?<=[\s=])(?:{_LOCAL_PATH.pattern})\S*[/\\]")
_JPEG_MARKER = re.compile(rb"\xff([^\x00\xd0-\xd8\xff])")  # skips stuffed bytes, restarts and the file's start
_END, _SCAN = 0xD9, 0xDA
_APPLICATION, _ADOBE, _COMMENT = range(0xE0, 0xF0), 0xEE, 0xFE
_LOSSY = ("JPEG", "MPO", "HEIF", "AVIF", "WEBP")


def without_folders(name: str) -> str:
    """A path's last part if it tells where it lies on a machine, and any other text as it is."""
    return PureWindowsPath(name).name if _LOCAL_PATH.match(name) else name


def without_local_paths(value: Any) -> Any:
    """JSON values with every path cut to its last part, in `spac` commands too. Hub ids are kept."""
    if isinstance(value, dict):
        return {without_local_paths(key): without_local_paths(item) for key, item in value.items()}
    if isinstance(value, list):
        return [without_local_paths(item) for item in value]
    if not isinstance(value, str):
        return value
    if value.startswith("spac "):
        with suppress(ValueError):  # an unclosed quote: this is prose
            return shlex.join(map(without_local_paths, shlex.split(value)))
    # os.path.exists, unlike Path.exists, is false for text that is too long to be a path.
    if os.path.exists(value):  # noqa: PTH110
        return PureWindowsPath(value).name or value
    return _FOLDERS_IN_TEXT.sub("", without_folders(value))


def without_metadata(source: ImageSource) -> tuple[bytes, tuple[int, int]]:
    """An upright picture that holds only pixels, and its width and height. Plain JPEGs are not compressed again."""
    header = read_header(source)
    if header.encoding in ("JPEG", "MPO") and header.mode in ("RGB", "L") and header.orientation == 1:
        return _jpeg_pixels_only(source.read_bytes()), header.size
    return encode_image(read_image(source), "JPEG" if header.encoding in _LOSSY else "PNG"), header.size


def _jpeg_pixels_only(jpeg: bytes) -> bytes:
    """Drop comments, application segments and what follows the picture, where phones put thumbnails and video."""
    kept, marker = [b"\xff\xd8"], _JPEG_MARKER.search(jpeg)
    while marker and (kind := marker[1][0]) != _END:
        end = marker.end() + int.from_bytes(jpeg[marker.end() : marker.end() + 2])
        following = _JPEG_MARKER.search(jpeg, end)
        if kind == _SCAN:
            end = following.start() if following else len(jpeg)
        # Adobe's segment says how the colours are coded.
        if kind == _ADOBE or (kind not in _APPLICATION and kind != _COMMENT):
            kept.append(jpeg[marker.start() : end])
        marker = following
    return b"".join([*kept, b"\xff\xd9"])
