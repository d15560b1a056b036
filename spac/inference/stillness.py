"""Whether anything has changed between two pictures of one camera."""

import cv2
import numpy as np

from spac.core.arrays import Array

_SIZE = (160, 96)  # the smallest animal that the detector finds covers a few of these cells
_CHANGE = 10  # of 255. An animal changes some cell this much, and noise that is averaged over a cell does not


def glance(image: Array) -> Array:
    """A thumbnail for `have_changed`."""
    while len(image) >= 4 * _SIZE[1]:  # halving is several times as quick as any other averaging
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cv2.resize(image, _SIZE, interpolation=cv2.INTER_AREA)


def have_changed(first: Array, second: Array) -> bool:
    return bool(np.max(cv2.absdiff(first, second)) >= _CHANGE)
