"""Keypoints for photos, videos and label files. Each name loads on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spac.inference.detection import Detector
    from spac.inference.exporting import export
    from spac.inference.prediction import predict, predict_dataset
    from spac.inference.predictor import Predictor

__all__ = ["Detector", "Predictor", "export", "predict", "predict_dataset"]
_HOMES = {
    "Detector": "detection",
    "Predictor": "predictor",
    "export": "exporting",
    "predict": "prediction",
    "predict_dataset": "prediction",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'spac.inference' has no attribute {name!r}")
    return getattr(import_module(f"spac.inference.{_HOMES[name]}"), name)
