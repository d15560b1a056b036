"""A network that knows its keypoints' names: pictures and boxes in, keypoints out."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from spac.core.arrays import Array, require_shape
from spac.core.cropping import CROP_ALONE, Surroundings, box_to_crop, move_points, scale_then_shift
from spac.core.errors import SpacError
from spac.core.keypoints import Keypoints, predicted_keypoints
from spac.core.outputs import write_whole
from spac.core.skeleton import Skeleton
from spac.models import heatmaps
from spac.models.config import CONFIG_FILE, FORMAT_VERSION, WEIGHTS_FILE, ModelConfig
from spac.models.devices import batch_size, explaining_full_gpu, fastest_dtype
from spac.models.network import Look, PoseNetwork
from spac.models.transformer import middle

FINGERPRINTS = "fingerprints"  # their name among the weights, with which they travel
TEACHER = "teacher."  # before the names of its weights, among its student's


class _View(NamedTuple):
    crops: Array  # (1 or 2, H, W, 3): plain, and mirrored
    window: tuple[int, int]  # the height and width that the network sees, in the crop's middle
    to_picture: Array  # the transform from heatmap cells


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
        return [found for found, _, _ in self._peaks(images, boxes, flip_test, rivals=0)]

    def inspect(
        self, images: Sequence[Array], boxes: Sequence[Array], *, flip_test: bool = True
    ) -> list[tuple[Keypoints, Array, Array]]:
        """`predict`, with what else the same pass tells.

        Returns:
            For each picture: its N animals; each keypoint's two next best peaks, as (N, K, 2, 3) x, y and score;
            and the (N, C) `features`.
        """
        return self._peaks(images, boxes, flip_test, rivals=2)

    def features(self, images: Sequence[Array], boxes: Sequence[Array]) -> Array:
        """(N, C): the backbone's mean output for every box of every picture."""
        pooled = [look.whole.cpu().numpy() for look in self.looks(images, boxes)]
        return np.concatenate([np.empty((0, self.network.backbone.channels)), *pooled])

    def looks(self, images: Sequence[Array], boxes: Sequence[Array]) -> Iterator[Look]:
        """What the network makes of every box of every picture, a batch at a time."""
        batches = self._batches(self._views(images, boxes, mirror=False))
        return (self._look(crops[:, 0], windows) for crops, windows, _ in batches)

    def _views(self, images: Sequence[Array], boxes: Sequence[Array], mirror: bool) -> Iterator[_View]:
        if len(images) != len(boxes) or not all(np.isfinite(found).all() for found in boxes):
            raise SpacError("Prediction needs one array of finite boxes for each picture.")
        size, to_pixels = self.config.crop_size, heatmaps.cells_to_crop(self.config)
        # Mirrored about the middle cell, so that the two heatmaps line up on every kind of grid.
        centre = move_points(to_pixels, (np.array(self.config.heatmap_size) - 1) / 2)
        turns = [np.eye(3), scale_then_shift((-1, 1), (2 * centre[0], 0))][: 1 + mirror]
        for image, found in zip(images, boxes, strict=True):
            require_shape("The picture", image, (None, None, 3))
            for box in found:
                to_crop = box_to_crop(box, size, self.config.padding)
                near = Surroundings.of(image, to_crop, size, CROP_ALONE)
                crops = np.stack([near.crop(turn @ to_crop, size) for turn in turns])
                yield _View(crops, self.config.window(*box[2:] * to_crop[0, 0]), np.linalg.inv(to_crop) @ to_pixels)

    def _batches(self, views: Iterator[_View]) -> Iterator[tuple[Tensor, Array, list[Array]]]:
        """(B, 1 or 2, H, W, 3) crops on the device, with their (B, 2) windows and their transforms."""
        while batch := list(islice(views, batch_size(self.device))):
            crops, windows, to_pictures = zip(*batch, strict=True)
            yield torch.from_numpy(np.stack(crops)).to(self.device), np.array(windows), list(to_pictures)

    def _peaks(
        self, images: Sequence[Array], boxes: Sequence[Array], flip_test: bool, rivals: int
    ) -> list[tuple[Keypoints, Array, Array]]:
        boxes, count = [np.asarray(found, float).reshape(-1, 4) for found in boxes], len(self.skeleton)
        peaks, pooled = [np.empty((0, count, 1 + rivals, 3))], [np.empty((0, self.network.backbone.channels))]
        chances, classifier = [np.empty((0, count + 1))], self.network.classifier
        for crops, windows, to_pictures in self._batches(self._views(images, boxes, flip_test and self.mirrorable)):
            look = self._look(crops[:, 0], windows)
            judged = classifier(look.local, look.whole) if classifier else None
            found = self._with_rivals(*self._locate(look.maps, judged, crops), rivals).cpu().numpy()
            xy = np.stack(list(map(move_points, to_pictures, found[..., :2])))
            peaks.append(np.concatenate([xy, found[..., 2:]], axis=-1))
            pooled.append(look.whole.cpu().numpy())
            chances += [] if judged is None else [judged.cpu().numpy()]
        ends, results = np.cumsum([len(found) for found in boxes], dtype=int), []
        parts = (np.split(np.concatenate(column), ends) for column in (peaks, pooled, chances))
        for box, points, features, told in zip(boxes, *parts, strict=False):
            animals = predicted_keypoints(self.skeleton, points[:, :, 0], box, told if classifier else None)
            results.append((animals, points[:, :, 1:], features))
        return results

    def _locate(self, maps: Tensor, chances: Tensor | None, crops: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each animal's heatmaps, cells and scores. Its second view, if any, is used where the first leaves doubt."""
        cells, scores = heatmaps.decode(maps, self.config)
        if crops.shape[1] > 1 and (doubtful := heatmaps.are_doubtful(scores, chances)).any():
            # It is never trimmed: two views that differ make fewer of the same mistakes.
            again = crops[doubtful, 1]
            mirrored = self._look(again, np.tile(again.shape[1:3], (len(again), 1))).maps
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

    def _look(self, crops: Tensor, windows: Array) -> Look:
        """Only crops with the same window pass the network together, so no answer depends on another."""
        if self.network.training:
            self.network.eval()
        shapes, kinds = np.unique(windows, axis=0, return_inverse=True)
        parts, pixels = [], crops.permute(0, 3, 1, 2)
        for kind, shape in enumerate(shapes.tolist()):
            with explaining_full_gpu(), torch.no_grad():
                parts.append(
                    self.network.look(middle(pixels[kinds == kind], shape).float(), fastest_dtype(self.device))
                )
        order = kinds.argsort(kind="stable").argsort()
        return Look(*(torch.cat(column)[order] for column in zip(*parts, strict=True)))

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
