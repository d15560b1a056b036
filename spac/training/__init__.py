"""Training a keypoint model. torch loads when `train` is first used."""

from typing import TYPE_CHECKING, Any

from spac.training.recipe import Augmentation, Recipe

if TYPE_CHECKING:
    from spac.training.run import train

__all__ = ["Augmentation", "Recipe", "train"]


def __getattr__(name: str) -> Any:
    if name != "train":
        raise AttributeError(f"module 'spac.training' has no attribute {name!r}")
    from spac.training.run import train

    return train
