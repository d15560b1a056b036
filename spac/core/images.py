"""Pictures in and out, as upright 8-bit RGB arrays."""

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Protocol

import numpy as np
from PIL import ExifTags, Image, ImageSequence, UnidentifiedImageError

from spac.core.arrays import Array
from spac.core.errors import SpacError
from spac.core.folders import find_files

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff", ".heic", ".heif", ".avif"}
)
MAX_PIXELS = 150_000_000
JPEG_QUALITY = 95
JPEG_ENCODINGS = ("JPEG", "MPO")
# The comment inside each exported render, so that it is known for one in any format and after any labelling tool.
RENDER_MARK = "Synthetic picture made by SPAC"

# Pillow's other decoders include some that run outside programs.
_DECODERS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "GIF", "PPM")
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class ImageSource(Protocol):
    """An encoded picture that is read on demand, such as a `Path`. Its `str` names it in messages."""

    def read_bytes(self) -> bytes: ...


@dataclass(frozen=True)
class LoadedPicture:
    """An encoded picture in memory."""

    content: bytes
    name: str

    def read_bytes(self) -> bytes:
        return self.content

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class ImageHeader:
    """What a picture says of itself before its pixels are decoded."""

    size: tuple[int, int]  # width and height when upright
    orientation: int  # the EXIF code: 1 is stored upright, and 5 to 8 are stored on their side
    encoding: str  # Pillow's name for it, such as "JPEG"
    mode: str  # Pillow's name for its channels, such as "RGB"
    profile: bytes | None = None  # its ICC colour profile, if that is a sound one for RGB
    synthetic: bool = False  # it carries `RENDER_MARK`


def read_header(source: ImageSource) -> ImageHeader:
    """Describe a picture without decoding it."""
    with _opened(source) as picture:
        pending = _pending_turn(picture)
        width, height = picture.size
        profile = picture.info.get("icc_profile") or b""
        return ImageHeader(
            (height, width) if pending >= 5 else (width, height),
            _orientation(picture),
            picture.format or "",
            picture.mode,
            profile if (profile[16:20], profile[36:40]) == (b"RGB ", b"acsp") else None,
            picture.info.get("comment") in (RENDER_MARK, RENDER_MARK.encode()),
        )


def read_image(source: ImageSource | str) -> Array:
    """(H, W, 3) uint8 RGB, turned as its EXIF data says. Transparent parts are white."""
    return np.array(read_reduced(Path(source) if isinstance(source, str) else source, None))


def read_reduced(source: ImageSource, side: int | None) -> Image.Image:
    """The upright RGB picture. A large JPEG is decoded quickly at a half to an eighth, with no side under `side`."""
    with _opened(source) as picture:
        try:
            return _upright_rgb(picture, side)
        except OSError:
            if picture.format not in JPEG_ENCODINGS:
                raise
            # Some cameras leave off the end marker. No pixel is lost if bytes put before that marker change nothing.
            content = source.read_bytes().rstrip(b"\xff")
            ended, padded = (
                _upright_rgb(_open(io.BytesIO(content + padding + b"\xff\xd9")), side)
                for padding in (b"", bytes(range(100, 200)))
            )
            if ended != padded:
                raise
            return ended


def read_thumbnail(source: ImageSource, size: tuple[int, int]) -> Array:
    """`read_image`, stretched to a small width and height."""
    return np.array(read_reduced(source, 4 * max(size)).resize(size, Image.Resampling.BILINEAR, reducing_gap=4))


def read_stack_header(source: ImageSource) -> tuple[int, str]:
    """A TIFF's number of pages, and its description. Pages of another size, such as thumbnails, make it one photo."""
    with _opened(source) as picture:
        size, description = picture.size, str(picture.getexif().get(ExifTags.Base.ImageDescription, ""))
        pages = getattr(picture, "n_frames", 1)
        picture.seek(min(1, pages - 1))
        return pages if picture.size == size else 1, description


