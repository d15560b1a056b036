"""Random changes to where an animal lies in its crop, and to how the crop looks."""

import cv2
import numpy as np
from numpy.random import Generator

from spac.core.arrays import Array
from spac.core.cropping import Size, box_to_crop, scale_then_shift
from spac.training.recipe import Augmentation

_COLOR_STRENGTH = 0.3
_LUMINANCE = np.tile([0.299, 0.587, 0.114], (3, 1))


def random_framing(box: Array, size: Size, padding: float, settings: Augmentation, rng: Generator) -> Array:
    """A transform from the picture to a crop, round about `box_to_crop`'s."""
    if rng.random() < settings.part:
        kept = box[2:] * rng.uniform(0.55, 1, 2)
        box = np.concatenate([box[:2] + (box[2:] - kept) * rng.random(2), kept])
    # Stretched before it is framed, as a photo that was squeezed into a square would be.
    stretch = np.array([settings.stretch ** rng.uniform(-1, 1) if rng.random() < 0.5 else 1, 1])
    framed = box_to_crop(box * np.tile(stretch, 2), size, padding) @ scale_then_shift(stretch, 0)
    centre = np.array(size) / 2
    angle, scale = settings.rotation * np.clip(rng.normal(), -2, 2), settings.scale ** rng.uniform(-1, 1)
    turn = np.vstack([cv2.getRotationMatrix2D(centre.tolist(), angle, scale), [0, 0, 1]])
    return scale_then_shift(1, 2 * centre * settings.shift * rng.uniform(-1, 1, 2)) @ turn @ framed


def random_look(crop: Array, settings: Augmentation, rng: Generator) -> Array:
    """The crop as another camera might have seen it, in other light. Nothing moves."""
    if rng.random() < settings.occlusion:
        crop = _occluded(crop, rng)
    if rng.random() < settings.color:
        crop = _recolored(crop, _COLOR_STRENGTH, rng)
    for chance, effect in (
        (settings.grey, _grey),
        (settings.blur, _blurred),
        (settings.low_resolution, _coarsened),
        (settings.noise, _noisy),
        (settings.jpeg, _compressed),
    ):
        if rng.random() < chance:
            crop = effect(crop, rng)
    return crop


def _occluded(crop: Array, rng: Generator) -> Array:
    """Cover patches with a flat colour or with the crop's own top or bottom edge, which is mostly scenery."""
    crop, extent = crop.copy(), np.array(crop.shape[:2])
    for _ in range(rng.integers(1, 4)):
        height, width = sides = (extent * rng.uniform(0.06, 0.28, 2)).astype(int) + 1
        (top, left), start = rng.integers(extent - sides), rng.integers(extent[1] - width)
        edge = crop[:height] if rng.random() < 0.5 else crop[-height:]
        cover = edge[:, start : start + width] if rng.random() < 0.6 else rng.integers(256, size=3)
        crop[top : top + height, left : left + width] = cover
    return crop


def _recolored(crop: Array, strength: float, rng: Generator) -> Array:
    brightness, contrast, saturation, gamma = np.exp(rng.uniform(-1, 1, 4) * strength * [1, 1, 2, 1])
    tint = np.eye(3) + strength * rng.uniform(-0.2, 0.2, (3, 3))
    mixing = brightness * contrast * tint @ (_LUMINANCE + saturation * (np.eye(3) - _LUMINANCE))
    offset = np.full(3, brightness * (1 - contrast) * np.mean(cv2.mean(crop)[:3]))
    curve = (255 * np.linspace(0, 1, 256) ** gamma).round().astype(np.uint8)
    return cv2.LUT(cv2.transform(crop, np.column_stack([mixing, offset])), curve)


def _grey(crop: Array, _: Generator) -> Array:
    return cv2.transform(crop, _LUMINANCE)


def _blurred(crop: Array, rng: Generator) -> Array:
    across, down = rng.uniform(0.3, 1.8, 2)
    return cv2.GaussianBlur(crop, (0, 0), sigmaX=across, sigmaY=down)


def _coarsened(crop: Array, rng: Generator) -> Array:
    size = crop.shape[1::-1]
    small = (np.array(size) * rng.uniform(0.3, 0.75)).astype(int).tolist()
    return cv2.resize(cv2.resize(crop, small, interpolation=cv2.INTER_AREA), size)


def _noisy(crop: Array, rng: Generator) -> Array:
    grain = np.frombuffer(rng.bytes(crop.size), np.uint8).reshape(crop.shape)
    amount = rng.uniform(0.02, 0.15)
    return cv2.addWeighted(crop, 1, grain, amount, -127.5 * amount)


def _compressed(crop: Array, rng: Generator) -> Array:
    _, encoded = cv2.imencode(".jpg", crop, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(25, 90))])
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
