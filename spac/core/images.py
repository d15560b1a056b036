"""Pictures in and out, as upright 8-bit RGB arrays."""

import io
from typing import Protocol

import numpy as np
from PIL import Image, ImageOps

from spac.core.arrays import Array
from spac.core.errors import SpacError

IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".heic", ".heif"})


class ImageSource(Protocol):
    """An encoded picture that is read on demand, such as a `Path`. Its `str` names it in messages."""

    def read_bytes(self) -> bytes: ...


def read_image(source: ImageSource) -> Array:
    """(H, W, 3) uint8 RGB, turned as its EXIF data says."""
    try:
        with Image.open(io.BytesIO(source.read_bytes())) as picture:
            return np.array(ImageOps.exif_transpose(picture).convert("RGB"))
    except OSError as error:
        raise SpacError(f"Cannot read the picture {source}: {error}") from error