def read_pages(source: ImageSource) -> Iterator[Callable[[], Array]]:
    """For each page of a TIFF stack in turn, a function that reads it as `read_image` would."""

    def read() -> Array:
        try:
            return np.array(_upright_rgb(picture, None))
        except (OSError, ValueError) as error:
            raise SpacError(f"Cannot read page {picture.tell()} of {source}: {error}") from error

    with _opened(source) as picture:
        for _ in ImageSequence.Iterator(picture):
            yield read


def encode_image(image: Array, encoding: str = "JPEG", profile: bytes | None = None) -> bytes:
    """An array as "JPEG" or "PNG" bytes, with no metadata but an ICC `profile`. PNG also takes (H, W) uint8, uint16."""
    buffer = io.BytesIO()
    Image.fromarray(image).save(buffer, encoding, quality=JPEG_QUALITY, icc_profile=profile)
    return buffer.getvalue()


def encoding_of(path: Path) -> str:
    """Pillow's name for the format that a path's suffix asks for."""
    encoding = Image.registered_extensions().get(path.suffix.lower())
    if encoding not in _DECODERS:
        raise SpacError(f"Cannot write a picture named {path.name}. End the name in .jpg or .png.")
    return encoding


def save_image(image: Array, path: str | Path) -> None:
    """Write an array in the format that the path's suffix names, making its folder."""
    path = Path(path)
    content = encode_image(image, encoding_of(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def find_images(folder: str | Path) -> list[Path]:
    """The pictures among `find_files`."""
    if not Path(folder).is_dir():
        raise SpacError(f"There is no folder {folder}.")
    return [path for path in find_files(Path(folder)) if path.suffix.lower() in IMAGE_SUFFIXES]


@contextmanager
def _opened(source: ImageSource) -> Iterator[Image.Image]:
    try:
        with source.open("rb") if isinstance(source, Path) else io.BytesIO(source.read_bytes()) as stream:
            picture = _open(stream)
            if picture.width * picture.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield picture
    except SpacError:
        raise
    except Image.DecompressionBombError as error:
        raise SpacError(f"The picture {source} has over {MAX_PIXELS:,} pixels. Scale it down.") from error
    except FileNotFoundError as error:
        raise SpacError(f"The picture {source} is missing.") from error
    except UnidentifiedImageError as error:
        raise SpacError(f"Cannot read the picture {source}: it is damaged, or is not a picture.") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise SpacError(f"Cannot read the picture {source}: {error}") from error


def _open(stream: BinaryIO) -> Image.Image:
    decoders: tuple[str, ...] = _DECODERS
    if stream.read(8)[4:] == b"ftyp":
        import pillow_heif  # slow to load, and rarely needed

        pillow_heif.register_heif_opener()
        decoders = ("HEIF", "AVIF")
    with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
        return Image.open(stream, formats=decoders)


def _orientation(picture: Image.Image) -> int:
    # PNG's own getexif decodes every pixel.
    code = picture.info.get("original_orientation") or Image.Image.getexif(picture).get(ExifTags.Base.Orientation)
    return int(code) if code in _TURNS else 1


def _pending_turn(picture: Image.Image) -> int:
    """The orientation left for us to undo: the TIFF and HEIF decoders turn their own pictures."""
    return 1 if picture.format in ("TIFF", "HEIF") else _orientation(picture)


def _upright_rgb(picture: Image.Image, side: int | None = None) -> Image.Image:
    turn = _TURNS.get(_pending_turn(picture))
    if side:
        picture.draft(None, (side, side))
    picture.load()
    if picture.mode.startswith(("I", "F")):
        picture = Image.fromarray(_as_bytes(np.array(picture)))
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    rgb = picture if picture.mode == "RGB" else picture.convert("RGB")
    return rgb if turn is None else rgb.transpose(turn)


def _as_bytes(grey: Array) -> Array:
    """Deep grey as 8 bits. Cameras often fill only 10 to 14 of 16 bits, so white is the first depth that fits."""
    values = np.nan_to_num(grey.astype(np.float32), posinf=0).clip(0)
    peak = float(values.max())
    depths = (1, 8, 10, 12, 14, 16) if grey.dtype.kind == "f" else (8, 10, 12, 14, 16)
    white = next((2**bits - 1 for bits in depths if peak <= 2**bits - 1), peak)
    return (values * (255 / white)).round().astype(np.uint8)
