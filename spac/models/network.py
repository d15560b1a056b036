"""A backbone and a decoder: crops in, heatmap logits out."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from spac.core.errors import SpacError
from spac.models import heatmaps
from spac.models.classifier import Classifier, features_under
from spac.models.config import NO_WEIGHTS, ModelConfig, Pin, TransformerShape
from spac.models.decoders import build_decoder
from spac.models.devices import autocast
from spac.models.resnet import ResNet
from spac.models.transformer import Midway, Transformer

State = dict[str, Tensor]

READOUT = "decoder.readout."
IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
_UNIT_RANGE = ((0.5, 0.5, 0.5), (0.5, 0.5, 0.5))


class Look(NamedTuple):
    """What one pass makes of B crops."""

    maps: Tensor  # (B, K, h, w) heatmaps, each of which sums to one
    whole: Tensor  # (B, C): the backbone's mean output
    local: Tensor  # (B, K, C + 1) for the classifier, or (B, 0) with none


class PoseNetwork(nn.Module):
    """Turns (B, 3, H, W) RGB crops, from 0 to 255, into (B, K, h, w) logits."""

    def __init__(self, config: ModelConfig, shape: TransformerShape | None, keypoints: int) -> None:
        super().__init__()
        self.config, self.shape = config, shape
        self.pin: Pin | None = None  # the version of a borrowed backbone
        if config.family == "hrnet":
            from spac.models.hrnet import HRNet  # timm takes seconds to import

            self.backbone: HRNet | ResNet | Transformer = HRNet(config.backbone)
        else:
            self.backbone = Transformer(shape, config) if shape else ResNet()
        self.decoder = build_decoder(config, self.backbone.channels, keypoints)
        self.classifier = Classifier(self.backbone.channels, keypoints) if config.classifier else None
        statistics = 255 * torch.tensor(_UNIT_RANGE if shape and shape.unit_range else IMAGENET).view(2, 3, 1, 1)
        self.mean, self.deviation = (nn.Buffer(values.clone(), persistent=False) for values in statistics)

    def features(self, crops: Tensor) -> Tensor:
        """The backbone's (B, C, rows, columns) output."""
        return self.backbone(self._normalised(crops))

    def describe(self, crops: Tensor) -> list[Tensor]:
        """Everything but the decoder's readout."""
        return self.decoder.describe(self.features(crops))

    def forward(self, crops: Tensor) -> Tensor:
        return self.decoder.read(self.describe(crops))

    def look(self, crops: Tensor, dtype: torch.dtype) -> Look:
        """Predict in `dtype`. Crops may be trimmed to their middle, and their heatmaps are then filled out."""
        with autocast(crops.device, dtype):
            features = self.features(crops)
            logits = self.decoder.read(self.decoder.describe(features))
        maps, whole = heatmaps.probabilities(logits), features.float().mean((2, 3))
        local = features_under(maps, features) if self.classifier else whole[:, :0]
        across, down = ((self.config.heatmap_size[n] - maps.shape[3 - n]) // 2 for n in range(2))
        return Look(functional.pad(maps, (across, across, down, down)), whole, local)

    def begin(self, crops: Tensor, depth: int) -> Midway:
        """What a transformer's lowest blocks make of the crops. While they are frozen, it can be kept."""
        assert isinstance(self.backbone, Transformer)
        return self.backbone.begin(self._normalised(crops), depth)

    def finish(self, midway: Midway) -> Tensor:
        """The logits of the crops that `begin` was given."""
        assert isinstance(self.backbone, Transformer)
        return self.decoder.read(self.decoder.describe(self.backbone.finish(midway)))

    def _normalised(self, crops: Tensor) -> Tensor:
        return (crops - self.mean) / self.deviation

    @property
    def has_adapters(self) -> bool:
        return self.shape is not None and self.config.rank > 0

    @property
    def borrows_backbone(self) -> bool:
        """Whether the backbone's own weights are, and stay, those of a Hub model."""
        return self.has_adapters and self.config.weights != NO_WEIGHTS

    def learned_state(self) -> State:
        """The tensors that training may change. They share memory with the network."""
        learned = {id(parameter) for stage in self.backbone.stages() for parameter in stage}
        fixed = {name for name, p in self.backbone.named_parameters("backbone") if id(p) not in learned}
        return {name: tensor for name, tensor in self.state_dict().items() if name not in fixed}

    def load(self, state: Mapping[str, Tensor], source: str, optional: Collection[str] = ()) -> None:
        """Take every tensor from `state`, but for `optional` ones that it lacks. Positions follow the crop size."""
        own = self.state_dict()
        state = {name: tensor for name, tensor in state.items() if name in own}
        if (name := "backbone.positions") in state:
            state[name] = functional.interpolate(state[name].float(), own[name].shape[2:], mode="bicubic")
        absent = [name for name in own if name not in state and name not in optional and "num_batches" not in name]
        unfit = absent + [name for name, tensor in state.items() if tensor.shape != own[name].shape]
        if unfit:
            raise SpacError(
                f"{source} does not fit {self.config.backbone}: {len(unfit)} tensors, "
                f"such as {unfit[0]}, are missing or have another shape."
            )
        self.load_state_dict(state, strict=False)
