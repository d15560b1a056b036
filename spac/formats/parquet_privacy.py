"""What is taken out before publishing. Photo metadata and local paths can locate endangered animals."""

import re
from pathlib import PureWindowsPath

from spac.core.images import ImageSource, encode_image, read_header, read_image

_LOCAL_PATH = re.compile(r"[/\\]|[A-Za-z]:[/\\]|~[/\\]|\.\.[/\\]|file:")
_JPEG_MARKER = re.compile(rb"\xff([^\x00\xd0-\xd8\xff])")  # skips stuffed bytes, restarts and the file's start
_END, _SCAN = 0xD9, 0xDA
_APPLICATION, _ADOBE, _COMMENT = range(0xE0, 0xF0), 0xEE, 0xFE
_LOSSY = ("JPEG", "MPO", "HEIF", "AVIF", "WEBP")


def without_folders(name: str) -> str:
    """A path's last part if it tells where it lies on a machine, and any other text as it is."""
    return PureWindowsPath(name).name if _LOCAL_PATH.match(name) else name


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
