"""Training a keypoint model. torch loads when `train` is first used."""

from typing import TYPE_CHECKING

from spac.core.lazy import lazy_attributes
from spac.training.recipe import Augmentation, Recipe

if TYPE_CHECKING:
    from spac.training.run import train

__all__ = ["Augmentation", "Recipe", "train"]
__getattr__ = lazy_attributes(__name__, {"train": "run"})
