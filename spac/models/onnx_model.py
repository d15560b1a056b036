"""An exported model, run by ONNX Runtime with no torch."""

import hashlib
import json
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from spac.core.arrays import Array
from spac.core.cropping import box_to_crop, cut_crop, move_points
from spac.core.errors import SpacError
from spac.core.keypoints import Keypoints, predicted_keypoints
from spac.core.skeleton import Skeleton

FORMAT_VERSION = 1
METADATA_KEY = "spac"


def require_onnx(*packages: str) -> None:
    if missing := [package for package in packages if find_spec(package) is None]:
        raise SpacError(f"ONNX needs packages that are not installed. Run: pip install {' '.join(missing)}")


class OnnxModel:
    """Predicts like a `PoseModel`. Whether it looks in a mirror too was settled when it was exported."""

    def __init__(self, path: str | Path) -> None:
        if not Path(path).is_file():
            raise SpacError(f"There is no model at {path}.")
        require_onnx("onnxruntime")
        import onnxruntime

        content = Path(path).read_bytes()
        self.fingerprint = hashlib.sha256(content).hexdigest()
        try:
            self._session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
            saved = json.loads(self._session.get_modelmeta().custom_metadata_map[METADATA_KEY])
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise SpacError(f"{path} is damaged, or was not written by `spac export`.") from error
        if saved["format_version"] > FORMAT_VERSION:
            raise SpacError(f"{path} was saved by a newer SPAC. Upgrade SPAC to load it.")
        self.skeleton = Skeleton.from_dict(saved["skeleton"])
        self._size, self._padding = tuple(saved["crop_size"]), saved["padding"]

    def predict(self, images: Sequence[Array], boxes: Sequence[Array], *, flip_test: bool = True) -> list[Keypoints]:
        return [self._predict(image, found) for image, found in zip(images, boxes, strict=True)]

    def _predict(self, image: Array, boxes: Array) -> Keypoints:
        count, classifies = len(self.skeleton), len(self._session.get_outputs()) > 2
        points, chances = np.empty((len(boxes), count, 3)), np.empty((len(boxes), count + 1))
        for animal, box in enumerate(boxes):
            to_crop = box_to_crop(box, self._size, self._padding)
            crop = cut_crop(image, to_crop, self._size)
            xy, scores, *told = (output[0] for output in self._session.run(None, {"crops": crop[None]}))
            points[animal] = np.column_stack([move_points(np.linalg.inv(to_crop), xy), scores])
            chances[animal] = told[0] if classifies else np.nan
        return predicted_keypoints(self.skeleton, points, boxes, chances if classifies else None)
