"""A network that knows its keypoints' names: pictures and boxes in, keypoints out."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch

from spac.core.arrays import Array, require_shape
from spac.core.cropping import box_to_crop, move_points, scale_then_shift, surroundings, warp
from spac.core.errors import SpacError
from spac.core.keypoints import VISIBLE, Keypoints
from spac.core.skeleton import Skeleton
from spac.models import heatmaps
from spac.models.config import CONFIG_FILE, FORMAT_VERSION, WEIGHTS_FILE, ModelConfig
from spac.models.network import PoseNetwork
from spac.models.precision import autocast, fastest_dtype


@dataclass(eq=False)
class PoseModel:
    """A top-down keypoint model."""

    network: PoseNetwork
    skeleton: Skeleton
    mirrorable: bool  # whether the skeleton's mirror pairs are complete, which the flip test needs
    training: dict[str, Any] = field(default_factory=dict)  # how it was trained, as JSON values with no paths

    @property
    def config(self) -> ModelConfig:
        return self.network.config

    @property
    def device(self) -> torch.device:
        return self.network.mean.device

    def predict(
        self,
        images: Sequence[Array],
        boxes: Sequence[Array],
        *,
        flip_test: bool = True,
        run: Callable[[torch.Tensor], torch.Tensor] | None = None,
    ) -> list[Keypoints]:
        """The keypoints in each (H, W, 3) RGB picture's (N, 4) boxes: left, top, width, height.

        The flip test also looks at each animal in a mirror, if the model's mirror pairs are known.
        `run` stands in for the network, as an exported copy of it might.
        """
        boxes = [np.asarray(found, float).reshape(-1, 4) for found in boxes]
        mirror = flip_test and self.mirrorable
        xy, scores = [np.empty((0, len(self.skeleton), 2))], [np.empty((0, len(self.skeleton)))]
        for logits, to_pictures in self._outputs(run or self.network, self._views(images, boxes, mirror)):
            maps = heatmaps.probabilities(logits).unflatten(0, (len(to_pictures), -1))
            if mirror:
                maps[:, 1] = maps[:, 1, self.skeleton.mirror_order].flip(-1)
            cells, confidence = (found.cpu().numpy() for found in heatmaps.decode(maps.mean(1), self.config))
            xy.append(np.stack(list(map(move_points, to_pictures, cells))))
            scores.append(confidence)
        ends = np.cumsum([len(found) for found in boxes], dtype=int)
        parts = zip(np.split(np.concatenate(xy), ends), np.split(np.concatenate(scores), ends), boxes, strict=False)
        return [
            Keypoints(self.skeleton, points, np.full(score.shape, VISIBLE, np.int8), found, score)
            for points, score, found in parts
        ]

    def features(self, images: Sequence[Array], boxes: Sequence[Array]) -> Array:
        """(N, C): the backbone's mean output for every box of every picture."""
        outputs = self._outputs(self.network.features, self._views(images, boxes, mirror=False))
        pooled = [maps.float().mean((2, 3)).cpu().numpy() for maps, _ in outputs]
        return np.concatenate([np.empty((0, self.network.backbone.channels)), *pooled])

    def _views(self, images: Sequence[Array], boxes: Sequence[Array], mirror: bool) -> Iterator[tuple[Array, Array]]:
        """Each animal's (1 or 2, H, W, 3) crops, and the transform from its heatmap cells to its picture."""
        if len(images) != len(boxes) or not all(np.isfinite(found).all() for found in boxes):
            raise SpacError("Prediction needs one array of finite boxes for each picture.")
        size, to_pixels = self.config.crop_size, heatmaps.cells_to_crop(self.config)
        # Mirrored about the middle cell, so that the two heatmaps line up on every kind of grid.
        middle = move_points(to_pixels, (np.array(self.config.heatmap_size) - 1) / 2)
        turns = [np.eye(3), scale_then_shift((-1, 1), (2 * middle[0], 0))][: 1 + mirror]
        for image, found in zip(images, boxes, strict=True):
            require_shape("The picture", image, (None, None, 3))
            for box in found:
                to_crop = box_to_crop(box, size, self.config.padding)
                patch, to_patch = surroundings(image, to_crop, size)
                crops = [warp(patch, turn @ to_crop @ np.linalg.inv(to_patch), size) for turn in turns]
                yield np.stack(crops), np.linalg.inv(to_crop) @ to_pixels

    def _outputs(
        self, run: Callable[[torch.Tensor], torch.Tensor], views: Iterator[tuple[Array, Array]]
    ) -> Iterator[tuple[torch.Tensor, list[Array]]]:
        """What `run` makes of each batch of views, with their transforms."""
        if self.network.training:
            self.network.eval()
        while batch := list(islice(views, 2 if self.device.type == "cpu" else 64)):  # small batches stay in cache
            crops = torch.from_numpy(np.concatenate([crops for crops, _ in batch])).to(self.device)
            with torch.no_grad(), autocast(self.device, fastest_dtype(self.device)):
                output = run(crops.permute(0, 3, 1, 2).float())
            yield output, [to_picture for _, to_picture in batch]

    def save(self, folder: str | Path) -> None:
        """Write the config and half-precision weights. A frozen backbone from the Hub is named, not copied."""
        folder, network = Path(folder), self.network
        state = network.learned_state() if network.borrows_backbone else network.state_dict()
        saved = {
            "format_version": FORMAT_VERSION,
            "model_type": "spac",
            "model": asdict(self.config),
            "transformer": network.shape and asdict(network.shape),
            "skeleton": asdict(self.skeleton),
            "mirrorable": self.mirrorable,
            "training": self.training,
        }
        folder.mkdir(parents=True, exist_ok=True)
        tensors = {name: _compact(name, tensor) for name, tensor in state.items()}
        (folder / WEIGHTS_FILE).write_bytes(safetensors.torch.save(tensors))
        (folder / CONFIG_FILE).write_text(json.dumps(saved, indent=1) + "\n", encoding="utf-8")


def _compact(name: str, tensor: torch.Tensor) -> torch.Tensor:
    # Batch norm's variances can leave half precision's range.
    halve = tensor.is_floating_point() and "running_" not in name
    return (tensor.half() if halve else tensor).cpu().contiguous()
