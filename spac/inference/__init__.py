"""Keypoints for photos, videos and label files. Each name loads on first use."""

from typing import TYPE_CHECKING

from spac.core.lazy import lazy_attributes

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
__getattr__ = lazy_attributes(__name__, _HOMES)
