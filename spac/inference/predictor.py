"""A detector and a keypoint model, loaded once and used on pictures in memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from spac.core.arrays import Array
from spac.core.keypoints import Keypoints
from spac.inference.detector import DETECTOR, Detector
from spac.models import KeypointModel, load_model

BoxFinder = Callable[[Sequence[Array]], list[Array]]


@dataclass(frozen=True)
class Predictor:
    """`detector` is a `Detector`, `whole_frames`, or any function from pictures to their boxes."""

    model: KeypointModel
    detector: BoxFinder
    flip_test: bool = True

    @classmethod
    def load(cls, model: str | Path = "starter", detector: str | Path = DETECTOR) -> "Predictor":
        return cls(load_model(model), Detector(detector))

    def predict(self, images: Sequence[Array]) -> list[Keypoints]:
        """Every animal in each (H, W, 3) RGB picture."""
        return self.model.predict(images, self.detector(images), flip_test=self.flip_test)
