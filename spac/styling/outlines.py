"""Whether a picture still has an edge wherever its render showed an animal's outline.

The test is free of colour and contrast: across a true outline the picture changes faster than it does just beside it.
"""

import cv2
import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.spatial.distance import cdist

from spac.core.arrays import Array
from spac.styling.controls import stretch

_SIDE = 256  # larger animals are shrunk to this many pixels, in which the next three lengths are given
_REACH = 9  # how far to look on each side of the outline
_SLACK = 2  # how far an edge may lie from it
_STRETCH = 13  # the length of outline over which evidence is pooled
_NOISE = 1.0  # grey levels per pixel that count as no change
_CLEAR, _FAINT = 2.5, 1.6  # sharpness above which the render shows an edge, and below which a painting has lost it
_PART_RADIUS = 0.1  # as a share of the animal's size: about half a lower leg
_THINNING = 3


def lost_outline(mask: Array, render: Array, picture: Array) -> float:
    """The share of the outline that is lost in the animal's worst part, from 0 to 1. `mask` is (H, W) bool."""
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    if not width:
        return 0.0
    scale = min(1.0, _SIDE / max(width, height))
    margin = round((_REACH + 1) / scale)
    window = np.s_[max(0, top - margin) : top + height + margin, max(0, left - margin) : left + width + margin]
    size = max(1, round(mask[window].shape[1] * scale)), max(1, round(mask[window].shape[0] * scale))
    shape, before, after = (stretch(layer[window].astype(np.float32), size) for layer in (mask, render, picture))
    contours = [
        contour[:, 0] for contour in cv2.findContours(np.uint8(shape > 0.5), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    ]
    if not contours:
        return 0.0
    probes = _probes(shape, contours)
    clear = _sharpness(before, probes) > _CLEAR
    points = np.concatenate(contours)[clear][::_THINNING]
    lost = (_sharpness(after, probes) < _FAINT)[clear][::_THINNING]
    radius = max(_PART_RADIUS * max(width, height) * scale, _STRETCH)
    near = cdist(points, points) < radius
    # A part with less clear outline than one line across it says too little, and counts as mostly intact.
    return float(np.max(near[:, lost].sum(axis=1) / np.maximum(near.sum(axis=1), 2 * radius / _THINNING), initial=0))


def _probes(shape: Array, contours: list[Array]) -> list[Array]:
    """For each contour, (P, 2 * _REACH, 2) positions on short lines that cross it at right angles."""
    soft = cv2.GaussianBlur(shape, (0, 0), 1.5)
    outward = -np.dstack([cv2.Sobel(soft, -1, 1, 0), cv2.Sobel(soft, -1, 0, 1)])
    offsets = np.arange(1 - _REACH, _REACH + 1)[:, None]
    probes = []
    for contour in contours:
        normals = outward[contour[:, 1], contour[:, 0]]
        normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-6
        probes.append((contour[:, None] + offsets * normals[:, None]).astype(np.float32))
    return probes


def _sharpness(image: Array, probes: list[Array]) -> Array:
    """For each outline point, the change of colour across it, over the usual change nearby."""
    image = cv2.GaussianBlur(image, (0, 0), 0.7)
    ratios = []
    for probe in probes:
        colours = cv2.remap(image, probe[..., 0], probe[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        change = uniform_filter1d(np.linalg.norm(np.diff(colours, axis=1), axis=2), _STRETCH, axis=0, mode="wrap")
        across = change[:, _REACH - 1 - _SLACK : _REACH + _SLACK].max(axis=1)
        ratios.append(across / (np.median(change, axis=1) + _NOISE))
    return np.concatenate(ratios)
