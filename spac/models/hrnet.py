"""timm's HRNet, cut down to its highest-resolution output."""

from collections.abc import Sequence
from typing import Any

import timm
from torch import Tensor, nn

_STAGES = (
    ("conv1", "bn1", "conv2", "bn2", "layer1"),
    ("transition1", "stage2"),
    ("transition2", "stage3"),
    ("transition3", "stage4"),
)


class HRNet(nn.Module):
    """Turns (B, 3, H, W) pictures into (B, C, H / 4, W / 4) features."""

    def __init__(self, backbone: str) -> None:
        super().__init__()
        name = backbone.replace("-", "_")
        self.body: Any = timm.create_model(name, features_only=True, feature_location="", out_indices=(1,))
        # The last exchange also feeds three coarser outputs, which nothing reads.
        last: Any = self.body.get_submodule("stage4.2")
        last.fuse_layers = last.fuse_layers[:1]
        self.channels = int(backbone.rpartition("w")[2])

    def forward(self, pixels: Tensor) -> Tensor:
        return self.body(pixels)[0]

    def stages(self) -> Sequence[list[nn.Parameter]]:
        """The parameters of the four stages, from the input up."""
        return [[p for name in names for p in getattr(self.body, name).parameters()] for names in _STAGES]
