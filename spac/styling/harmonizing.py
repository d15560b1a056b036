"""The background's colour and light, carried onto the animal. No pixel moves, and no model is needed."""

import cv2
import numpy as np

from spac.core.arrays import Array
from spac.core.sample import Sample

# How far the animal's mean L, a and b move toward those of its surroundings: short of it, or it would vanish.
_PULL_RANGE = ((0.15, 0.25, 0.25), (0.5, 0.6, 0.6))
_CONTRAST_LIMITS = (0.7, 1.3)
_LIGHT_GRID = 8


def harmonize(sample: Sample, rng: np.random.Generator) -> Array:
    """The picture with its animals' tint, brightness and contrast drawn toward the scene's, in CIELAB."""
    inside = sample.layer("mask") > 0
    if not inside.any():
        return sample.image
    picture, scene = _lab(sample.image), _lab(sample.layer("background"))
    coat = picture[inside]
    # The scene's broad patches of light and colour, so that legs in green shade differ from a back against the sky.
    patches = cv2.resize(scene, (_LIGHT_GRID, _LIGHT_GRID), interpolation=cv2.INTER_AREA)
    light = cv2.resize(cv2.GaussianBlur(patches, (0, 0), 1), inside.shape[::-1], interpolation=cv2.INTER_CUBIC)[inside]
    pull = rng.uniform(*_PULL_RANGE)
    mean = coat.mean(axis=0)
    contrast = np.clip(np.sqrt((scene[..., 0].std() + 1) / (coat[:, 0].std() + 1)), *_CONTRAST_LIMITS)
    picture[inside] = mean + pull * (light - mean) + (coat - mean) * (contrast, 1, 1)
    recoloured = np.round(cv2.cvtColor(picture, cv2.COLOR_Lab2RGB).clip(0, 1) * 255).astype(np.uint8)
    return np.where(inside[..., None], recoloured, sample.image)


def _lab(image: Array) -> Array:
    return cv2.cvtColor(image.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
