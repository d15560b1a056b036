"""Coat colours and backgrounds, from the photos' pixels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from spac.animals.species import Species
from spac.core.arrays import Array
from spac.core.keypoints import Keypoints

_OWN_SHARE = 0.75  # of the coats; the others stay the species', as a few photos cannot show them all
_BOX_MARGIN = 0.1  # of its size: labels' boxes often leave out ears and tails
_LEAST_STRIP = 0.15  # of the photo


def coats_like(species: Species, images: Sequence[Array], seen: Sequence[Keypoints]) -> list[dict[str, Any]]:
    """The `coats` of a species file: first one in the photos' colours, with the species' usual pattern."""
    usual = max(species.coats, key=lambda coat: coat.weight)
    patches = [
        _trunk_pixels(image, found, row) for image, found in zip(images, seen, strict=True) for row in range(len(found))
    ]
    own: dict[str, Any] = {"colors": [_hex(np.median(pixels, axis=0)) for pixels in patches]}
    if usual.pattern != "plain":
        dark, light = ([_hex(np.quantile(pixels, share, axis=0)) for pixels in patches] for share in (0.15, 0.85))
        lighter_ground = sum(bytes.fromhex(usual.colors[0][1:])) > sum(bytes.fromhex(usual.pattern_colors[0][1:]))
        own = {"colors": light, "pattern_colors": dark} if lighter_ground else {"colors": dark, "pattern_colors": light}
    weight = sum(coat.weight for coat in species.coats) * _OWN_SHARE / (1 - _OWN_SHARE)
    first = usual.model_dump(exclude_defaults=True) | own | {"weight": min(round(weight, 2), 1e6)}
    return [first, *(coat.model_dump(exclude_defaults=True) for coat in species.coats)]


def _trunk_pixels(image: Array, seen: Keypoints, row: int) -> Array:
    """(N, 3) colours from well inside the trunk."""
    at = dict(zip(seen.skeleton.keys, seen.xy[row], strict=True))
    back = np.linspace(at["neck"], at["root_of_tail"], 24)[2:-2]
    belly = np.linspace(at["left_shoulder"] + at["right_shoulder"], at["left_hip"] + at["right_hip"], 20) / 2
    column, line = np.linspace(back, belly, 16)[3:-3].reshape(-1, 2).astype(int).T
    return image[line.clip(0, image.shape[0] - 1), column.clip(0, image.shape[1] - 1)]


def _hex(color: Array) -> str:
    return "#" + color.astype(np.uint8).tobytes().hex()


def is_grey(image: Array) -> bool:
    return bool(np.ptp(image[::8, ::8], axis=2).mean() < 2)


def cut_background(image: Array, boxes: Array) -> Array | None:
    """The largest strip beside all the (N, 4) boxes, mirrored to fill the frame. None if they leave too little."""
    size = np.array(image.shape[1::-1])
    left, top = (boxes[:, :2] - _BOX_MARGIN * boxes[:, 2:]).min(axis=0).clip(0, size).astype(int)
    right, bottom = np.ceil((boxes[:, :2] + (1 + _BOX_MARGIN) * boxes[:, 2:]).max(axis=0).clip(0, size)).astype(int)
    strip = max(image[:, :left], image[:, right:], image[:top], image[bottom:], key=np.size)
    if strip.size < _LEAST_STRIP * image.size:
        return None
    return np.pad(strip, [(0, gap) for gap in np.subtract(image.shape, strip.shape)], mode="symmetric")
