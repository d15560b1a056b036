"""Keypoint networks: building, loading, predicting and saving. torch loads on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from spac.models.config import BACKBONES, CONFIG_FILE, WEIGHTS_FILE, ModelConfig

if TYPE_CHECKING:
    from spac.models.loading import load_model
    from spac.models.pose_model import PoseModel

__all__ = ["BACKBONES", "CONFIG_FILE", "WEIGHTS_FILE", "ModelConfig", "PoseModel", "load_model"]
_HOMES = {"load_model": "spac.models.loading", "PoseModel": "spac.models.pose_model"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'spac.models' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
