"""The network of `spac distill`: a shortened ResNet-18 that knows which crops are unlike those that it learned from.

It is our own module because timm takes seconds to import. A test holds its stages to timm's.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

FAMILIARITY = "backbone.familiarity."
# Each stage's channels and blocks. Three of the eight blocks are left out, for a third of the time.
_STAGES = ((64, 1), (128, 1), (256, 2), (512, 1))
_WIDTH = 96
# Times the distance that held-out crops reach. Another light gives up to 1.3, and other species 2.2.
_FADING = (1.5, 2.0)
_LEAST_TRUST = 0.05  # flat heatmaps whose peaks stay in place


class NormedConvolution(nn.Sequential):
    """A convolution and a batch norm. Leaving training folds them into one, so prediction pays nothing for the norm."""

    def __init__(self, inputs: int, outputs: int, side: int, stride: int = 1) -> None:
        super().__init__(nn.Conv2d(inputs, outputs, side, stride, side // 2, bias=False), nn.BatchNorm2d(outputs))
        self._folded: dict[torch.dtype, tuple[Tensor, ...]] = {}
        self._stride, self._padding = stride, side // 2

    def train(self, mode: bool = True) -> "NormedConvolution":
        super().train(mode)
        self._folded = {}
        if not mode:
            one = nn.utils.fuse_conv_bn_eval(*self)
            self._folded[torch.float32] = one.weight.data.contiguous(memory_format=torch.channels_last), one.bias.data
        return self

    def forward(self, x: Tensor) -> Tensor:
        if not self._folded:
            return super().forward(x)
        if x.dtype not in self._folded:  # autocast would convert the weights again for every frame
            self._folded[x.dtype] = tuple(tensor.to(x) for tensor in self._folded[torch.float32])
        weight, bias = (tensor.to(x.device) for tensor in self._folded[x.dtype])
        return functional.conv2d(x, weight, bias, self._stride, self._padding)


class ResidualBlock(nn.Module):
    """Two convolutions, added to their input. One that widens the map also halves its sides."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.conv1 = NormedConvolution(inputs, outputs, 3, 1 if inputs == outputs else 2)
        self.conv2 = NormedConvolution(outputs, outputs, 3)
        self.downsample = nn.Identity() if inputs == outputs else NormedConvolution(inputs, outputs, 1, 2)

    def forward(self, x: Tensor) -> Tensor:
        return (self.conv2(self.conv1(x).relu_()) + self.downsample(x)).relu_()


class Familiarity(nn.Module):
    """Trust in a crop, which falls as its mean features leave the usual ones. Until it is fitted, it trusts them all.

    A small network finds its one animal in anything, and is as sure of a monkey's paws as of a tiger's.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.centre, self.scale = nn.Buffer(torch.zeros(channels)), nn.Buffer(torch.zeros(channels))

    def forward(self, features: Tensor) -> Tensor:
        """(B,) from (B, C)."""
        start, end = _FADING
        return ((end - self._distance(features)) / (end - start)).clamp(_LEAST_TRUST, 1.0)

    def fit(self, learned: Tensor, held: Tensor) -> None:
        """From the (N, C) features of crops that the network learned from, and of like ones that it did not."""
        variance = learned.var(0)
        self.centre[:], self.scale[:] = learned.mean(0), (variance + 0.1 * variance.mean() + 1e-6).rsqrt()
        self.scale.div_(max(self._distance(features).quantile(0.95).item() for features in (learned, held)) or 1)

    def _distance(self, features: Tensor) -> Tensor:
        return ((features - self.centre) * self.scale).square().mean(1).sqrt()


class ResNet(nn.Module):
    """Turns (B, 3, H, W) pictures into (B, C, H / 4, W / 4) features, which fade for a strange picture."""

    channels = _WIDTH

    def __init__(self) -> None:
        super().__init__()
        widths = [width for width, _ in _STAGES]
        self.conv1 = NormedConvolution(3, widths[0], 7, 2)
        self.layers = nn.ModuleList(
            nn.Sequential(*(ResidualBlock(*pair) for pair in pairwise([before, *[width] * blocks])))
            for before, (width, blocks) in zip([widths[0], *widths], _STAGES, strict=False)
        )
        self.sideways = nn.ModuleList(NormedConvolution(width, _WIDTH, 1) for width in widths)
        self.mixing = nn.ModuleList(NormedConvolution(_WIDTH, _WIDTH, 3) for _ in widths[1:])
        self.familiarity = Familiarity(widths[-2])
        self.to(memory_format=torch.channels_last)

    def maps(self, pixels: Tensor) -> list[Tensor]:
        """Each stage's output, from the finest."""
        maps = [functional.max_pool2d(self.conv1(pixels), 3, 2, 1).relu_()]
        for layer in self.layers:
            maps.append(layer(maps[-1]))
        return maps[1:]

    def forward(self, pixels: Tensor) -> Tensor:
        maps = self.maps(pixels)
        *finer, x = (layer(one) for layer, one in zip(self.sideways, maps, strict=True))
        for mix, one in zip(self.mixing, reversed(finer), strict=True):
            x = one + functional.interpolate(mix(x.relu()), one.shape[2:], mode="bilinear")
        trust = self.familiarity(maps[-2].detach().float().mean((2, 3)))
        return x.relu() * trust.to(x.dtype)[:, None, None, None]

    def stages(self) -> Sequence[list[nn.Parameter]]:
        """The parameters of the four stages, from the input up, and then of the layers that join them."""
        first, *others = self.layers
        groups: list[list[nn.Module]] = [[self.conv1, first], *([one] for one in others), [self.sideways, self.mixing]]
        return [[parameter for module in group for parameter in module.parameters()] for group in groups]


def resnet_state(foreign: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The tensors of timm's or torchvision's ResNet-18."""

    def renamed(name: str) -> str:
        name = re.sub(r"bn(\d)", r"conv\1.1", re.sub(r"conv(\d)", r"conv\1.0", name))
        return re.sub(r"^layer(\d)", lambda found: f"layers.{int(found[1]) - 1}", name)

    return {f"backbone.{renamed(name)}": tensor for name, tensor in foreign.items()}


def is_joining(name: str) -> bool:
    """Whether a tensor of this name is one that no pretrained ResNet has."""
    return name.startswith(("backbone.sideways.", "backbone.mixing.", FAMILIARITY))
