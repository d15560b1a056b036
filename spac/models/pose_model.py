"""A network that knows its keypoints' names: pictures and boxes in, keypoints out."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from spac.core.arrays import Array, require_shape
from spac.core.cropping import Surroundings, box_to_crop, move_points, scale_then_shift
from spac.core.errors import SpacError
from spac.core.keypoints import VISIBLE, Keypoints
from spac.core.outputs import write_whole
from spac.core.skeleton import Skeleton
from spac.models import heatmaps
from spac.models.config import CONFIG_FILE, FORMAT_VERSION, WEIGHTS_FILE, ModelConfig
from spac.models.devices import autocast, explaining_full_gpu, fastest_dtype
from spac.models.network import PoseNetwork

Network = Callable[[Tensor], Tensor]

FINGERPRINTS = "fingerprints"  # their name among the weights, with which they travel
TEACHER = "teacher."  # before the names of its weights, among its student's


@dataclass(eq=False)
class PoseModel:
    """A top-down keypoint model."""

    network: PoseNetwork
    skeleton: Skeleton
    mirrorable: bool  # whether the skeleton's mirror pairs are complete, which the flip test needs
    training: dict[str, Any] = field(default_factory=dict)  # how it was trained, as JSON values with no paths
    learned_pictures: Array | None = None  # their fingerprints; see `evaluation.fingerprints`
    teacher: "PoseModel | None" = None  # of a distilled model, which it checks; see `inference.spot_checks`

    @property
    def config(self) -> ModelConfig:
        return self.network.config

    @property
    def device(self) -> torch.device:
        return self.network.mean.device

    @property
    def fingerprint(self) -> str:
        """A digest of everything that the predictions depend on."""
        digest = hashlib.sha256(repr([self.config, self.skeleton, self.mirrorable]).encode())
        for tensor in self.network.state_dict().values():
            digest.update(tensor.float().cpu().contiguous().numpy().data)
        return digest.hexdigest()

    def predict(self, images: Sequence[Array], boxes: Sequence[Array], *, flip_test: bool = True) -> list[Keypoints]:
        """The keypoints of every animal.

        Args:
            images: (H, W, 3) uint8 RGB pictures, of any sizes.
            boxes: For each picture, (N, 4) pixels: left, top, width and height.
            flip_test: Look again, in a mirror, at each animal with a doubtful keypoint. It needs the mirror pairs.

        Returns:
            For each picture, its N animals in the order of the boxes, with scores.
        """
        return [found for found, _ in self._peaks(self.network, images, boxes, flip_test, rivals=0)]

    def inspect(
        self, images: Sequence[Array], boxes: Sequence[Array], *, flip_test: bool = True
    ) -> list[tuple[Keypoints, Array, Array]]:
        """`predict`, with what else the same pass tells.

        Returns:
            For each picture: its N animals; each keypoint's two next best peaks, as (N, K, 2, 3) x, y and score;
            and the (N, C) `features`.
        """
        pooled, decoder = [np.empty((0, self.network.backbone.channels))], self.network.decoder

        def run(crops: Tensor) -> Tensor:
            features = self.network.features(crops)
            pooled.append(features.float().mean((2, 3)).cpu().numpy())
            return decoder.read(decoder.describe(features))

        found = self._peaks(run, images, boxes, flip_test, rivals=2)
        parts = np.split(np.concatenate(pooled), np.cumsum([len(rivals) for _, rivals in found], dtype=int))
        return [(*one, features) for one, features in zip(found, parts, strict=False)]

    def features(self, images: Sequence[Array], boxes: Sequence[Array]) -> Array:
        """(N, C): the backbone's mean output for every box of every picture."""
        batches = self._batches(self._views(images, boxes, mirror=False))
        outputs = (self._output(self.network.features, crops[:, 0]) for crops, _ in batches)
        pooled = [maps.float().mean((2, 3)).cpu().numpy() for maps in outputs]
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
                near = Surroundings.of(image, to_crop, size)
                crops = [near.crop(turn @ to_crop, size) for turn in turns]
                yield np.stack(crops), np.linalg.inv(to_crop) @ to_pixels

    def _batches(self, views: Iterator[tuple[Array, Array]]) -> Iterator[tuple[Tensor, list[Array]]]:
        """(B, 1 or 2, H, W, 3) crops on the device, with their transforms."""
        while batch := list(islice(views, 4 if self.device.type == "cpu" else 64)):  # small batches stay in cache
            crops, to_pictures = zip(*batch, strict=True)
            yield torch.from_numpy(np.stack(crops)).to(self.device), list(to_pictures)

    def _peaks(
        self, run: Network, images: Sequence[Array], boxes: Sequence[Array], flip_test: bool, rivals: int
    ) -> list[tuple[Keypoints, Array]]:
        boxes = [np.asarray(found, float).reshape(-1, 4) for found in boxes]
        peaks = [np.empty((0, len(self.skeleton), 1 + rivals, 3))]
        for crops, to_pictures in self._batches(self._views(images, boxes, flip_test and self.mirrorable)):
            found = self._with_rivals(*self._locate(run, crops), rivals).cpu().numpy()
            xy = np.stack(list(map(move_points, to_pictures, found[..., :2])))
            peaks.append(np.concatenate([xy, found[..., 2:]], axis=-1))
        results, ends = [], np.cumsum([len(found) for found in boxes], dtype=int)
        for points, box in zip(np.split(np.concatenate(peaks), ends), boxes, strict=False):
            best, visibility = points[:, :, 0], np.full(points.shape[:2], VISIBLE, np.int8)
            results.append((Keypoints(self.skeleton, best[..., :2], visibility, box, best[..., 2]), points[:, :, 1:]))
        return results

    def _locate(self, run: Network, crops: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each animal's heatmaps, cells and scores. Its second view, if any, is used where the first leaves doubt."""
        maps = heatmaps.probabilities(self._output(run, crops[:, 0]))
        cells, scores = heatmaps.decode(maps, self.config)
        if crops.shape[1] > 1 and (doubtful := heatmaps.are_doubtful(scores)).any():
            mirrored = heatmaps.probabilities(self._output(self.network, crops[doubtful, 1]))
            maps[doubtful] = both = heatmaps.with_mirror(maps[doubtful], mirrored, self.skeleton.mirror_order)
            cells[doubtful], scores[doubtful] = heatmaps.decode(both, self.config)
        return maps, cells, scores

    def _with_rivals(self, maps: Tensor, cells: Tensor, scores: Tensor, rivals: int) -> Tensor:
        """(B, K, 1 + rivals, 3) cells and scores. Each rival is the best peak that those before it leave."""
        rows, columns = (torch.arange(side, device=maps.device) for side in maps.shape[2:])
        radius = heatmaps.SCORE_RADIUS * max(maps.shape[2:]) / self.config.padding
        peaks = [torch.dstack([cells, scores])]
        for _ in range(rivals):
            gaps = (columns - cells[..., :1])[..., None, :] ** 2 + (rows - cells[..., 1:])[..., None] ** 2
            maps = (maps * (gaps > radius**2)).clamp(min=1e-12)
            cells, scores = heatmaps.decode(maps, self.config)
            peaks.append(torch.dstack([cells, scores]))
        return torch.stack(peaks, dim=2)

    def _output(self, run: Network, crops: Tensor) -> Tensor:
        if self.network.training:
            self.network.eval()
        with explaining_full_gpu(), torch.no_grad(), autocast(self.device, fastest_dtype(self.device)):
            return run(crops.permute(0, 3, 1, 2).float())

    def save(self, folder: str | Path) -> None:
        """Write the config and half-precision weights. A frozen backbone from the Hub is pinned, not copied."""
        saved, tensors = self._saved()
        write_whole(Path(folder) / WEIGHTS_FILE, safetensors.torch.save(tensors))
        write_whole(Path(folder) / CONFIG_FILE, json.dumps(saved, indent=1) + "\n")

    def _saved(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        network = self.network
        state = network.learned_state() if network.borrows_backbone else network.state_dict()
        saved: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "model_type": "spac",
            "model": asdict(self.config),
            "transformer": network.shape and asdict(network.shape),
            "backbone_pin": network.pin and asdict(network.pin),
            "skeleton": asdict(self.skeleton),
            "mirrorable": self.mirrorable,
            "training": self.training,
        }
        tensors = {name: _compact(name, tensor) for name, tensor in state.items()}
        if self.learned_pictures is not None:
            tensors[FINGERPRINTS] = torch.from_numpy(self.learned_pictures)
        if self.teacher:
            saved["teacher"], theirs = self.teacher._saved()
            tensors |= {TEACHER + name: tensor for name, tensor in theirs.items()}
        return saved, tensors


def _compact(name: str, tensor: Tensor) -> Tensor:
    # Batch norm's variances can leave half precision's range.
    halve = tensor.is_floating_point() and "running_" not in name
    return (tensor.half() if halve else tensor).cpu().contiguous()
