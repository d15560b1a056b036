"""Backgrounds cut from a user's photos."""

from pathlib import Path

import numpy as np
from PIL import Image

from spac.core.arrays import Array
from spac.core.images import read_reduced

_LEAST_SHARE = 0.6  # of the photo's side


def photo_background(photos: tuple[Path, ...], size: tuple[int, int], rng: np.random.Generator) -> Array:
    """A random part of a random photo, low in its frame, where the ground usually is."""
    photo = read_reduced(photos[rng.integers(len(photos))], round(max(size) / _LEAST_SHARE))
    extent = np.array(size) * (np.array(photo.size) / size).min() * rng.uniform(_LEAST_SHARE, 0.999)
    left, top = (photo.size - extent) * (rng.random(), rng.random() ** 0.5)
    box = (left, top, left + extent[0], top + extent[1])
    picture = np.array(photo.resize(size, Image.Resampling.BILINEAR, box, reducing_gap=2))
    return np.ascontiguousarray(picture[:, :: rng.choice((-1, 1))])
