"""Linear layers whose weights stay frozen while a low-rank change to them is learned (LoRA)."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


class _AdaptedProduct(torch.autograd.Function):
    """`x @ (weight + up @ down).T + bias`, with one large product each way and no gradient for `weight`."""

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
        self._merged: Tensor | None = None

    def merged(self) -> Tensor:
        """The one weight that does the work of all three."""
        return torch.addmm(self.weight, self.up, self.down).detach()

    def train(self, mode: bool = True) -> "AdaptedLinear":
        """Leaving training merges the adapter into one weight, so prediction pays nothing for it."""
        self._merged = None if mode else self.merged()
        return super().train(mode)

    def forward(self, x: Tensor) -> Tensor:
        if self._merged is not None:
            return functional.linear(x, self._merged.to(x.device), self.bias)
        return _AdaptedProduct.apply(x, self.weight, self.bias, self.down, self.up)
