"""The baseline for training and prediction: DeepLabCut's kind of network. Random weights take the same time."""

from collections.abc import Iterable
from itertools import islice

import timm
import torch
from torch import nn

from spac.core.arrays import Array
from spac.core.cropping import box_to_crop, warp
from spac.core.dataset import Record
from spac.models.devices import batch_size, choose_device

_SIZE, _KEYPOINTS = (256, 256), 17


class ResNetBaseline:
    """ResNet-50 and one deconvolution, in float32 at 256 px."""

    def __init__(self, device: str | None = None) -> None:
        backbone = timm.create_model("resnet50", num_classes=0, global_pool="", output_stride=16)
        self.device = choose_device(device)
        self.network = nn.Sequential(backbone, nn.ConvTranspose2d(2048, _KEYPOINTS, 3, 2)).to(self.device)
        self.optimizer = torch.optim.AdamW(self.network.parameters(), 1e-4)

    def _crops(self, pairs: list[tuple[Array, Array]]) -> torch.Tensor:
        crops = [torch.from_numpy(warp(image, box_to_crop(box, _SIZE, 1.25), _SIZE)) for image, box in pairs]
        return torch.stack(crops).to(self.device).permute(0, 3, 1, 2).contiguous() / 255

    def step(self, records: list[Record]) -> float:
        """Learn from each record's first animal."""
        heatmaps = self.network.train()(self._crops([(one.load().image, one.keypoints.boxes[0]) for one in records]))
        loss = nn.functional.binary_cross_entropy_with_logits(heatmaps, torch.zeros_like(heatmaps))
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return loss.item()

    @torch.inference_mode()
    def predict(self, pictures: Iterable[tuple[Array, Array]]) -> list[list[int]]:
        """The peak cell of each keypoint's heatmap, for each box of each picture, in batches as large as ours."""
        pairs, peaks = ((image, box) for image, boxes in pictures for box in boxes), []
        while batch := list(islice(pairs, batch_size(self.device))):
            peaks += self.network.eval()(self._crops(batch)).flatten(2).argmax(-1).tolist()
        return peaks
