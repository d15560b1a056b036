"""Keypoint networks: building, loading, predicting and saving. torch loads on first use."""

from typing import TYPE_CHECKING

from spac.core.lazy import lazy_attributes
from spac.models.config import BACKBONES, CONFIG_FILE, WEIGHTS_FILE, ModelConfig

if TYPE_CHECKING:
    from spac.models.loading import load_model
    from spac.models.pose_model import PoseModel

__all__ = ["BACKBONES", "CONFIG_FILE", "WEIGHTS_FILE", "ModelConfig", "PoseModel", "load_model"]
__getattr__ = lazy_attributes(__name__, {"load_model": "loading", "PoseModel": "pose_model"})
