"""One plain vision transformer that runs DINOv2, MAE, ViT and ViTPose weights.

transformers' own classes rename their layers between versions, which would orphan saved adapters, and take seconds to
import. The tests hold this one to their outputs.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from spac.core.errors import SpacError
from spac.models.config import ModelConfig, TransformerShape

_FEW_TOKENS = 800  # the weights between this many are small enough to hold whole


class Block(nn.Module):
    """Attention, then a two-layer network, each added to the tokens."""

    def __init__(self, shape: TransformerShape, rank: int) -> None:
        super().__init__()

        def linear(inputs: int, outputs: int) -> nn.Linear:
            return AdaptedLinear(inputs, outputs, rank) if rank else nn.Linear(inputs, outputs)

        width, self.heads = shape.width, shape.heads
        self.norm1, self.norm2 = nn.LayerNorm(width, shape.epsilon), nn.LayerNorm(width, shape.epsilon)
        self.qkv, self.proj = linear(width, 3 * width), linear(width, width)
        self.fc1, self.fc2 = linear(width, shape.mlp_width), linear(shape.mlp_width, width)
        self.scale1, self.scale2 = (nn.Parameter(torch.ones(width)) if shape.layer_scale else None for _ in range(2))

    def forward(self, tokens: Tensor) -> Tensor:
        query, key, value = self.qkv(self.norm1(tokens)).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        tokens = _add(tokens, self.proj(attend(query, key, value)), self.scale1)
        return _add(tokens, self.fc2(functional.gelu(self.fc1(self.norm2(tokens)))), self.scale2)


def attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """(B, N, heads * C) from (B, heads, N, C) queries, keys and values."""
    if query.is_cpu and query.dtype == torch.bfloat16 and key.shape[2] <= _FEW_TOKENS:
        # torch's own takes up to twice as long here. One picture's weights at a time stay in the cache.
        key = key - key.detach().mean(2, keepdim=True)  # the same weights, from products that round less
        pictures = zip(query * query.shape[-1] ** -0.5, key, value, strict=True)
        return torch.stack([((q @ k.mT).softmax(-1) @ v).transpose(0, 1) for q, k, v in pictures]).flatten(2)
    return functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)


def _add(tokens: Tensor, change: Tensor, scale: Tensor | None) -> Tensor:
    return tokens + change if scale is None else torch.addcmul(tokens, change, scale)


def middle(maps: Tensor, shape: Sequence[int]) -> Tensor:
    """The middle rows and columns of (..., H, W) maps."""
    top, left = ((whole - part) // 2 for whole, part in zip(maps.shape[-2:], shape, strict=True))
    return maps[..., top : top + shape[0], left : left + shape[1]]


class Midway(NamedTuple):
    """A batch that has passed the lowest `depth` blocks."""

    depth: int
    grid: torch.Size  # rows and columns of patches
    tokens: Tensor
    tapped: tuple[Tensor, ...]


class Transformer(nn.Module):
    """Turns (B, 3, H, W) pictures into the (B, C, H / patch, W / patch) features of the tapped blocks."""

    def __init__(self, shape: TransformerShape, config: ModelConfig) -> None:
        super().__init__()
        depth = config.blocks or shape.depth
        taps = config.taps if config.decoder == "fused" else (-1,)
        if depth > shape.depth or any(not -depth <= tap < depth for tap in taps):
            raise SpacError(f"Cannot keep {depth} of {config.backbone}'s {shape.depth} blocks and read {taps} of them.")
        self.taps = {tap % depth for tap in taps}
        self.channels = shape.width * len(self.taps)
        self.first_adapted_block = config.first_adapted_block if config.rank else None
        columns, rows = (side // shape.patch for side in config.crop_size)
        self.patches = nn.Conv2d(3, shape.width, shape.patch, shape.patch, shape.patch_padding)
        self.positions = nn.Parameter(0.02 * torch.randn(1, shape.width, rows, columns))
        self.class_token = nn.Parameter(torch.zeros(1, 1, shape.width)) if shape.class_token else None
        ranks = [config.rank if index >= config.first_adapted_block else 0 for index in range(depth)]
        self.blocks = nn.ModuleList(Block(shape, rank) for rank in ranks)
        self.norm = nn.LayerNorm(shape.width, shape.epsilon)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.finish(self.begin(pixels, 0))

    def begin(self, pixels: Tensor, depth: int) -> Midway:
        """The work of the lowest `depth` blocks. Pictures smaller than a crop are taken for its middle."""
        patches = self.patches(pixels)
        tokens = (patches + middle(self.positions, patches.shape[2:])).flatten(2).transpose(1, 2)
        if self.class_token is not None:
            tokens = torch.cat([self.class_token.expand(tokens.shape[0], -1, -1), tokens], dim=1)
        return self._advance(Midway(0, patches.shape[2:], tokens, ()), depth)

    def finish(self, midway: Midway) -> Tensor:
        """The rest of the work."""
        tapped = self._advance(midway, len(self.blocks)).tapped
        features = [self.norm(tokens if self.class_token is None else tokens[:, 1:]) for tokens in tapped]
        return torch.cat(features, dim=-1).unflatten(1, midway.grid).permute(0, 3, 1, 2)

    def _advance(self, midway: Midway, depth: int) -> Midway:
        done, grid, tokens, tapped = midway
        for index in range(done, depth):
            tokens = self.blocks[index](tokens)
            if index in self.taps:
                tapped += (tokens,)
        return Midway(depth, grid, tokens, tapped)

    def stages(self) -> Sequence[list[nn.Parameter]]:
        """What each block may learn, from the input up. With adapters: those, its norms and its scales."""
        stages = [
            [parameter for name, parameter in block.named_parameters() if self._learns(index, name)]
            for index, block in enumerate(self.blocks)
        ]
        if self.first_adapted_block is None:
            stages[0] += [*self.patches.parameters(), *self.parameters(recurse=False)]
        stages[-1] += self.norm.parameters()
        return stages

    def _learns(self, block: int, name: str) -> bool:
        if self.first_adapted_block is None:
            return True
        return block >= self.first_adapted_block and (name.startswith(("norm", "scale")) or is_adapter(name))


def is_adapter(name: str) -> bool:
    """Whether a tensor of this name belongs to an adapter."""
    return name.endswith((".down", ".up"))


class _AdaptedProduct(torch.autograd.Function):
    """`x @ (weight + up @ down).T + bias`, with one large product each way and no gradient for `weight`.

    On a CPU, a training step takes a tenth less time than with autograd's own gradients.
    """

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor, down: Tensor, up: Tensor) -> Tensor:
        merged = torch.addmm(weight, up, down)
        x = x.to(merged.dtype)  # under autocast, the lower precision
        context.save_for_backward(x, merged, down.to(x.dtype), up.to(x.dtype))
        return functional.linear(x, merged, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, merged, down, up = context.saved_tensors
        rows, slopes = x.flatten(0, -2), gradient.flatten(0, -2)
        return gradient @ merged, None, None, (slopes @ up).T @ rows, slopes.T @ (rows @ down.T)


class AdaptedLinear(nn.Linear):
    """A frozen linear layer plus `up @ down`, which starts at zero."""

    def __init__(self, inputs: int, outputs: int, rank: int) -> None:
        super().__init__(inputs, outputs)
        self.down = nn.Parameter(torch.randn(rank, inputs) / inputs**0.5)
        self.up = nn.Parameter(torch.zeros(outputs, rank))
        self._merged: dict[torch.dtype, Tensor] = {}

    def merged(self) -> Tensor:
        """The one weight that does the work of all three."""
        return torch.addmm(self.weight, self.up, self.down).detach()

    def train(self, mode: bool = True) -> "AdaptedLinear":
        """Leaving training merges the adapter into one weight, so prediction pays nothing for it."""
        self._merged = {} if mode else {torch.float32: self.merged()}
        return super().train(mode)

    def forward(self, x: Tensor) -> Tensor:
        if not self._merged:
            return _AdaptedProduct.apply(x, self.weight, self.bias, self.down, self.up)
        kind = x.device.type
        dtype = torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else x.dtype
        if dtype not in self._merged:  # autocast would convert the weight again for every crop
            self._merged[dtype] = self._merged[torch.float32].to(x.device, dtype)
        return functional.linear(x, self._merged[dtype].to(x.device), self.bias)
