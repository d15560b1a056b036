"""What is taken out before anything is shared. Photo metadata and local paths can locate endangered animals."""

import os
import re
import shlex
import zlib
from contextlib import suppress
from pathlib import PureWindowsPath
from typing import Any

from spac.core.images import (
    JPEG_ENCODINGS,
    RENDER_MARK,
    ImageHeader,
    ImageSource,
    encode_image,
    read_header,
    read_image,
)

_LOCAL_PATH = re.compile(r"[/\\]|[A-Za-z]:[/\\]|~[/\\]|\.\.[/\\]|file:")
_FOLDERS_IN_TEXT = re.compile(rf"(?<=[\s=])(?:{_LOCAL_PATH.pattern})\S*[/\\]")
_JPEG_MARKER = re.compile(rb"\xff([^\x00\xd0-\xd8\xff])")  # skips stuffed bytes, restarts and the file's start
_END, _SCAN, _COMMENT, _APPLICATION = 0xD9, 0xDA, 0xFE, range(0xE0, 0xF0)
# These say how the colours are coded. Each begins with its length, which leaves no room for a thumbnail.
_JPEG_COLOURS = (b"\xff\xe0\x00\x10JFIF\0", b"\xff\xee\x00\x0eAdobe")
_PNG_PIXELS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND", b"gAMA", b"cHRM", b"sRGB", b"cICP", b"sBIT")
_WEBP_PIXELS = (b"VP8X", b"VP8 ", b"VP8L", b"ALPH", b"ANIM", b"ANMF")
_WEBP_PROFILE_FLAG, _WEBP_METADATA_FLAGS = 0x20, 0x0C
_LOSSY = (*JPEG_ENCODINGS, "HEIF", "AVIF")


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


def without_metadata(source: ImageSource, *, synthetic: bool = False) -> tuple[bytes, tuple[int, int]]:
    """A copy of a picture that holds only its pixels and their colour profile. Every photo is copied through here.

    Args:
        source: the picture. If it `is_plain`, its pixels are not compressed again. Any other becomes upright RGB:
            a JPEG if it was a JPEG, HEIC or AVIF, and else a PNG.
        synthetic: mark the copy as a render. A picture that has the mark keeps it.

    Returns:
        The file's bytes, whose suffix `suffix_of` gives, and its width and height in pixels.
    """
    header = read_header(source)
    mark = RENDER_MARK.encode() if synthetic or header.synthetic else b""
    if is_plain(header) and not (mark and header.encoding == "WEBP"):
        content = source.read_bytes()
    else:
        content = encode_image(read_image(source), "JPEG" if header.encoding in _LOSSY else "PNG", header.profile)
    strip = {".jpg": _bare_jpeg, ".png": _bare_png, ".webp": _bare_webp}[suffix_of(content)]
    return strip(content, header.profile is not None, mark), header.size


def is_plain(header: ImageHeader) -> bool:
    """Whether every tool reads the picture alike, and its metadata can be cut out from around its pixels."""
    return (
        header.orientation == 1 and header.mode in ("RGB", "L") and header.encoding in (*JPEG_ENCODINGS, "PNG", "WEBP")
    )


def suffix_of(content: bytes) -> str:
    """The suffix for what `without_metadata` gave."""
    return {b"\x89PNG": ".png", b"RIFF": ".webp"}.get(content[:4], ".jpg")


def _bare_jpeg(jpeg: bytes, profile: bool, comment: bytes) -> bytes:
    """Drop comments, application segments and what follows the picture, where phones put thumbnails and video."""
    leading, kept, marker = [b"\xff\xd8"], [], _JPEG_MARKER.search(jpeg)
    while marker and (kind := marker[1][0]) != _END:
        end = marker.end() + int.from_bytes(jpeg[marker.end() : marker.end() + 2])
        following = _JPEG_MARKER.search(jpeg, end)
        if kind == _SCAN:
            end = following.start() if following else len(jpeg)
        segment = jpeg[marker.start() : end]
        if segment.startswith(_JPEG_COLOURS) or (profile and kind == 0xE2 and segment.startswith(b"ICC_PROFILE", 4)):
            leading.append(segment)
        elif kind not in _APPLICATION and kind != _COMMENT:
            kept.append(segment)
        marker = following
    if comment:
        leading.append(b"\xff\xfe" + (len(comment) + 2).to_bytes(2) + comment)
    return b"".join([*leading, *kept, marker[0] if marker else b""])  # an added end would hide that it was cut short


def _bare_png(png: bytes, profile: bool, comment: bytes) -> bytes:
    kept, start, kind = [png[:8]], 8, b""
    while start < len(png) and kind != b"IEND":
        kind, end = png[start + 4 : start + 8], start + 12 + int.from_bytes(png[start : start + 4])
        if kind in _PNG_PIXELS or (profile and kind == b"iCCP"):
            kept.append(png[start:end])
        start = end
    if comment:
        chunk = b"tEXtcomment\0" + comment
        kept.insert(2, (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4))
    return b"".join(kept)


def _bare_webp(webp: bytes, profile: bool, comment: bytes) -> bytes:
    """WebP has no place for a comment, so renders never come here."""
    kept, start = bytearray(), 12
    while start < min(len(webp), 8 + int.from_bytes(webp[4:8], "little")):
        kind, length = webp[start : start + 4], int.from_bytes(webp[start + 4 : start + 8], "little")
        end = start + 8 + length + length % 2
        if kind in _WEBP_PIXELS or (profile and kind == b"ICCP"):
            kept += webp[start:end]
        start = end
    if kept.startswith(b"VP8X"):
        kept[8] &= ~(_WEBP_METADATA_FLAGS | (0 if profile else _WEBP_PROFILE_FLAG))
    return b"RIFF" + (len(kept) + 4).to_bytes(4, "little") + b"WEBP" + kept
