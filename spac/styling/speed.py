"""What makes a pipeline quick without changing what it paints."""

import os
from typing import Any

import torch
from diffusers.models.attention import BasicTransformerBlock
from diffusers.models.resnet import ResnetBlock2D

from spac.styling.presets import Recipe

_LARGEST_BATCH = 16
_RESERVED_BYTES = 1.5e9  # for decoding, and for the guard's model
_BYTES_PER_PIXEL = 800  # for each byte of the weights' type: half as much again as an H100 was seen to use


def best_device() -> torch.device:
    """This process's own GPU under `accelerate launch`, else the first GPU, else the CPU."""
    if torch.cuda.is_available():
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count())
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def fitting_batch_size(recipe: Recipe, device: torch.device, dtype: torch.dtype) -> int:
    """As many pictures as the GPU's free memory holds. One picture already keeps a CPU or an Apple GPU busy."""
    if device.type != "cuda":
        return 1
    spare = torch.cuda.mem_get_info(device)[0] - _RESERVED_BYTES
    fitting = spare / (_BYTES_PER_PIXEL * dtype.itemsize * recipe.resolution**2)
    return max(1, min(_LARGEST_BATCH, int(fitting)))


def tune(pipeline: Any, *, compile_blocks: bool) -> None:
    """Prepare a pipeline for many batches."""
    pipeline.set_progress_bar_config(disable=True)
    # Decoding one picture at a time is as quick, and would otherwise set the peak of memory.
    pipeline.vae.enable_slicing()
    controlnets = getattr(pipeline.controlnet, "nets", [pipeline.controlnet])
    for controlnet in controlnets:
        if not isinstance(controlnet.controlnet_cond_embedding, _OncePerBatch):
            controlnet.controlnet_cond_embedding = _OncePerBatch(controlnet.controlnet_cond_embedding)
    if compile_blocks:
        for network in (pipeline.unet, *controlnets):
            _compile_blocks(network)


def _compile_blocks(network: torch.nn.Module) -> None:
    """Blocks of one shape share their code, so this takes a fraction of the time that the whole network would."""
    # Only compiled code can gain from this layout: without it, the layout is slower.
    network.to(memory_format=torch.channels_last)
    for block in network.modules():
        if isinstance(block, BasicTransformerBlock | ResnetBlock2D):
            block.compile(dynamic=False)


class _OncePerBatch(torch.nn.Module):
    """diffusers embeds the same full-size control picture at every step. This keeps the first result."""

    def __init__(self, embedding: torch.nn.Module) -> None:
        super().__init__()
        self.embedding = embedding
        self._last: tuple[torch.Tensor, torch.Tensor] | None = None

    def forward(self, control: torch.Tensor) -> torch.Tensor:
        if self._last is None or self._last[0] is not control:
            self._last = control, self.embedding(control)
        return self._last[1]
