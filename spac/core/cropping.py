"""Cutting an animal out of a picture. Transforms are 3x3 matrices on continuous pixel coordinates."""

from typing import NamedTuple

import cv2
import numpy as np

from spac.core.arrays import Array

Size = tuple[int, int]  # width, height

BORDER_COLOR = (124, 116, 104)  # the mean colour of photos, which networks see as zero
CROP_ALONE = 0.6  # the `Surroundings` that hold no more than a crop and its mirror image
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


class Surroundings(NamedTuple):
    """What lies within some `lengths` of a crop from its centre, from which that crop or others near it are cut.

    It is averaged down to about the crop's resolution, so cutting neither aliases nor slows on a large photo.
    """

    patch: Array
    to_patch: Array  # the transform from the picture

    @classmethod
    def of(cls, image: Array, to_crop: Array, size: Size, lengths: float = 1.0) -> "Surroundings":
        step = 1 / to_crop[0, 0]
        factor = int(np.clip(np.ceil(step / _MOST_SKIPPED), 1, min(image.shape[:2])))
        centre, reach = move_points(np.linalg.inv(to_crop), np.array(size) / 2), lengths * max(size) * step
        extent = np.array(image.shape[1::-1])
        start = np.clip(centre - reach, 0, extent - factor).astype(int)
        cells = np.maximum((np.clip(centre + reach, 0, extent).astype(int) - start) // factor, 1)
        (left, top), (right, bottom) = start, start + cells * factor
        patch = cv2.resize(image[top:bottom, left:right], cells.tolist(), interpolation=cv2.INTER_AREA)
        return cls(patch, scale_then_shift(1 / factor, -start / factor))

    def crop(self, to_crop: Array, size: Size) -> Array:
        return warp(self.patch, to_crop @ np.linalg.inv(self.to_patch), size)


def warp(image: Array, transform: Array, size: Size) -> Array:
    """The picture under a transform, as a crop of this size."""
    # OpenCV counts from pixel centres.
    on_centres = scale_then_shift(1, -0.5) @ transform @ scale_then_shift(1, 0.5)
    return cv2.warpAffine(image, on_centres[:2], size, flags=cv2.INTER_LINEAR, borderValue=BORDER_COLOR)


def cut_crop(image: Array, to_crop: Array, size: Size) -> Array:
    """The crop of this size that `to_crop` maps the picture onto, with no aliasing."""
    return Surroundings.of(image, to_crop, size, CROP_ALONE).crop(to_crop, size)
