"""The pictures that steer ControlNet: edges, merged as Bi-ControlNet does it, and depth.

They are made on a canvas whose sides are multiples of 64, which HED and the UNet halve without remainder. A picture is
stretched onto the canvas whole and stretched back afterwards, so every label keeps its place.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from spac.core.arrays import Array
from spac.core.sample import Sample

Size = tuple[int, int]  # width, height
DetectEdges = Callable[[Sequence[Array]], list[Array]]

_CANVAS_STEP = 64
_BACKDROPS = (0, 128, 255)
_CLEAR_CONTRAST = 64
_OUTLINE_SHARE = 1 / 100  # of the canvas's longer side: how far HED's soft outline spreads beyond the mask
_FARTHEST_ANIMAL_GREY = 96


@dataclass(frozen=True, eq=False)
class EdgeMaps:
    """(H, W) uint8 edges, white on black."""

    animal: Array  # of the animals alone
    background: Array  # of the scene without them
    merged: Array  # Bi-ControlNet's control
    plain: Array  # of the whole picture: plain ControlNet's control


def canvas_size(image: Array, resolution: int) -> Size:
    """About `resolution` squared in area, and about the picture's shape."""
    height, width = image.shape[:2]
    steps = resolution / math.sqrt(width * height) / _CANVAS_STEP
    return max(1, round(width * steps)) * _CANVAS_STEP, max(1, round(height * steps)) * _CANVAS_STEP


def stretch(image: Array, size: Size) -> Array:
    """Resize so that the picture's corners stay its corners."""
    shrinks = size[0] <= image.shape[1] and size[1] <= image.shape[0]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)


def plain_edges(samples: Sequence[Sample], size: Size, detect: DetectEdges) -> list[Array]:
    return detect([stretch(sample.image, size) for sample in samples])


def merged_edges(samples: Sequence[Sample], size: Size, detect: DetectEdges) -> list[Array]:
    return [merged for _, _, merged in _separate_edges(samples, size, detect)]


def edge_maps(sample: Sample, resolution: int, detect: DetectEdges) -> EdgeMaps:
    """Every stage of both controls, at the picture's own size, to look at."""
    size = canvas_size(sample.image, resolution)
    maps = (*_separate_edges([sample], size, detect)[0], *plain_edges([sample], size, detect))
    return EdgeMaps(*(stretch(edges, sample.image.shape[1::-1]) for edges in maps))


def depth_control(sample: Sample, size: Size) -> Array:
    """Inverse depth, as the depth ControlNet learnt it: the nearest point is white, and the scenery is black."""
    depth = sample.layer("depth")
    grey, seen = np.zeros(depth.shape, np.uint8), depth > 0
    if seen.any():
        nearness = 1 / depth[seen]
        grey[seen] = np.interp(nearness, (nearness.min(), nearness.max()), (_FARTHEST_ANIMAL_GREY, 255)).round()
    return stretch(grey, size)


def _separate_edges(samples: Sequence[Sample], size: Size, detect: DetectEdges) -> list[tuple[Array, Array, Array]]:
    """For each sample: the animals' edges, the background's, and the two merged."""
    layers = [picture for sample in samples for picture in (_animals_alone(sample), sample.layer("background"))]
    edges = detect([stretch(picture, size) for picture in layers])
    spread = np.ones((2 * math.ceil(max(size) * _OUTLINE_SHARE) + 1,) * 2, np.uint8)
    results = []
    for sample, animal, background in zip(samples, edges[::2], edges[1::2], strict=True):
        inside = (stretch((sample.layer("mask") > 0) * np.uint8(255), size) > 127).astype(np.uint8)
        # Far from the animals, the only edge is the one that HED sees along the frame.
        animal = animal * cv2.dilate(inside, spread)
        results.append((animal, background, np.maximum(animal, background * (1 - inside))))
    return results


def _animals_alone(sample: Sample) -> Array:
    """The animals on whichever flat grey shows most of their outline: black would swallow a zebra's dark stripes."""
    inside = (sample.layer("mask") > 0).astype(np.uint8)
    rim = sample.image[inside > cv2.erode(inside, np.ones((5, 5), np.uint8))].mean(axis=-1)
    grey = max(_BACKDROPS, key=lambda grey: np.minimum(abs(rim - grey), _CLEAR_CONTRAST).sum())
    return cv2.copyTo(sample.image, inside, np.full(sample.image.shape, grey, np.uint8))
