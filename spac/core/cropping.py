"""Cutting an animal out of a picture. Transforms are 3x3 matrices on continuous pixel coordinates."""

import cv2
import numpy as np

from spac.core.arrays import Array

Size = tuple[int, int]  # width, height

BORDER_COLOR = (124, 116, 104)  # the mean colour of photos, which networks see as zero
_MOST_SKIPPED = 1.6  # bilinear sampling aliases when it steps over more pixels than this


def scale_then_shift(scale: Array | tuple[float, float] | float, shift: Array | tuple[float, float] | float) -> Array:
    """The transform from `point` to `point * scale + shift`."""
    transform = np.eye(3)
    transform[[0, 1], [0, 1]], transform[:2, 2] = scale, shift
    return transform


def move_points(transform: Array, points: Array) -> Array:
    """Apply a transform to (..., 2) points."""
    return points @ transform[:2, :2].T + transform[:2, 2]


def box_to_crop(box: Array, size: Size, padding: float) -> Array:
    """The transform that centres a box (left, top, width, height) in a crop, with `padding` times the room it needs."""
    crop = np.array(size, float)
    scale = (crop / np.maximum(box[2:], 1.0)).min() / padding
    return scale_then_shift(scale, crop / 2 - scale * (box[:2] + box[2:] / 2))


def surroundings(image: Array, to_crop: Array, size: Size) -> tuple[Array, Array]:
    """A copy of what lies within one crop's length of the crop's centre, and the transform from the picture to it.

    It is averaged down to about the crop's resolution, so `warp` neither aliases nor slows on a large photo.
    """
    step = 1 / to_crop[0, 0]
    factor = int(np.clip(np.ceil(step / _MOST_SKIPPED), 1, min(image.shape[:2])))
    centre, reach = move_points(np.linalg.inv(to_crop), np.array(size) / 2), max(size) * step
    extent = np.array(image.shape[1::-1])
    start = np.clip(centre - reach, 0, extent - factor).astype(int)
    cells = np.maximum((np.clip(centre + reach, 0, extent).astype(int) - start) // factor, 1)
    (left, top), (right, bottom) = start, start + cells * factor
    patch = cv2.resize(image[top:bottom, left:right], cells.tolist(), interpolation=cv2.INTER_AREA)
    return patch, scale_then_shift(1 / factor, -start / factor)


def warp(image: Array, transform: Array, size: Size) -> Array:
    """The picture under a transform, as a crop of this size."""
    # OpenCV counts from pixel centres.
    on_centres = scale_then_shift(1, -0.5) @ transform @ scale_then_shift(1, 0.5)
    return cv2.warpAffine(image, on_centres[:2], size, flags=cv2.INTER_LINEAR, borderValue=BORDER_COLOR)
