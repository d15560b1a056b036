"""From a backbone's features to heatmap logits.

Every decoder is a `trunk` that all keypoints share, then a linear `readout` with one row for each keypoint. So rows can
be copied between models by name, and fitted on their own in seconds.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from spac.models.config import ModelConfig


class Decoder(nn.Module):
    """A trunk and one convolution."""

    def __init__(self, trunk: nn.Module, *readout: nn.Conv2d) -> None:
        super().__init__()
        self.trunk, self.readout = trunk, nn.ModuleList(readout)
        for parameter in self.readout.parameters():
            nn.init.normal_(parameter, std=0.001)

    def describe(self, features: Tensor) -> list[Tensor]:
        """The maps that the readout reads."""
        return [self.trunk(features)]

    def read(self, maps: Sequence[Tensor]) -> Tensor:
        """(B, K, H, W) logits."""
        return self.readout[0](maps[0])


class SimpleDecoder(Decoder):
    """ViTPose's simple decoder: upsample, then one convolution."""

    def __init__(self, channels: int, keypoints: int) -> None:
        super().__init__(nn.ReLU(), nn.Conv2d(channels, keypoints, 3, padding=1))

    def read(self, maps: Sequence[Tensor]) -> Tensor:
        return self.readout[0](functional.interpolate(maps[0], scale_factor=4, mode="bilinear"))


class FusedDecoder(Decoder):
    """A small upsampling trunk, plus a coarse heatmap read straight from the backbone.

    The trunk learns to keep only what its keypoints need. The direct path lets a new keypoint use all that the
    backbone knows.
    """

    def __init__(self, channels: int, keypoints: int, width: int) -> None:
        layers = [
            nn.Conv2d(channels, width, 1, bias=False),
            nn.Conv2d(width, width, 3, padding=1, bias=False),
            _doubling(width, width // 2),
            _doubling(width // 2, width // 4),
        ]
        trunk = nn.Sequential(
            *(nn.Sequential(layer, nn.GroupNorm(8, layer.out_channels), nn.GELU()) for layer in layers)
        )
        super().__init__(trunk, nn.Conv2d(width // 4, keypoints, 1), nn.Conv2d(channels, keypoints, 1, bias=False))

    def describe(self, features: Tensor) -> list[Tensor]:
        return [self.trunk(features), features]

    def read(self, maps: Sequence[Tensor]) -> Tensor:
        heighten, widen = (_bicubic(side, maps[1].device) for side in maps[1].shape[2:])
        # Scaled so that one learning rate suits both readouts, though this one sums many more channels.
        coarse = self.readout[1](maps[1]) * (2 / maps[1].shape[1] ** 0.5)
        return self.readout[0](maps[0]) + heighten @ coarse @ widen.T


def _doubling(inputs: int, outputs: int) -> nn.ConvTranspose2d:
    return nn.ConvTranspose2d(inputs, outputs, 4, stride=2, padding=1, bias=False)


def _bicubic(patches: int, device: torch.device) -> Tensor:
    """The (4 * patches, patches) matrix that upsamples one axis. Its gradient is far quicker than `interpolate`'s."""
    identity = torch.eye(patches, device=device)[None, None]
    return functional.interpolate(identity, scale_factor=(4, 1), mode="bicubic")[0, 0]


def build_decoder(config: ModelConfig, channels: int, keypoints: int) -> Decoder:
    """The decoder that the config names, for a backbone with this many output channels."""
    if config.decoder == "fused":
        return FusedDecoder(channels, keypoints, config.decoder_width)
    if config.decoder == "simple":
        return SimpleDecoder(channels, keypoints)
    if config.decoder == "classic":
        halves = [(_doubling(inputs, 256), nn.BatchNorm2d(256), nn.ReLU()) for inputs in (channels, 256)]
        return Decoder(nn.Sequential(*halves[0], *halves[1]), nn.Conv2d(256, keypoints, 1))
    return Decoder(nn.Identity(), nn.Conv2d(channels, keypoints, 1))
