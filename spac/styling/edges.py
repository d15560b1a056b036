"""HED edges for many pictures at once."""

import hashlib
from collections import OrderedDict
from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional

from spac.core.arrays import Array

_REMEMBERED_MAPS = 256


class EdgeDetector:
    """controlnet-aux's HED network, without the resizing of its `HEDdetector`, which would move labels.

    Recent maps are remembered, so a repainted sample or a repeated background costs nothing.
    """

    def __init__(self, network: torch.nn.Module) -> None:
        self._network = network
        self._known: OrderedDict[tuple[bytes, tuple[int, ...]], Array] = OrderedDict()

    def __call__(self, pictures: Sequence[Array]) -> list[Array]:
        """(H, W) uint8 edges of (H, W, 3) uint8 pictures that share one size."""
        keys = [(hashlib.sha256(picture.tobytes()).digest(), picture.shape) for picture in pictures]
        if new := {key: picture for key, picture in zip(keys, pictures, strict=True) if key not in self._known}:
            self._known.update(zip(new, self._detect(np.stack(list(new.values()))), strict=True))
        maps = [self._known[key] for key in keys]
        for key in keys:
            self._known.move_to_end(key)
        while len(self._known) > _REMEMBERED_MAPS:
            self._known.popitem(last=False)
        return maps

    @torch.inference_mode()
    def _detect(self, pictures: Array) -> Array:
        # The network takes values up to 255 and has no normalising layers, so it stays in float32.
        batch = torch.from_numpy(pictures).to(next(self._network.parameters()).device).permute(0, 3, 1, 2).float()
        logits = [functional.interpolate(scale, batch.shape[2:], mode="bilinear") for scale in self._network(batch)]
        return (torch.cat(logits, dim=1).mean(dim=1).sigmoid() * 255).byte().cpu().numpy()
