"""Keypoint networks: building, loading, predicting and saving. torch loads on first use."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from spac.core.arrays import Array
from spac.core.errors import SpacError
from spac.core.keypoints import Keypoints
from spac.core.lazy import lazy_attributes
from spac.core.skeleton import Skeleton
from spac.models.config import BACKBONES, CONFIG_FILE, WEIGHTS_FILE, ModelConfig

if TYPE_CHECKING:
    import torch

    from spac.models.onnx_model import OnnxModel
    from spac.models.pose_model import PoseModel

__all__ = ["BACKBONES", "CONFIG_FILE", "WEIGHTS_FILE", "KeypointModel", "ModelConfig", "PoseModel", "load_model"]
__getattr__ = lazy_attributes(__name__, {"PoseModel": "pose_model"})


class KeypointModel(Protocol):
    """A `PoseModel`, its ONNX export, or anything else that predicts as they do."""

    skeleton: Skeleton

    def predict(
        self, images: Sequence[Array], boxes: Sequence[Array], *, flip_test: bool = True
    ) -> list[Keypoints]: ...


def load_model(source: str | Path = "starter", device: "str | torch.device | None" = None) -> "PoseModel | OnnxModel":
    """A model that is ready to predict.

    Args:
        source: "starter", "starter-base", a folder from `train`, a file from `export`, another library's
            checkpoint, or a Hub id.
        device: "cpu", "cuda" or "mps"; by default the best one here. An ONNX file runs on the CPU, with no torch.
    """
    if Path(source).suffix.lower() == ".onnx":
        from spac.models.onnx_model import OnnxModel

        return OnnxModel(source)
    from spac.models.devices import choose_device, explaining_full_gpu
    from spac.models.saved_models import read_model
    from spac.models.third_party import Headless

    target, model = choose_device(device), read_model(source)
    if isinstance(model, Headless):
        raise SpacError(f"{source} cannot predict animal keypoints: {model.reason}")
    with explaining_full_gpu():
        for one in filter(None, (model, model.teacher)):
            one.network.to(target).eval()
    return model
