"""A detector and a keypoint model, loaded once and used on pictures in memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from spac.core.arrays import Array
from spac.core.keypoints import Keypoints
from spac.core.skeleton import Skeleton
from spac.inference.detection import DETECTOR, Detector

BoxFinder = Callable[[Sequence[Array]], list[Array]]


class KeypointModel(Protocol):
    """A `PoseModel`, or its ONNX export."""

    skeleton: Skeleton

    def predict(
        self, images: Sequence[Array], boxes: Sequence[Array], *, flip_test: bool = True
    ) -> list[Keypoints]: ...


def open_model(source: str | Path | KeypointModel) -> KeypointModel:
    """The model at "starter", a folder, a checkpoint, an ONNX file or a Hub id. A loaded one is given back."""
    if not isinstance(source, str | Path):
        return source
    if Path(source).suffix.lower() == ".onnx":
        from spac.inference.onnx_model import OnnxModel

        return OnnxModel(source)
    from spac.models import load_model  # torch

    return load_model(source)


@dataclass(frozen=True)
class Predictor:
    """`detector` is a `Detector`, `whole_frames`, or any function from pictures to their boxes."""

    model: KeypointModel
    detector: BoxFinder
    flip_test: bool = True

    @classmethod
    def load(cls, model: str | Path = "starter", detector: str | Path = DETECTOR) -> "Predictor":
        return cls(open_model(model), Detector(detector))

    def predict(self, images: Sequence[Array]) -> list[Keypoints]:
        """Every animal in each (H, W, 3) RGB picture."""
        return self.model.predict(images, self.detector(images), flip_test=self.flip_test)
