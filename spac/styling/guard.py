"""The label guard: does a painted picture still show what its labels say?"""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.spatial.distance import cdist

from spac.core.arrays import Array
from spac.core.keypoints import VISIBLE, Keypoints
from spac.core.sample import Sample
from spac.styling.controls import stretch

# Pictures and their (N, 4) boxes in, keypoints out.
Predict = Callable[[Sequence[Array], Sequence[Array]], list[Keypoints]]

OUTLINE, KEYPOINTS = "outline", "keypoints"

_MOST_LOST_OUTLINE = 0.45
# Shares of the box's longer side.
_FOUND_WITHIN = 0.08
_STRAYED_BEYOND = 0.2
_MOST_STRAYS = 1


_SIDE = 256  # larger animals are shrunk to this many pixels, in which the lengths below are given
_PAINTED_SIDE = 512  # a larger picture is judged at this size, as its painting may hold no more detail
_REACH = 8  # how far to look on each side of the outline
_SLACK = 2  # how far an edge may lie from it
_BESIDE = 5  # the width of the strips, one on each side, that show the usual rate of change
_PART_RADIUS = 15  # about a third of a lower leg
_RENDER_BLUR, _PICTURE_BLUR = 1.6, 0.7  # hairs and grass blades that a little blur wipes out are not asked for
_NOISE = 3.0  # grey levels per pixel that count as no change
_CLEAR, _FAINT = 1.5, 1.3  # sharpness above which the render shows an edge, and below which a picture has lost it
_THINNING = 3


class LabelGuard:
    """Compares each painting with its render, so a check counts only where it worked on the render."""

    def __init__(self, predict: Predict) -> None:
        self._predict = predict

    def faults(self, renders: Sequence[Sample], pictures: Sequence[Array]) -> list[str | None]:
        """For each picture, the check that one of its animals fails: OUTLINE, KEYPOINTS or None."""
        faults = [_outline_fault(render, picture) for render, picture in zip(renders, pictures, strict=True)]
        if undecided := [index for index, fault in enumerate(faults) if fault is None]:
            images = [image for index in undecided for image in (renders[index].image, pictures[index])]
            found = self._predict(images, [renders[index].keypoints.boxes for index in undecided for _ in range(2)])
            for index, before, after in zip(undecided, found[::2], found[1::2], strict=True):
                if (count_strays(renders[index].keypoints, before, after) > _MOST_STRAYS).any():
                    faults[index] = KEYPOINTS
        return faults


def count_strays(labels: Keypoints, before: Keypoints, after: Keypoints) -> Array:
    """For each animal, the visible keypoints that a model finds on the render but far away on the painting.

    Left and right may change places, because models confuse them on faithful pictures too.
    """
    sizes = labels.boxes[:, 2:].max(axis=1, keepdims=True)

    def distance(predicted: Keypoints) -> Array:
        xy = predicted.on(labels.skeleton).xy
        direct, mirrored = (
            np.linalg.norm(side - labels.xy, axis=-1) for side in (xy, xy[:, labels.skeleton.mirror_order])
        )
        return np.fmin(direct, mirrored)

    found = (labels.visibility == VISIBLE) & (distance(before) < _FOUND_WITHIN * sizes)
    return (found & (distance(after) > _STRAYED_BEYOND * sizes)).sum(axis=1)


def _outline_fault(render: Sample, picture: Array) -> str | None:
    mask = render.layer("mask")
    losses = (lost_outline(mask == animal + 1, render.image, picture) for animal in range(len(render.keypoints)))
    return OUTLINE if any(loss > _MOST_LOST_OUTLINE for loss in losses) else None


def lost_outline(mask: Array, render: Array, picture: Array) -> float:
    """The share of the outline that is lost in the animal's worst part, from 0 to 1. `mask` is (H, W) bool."""
    if not mask.any():
        return 0.0
    shape, before, after = _close_up(mask, render, picture)
    found, _ = cv2.findContours((shape > 0.5).astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    if not (contours := [contour[:, 0] for contour in found]):
        return 0.0
    probes = _probes(shape, contours)
    clear = _sharpness(before, probes, _RENDER_BLUR) > _CLEAR
    points = np.concatenate(contours)[clear][::_THINNING]
    lost = (_sharpness(after, probes, _PICTURE_BLUR) < _FAINT)[clear][::_THINNING]
    near = cdist(points, points) < _PART_RADIUS
    # A part with less clear outline than one line across it says little, so the rest counts as intact.
    lengths = np.maximum(near.sum(axis=1), 2 * _PART_RADIUS / _THINNING)
    return float(np.max(near[:, lost].sum(axis=1) / lengths, initial=0))


def _close_up(mask: Array, *pictures: Array) -> list[Array]:
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    scale = min(1.0, _SIDE / max(width, height), _PAINTED_SIDE / mask.size**0.5)
    margin = round((_REACH + 2) / scale)
    window = np.s_[max(0, top - margin) : top + height + margin, max(0, left - margin) : left + width + margin]
    rows, columns = (max(1, round(side * scale)) for side in mask[window].shape)
    return [stretch(layer[window].astype(np.float32), (columns, rows)) for layer in (mask, *pictures)]


def _probes(shape: Array, contours: list[Array]) -> list[Array]:
    """For each contour, (P, 2 * _REACH + 2, 2) positions on short lines that cross it at right angles."""
    soft = cv2.GaussianBlur(shape, (0, 0), 1.5)
    outward = -np.dstack([cv2.Sobel(soft, -1, 1, 0), cv2.Sobel(soft, -1, 0, 1)])
    offsets = np.arange(-_REACH, _REACH + 2)[:, None]
    probes = []
    for contour in contours:
        normals = outward[contour[:, 1], contour[:, 0]]
        normals = normals / (np.linalg.norm(normals, axis=1, keepdims=True) + 1e-6)
        probes.append((contour[:, None] + offsets * normals[:, None]).astype(np.float32))
    return probes


def _sharpness(image: Array, probes: list[Array], blur: float) -> Array:
    """For each outline point, the change of colour across it, over the change on its calmer side."""
    image = cv2.GaussianBlur(image, (0, 0), blur)
    ratios = []
    for probe in probes:
        colours = cv2.remap(image, probe[..., 0], probe[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        # Along the outline, fine texture cancels in the first mean. Stripes would too, so the second is of magnitudes.
        steps = uniform_filter1d(np.diff(colours, axis=1), 5, axis=0, mode="wrap")
        change = uniform_filter1d(np.linalg.norm(steps, axis=2), 9, axis=0, mode="wrap")
        across = change[:, _REACH - _SLACK : _REACH + _SLACK + 1].max(axis=1)
        beside = np.minimum(change[:, :_BESIDE].mean(axis=1), change[:, -_BESIDE:].mean(axis=1))
        ratios.append(across / (beside + _NOISE))
    return np.concatenate(ratios)
