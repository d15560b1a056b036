"""Keypoints for photos, videos and label files. Each name loads on first use."""

from typing import TYPE_CHECKING

from spac.core.lazy import lazy_attributes

if TYPE_CHECKING:
    from spac.inference.detector import Detector
    from spac.inference.onnx_export import export
    from spac.inference.pictures import predict_dataset
    from spac.inference.prediction import predict
    from spac.inference.predictor import Predictor

__all__ = ["Detector", "Predictor", "export", "predict", "predict_dataset"]
_HOMES = {
    "Detector": "detector",
    "Predictor": "predictor",
    "export": "onnx_export",
    "predict": "prediction",
    "predict_dataset": "pictures",
}
__getattr__ = lazy_attributes(__name__, _HOMES)
