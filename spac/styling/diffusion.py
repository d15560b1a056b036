"""ControlNet and Bi-ControlNet: batches of renders through a diffusers pipeline."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import Any

import numpy as np
import torch
from diffusers.models.attention import BasicTransformerBlock
from diffusers.models.resnet import ResnetBlock2D

from spac.core.arrays import Array
from spac.core.errors import SpacError
from spac.core.sample import Sample
from spac.styling import controls
from spac.styling.controls import EdgeMaps, Size
from spac.styling.networks import RESERVED_BYTES, Networks
from spac.styling.presets import PaintRecipe
from spac.styling.settings import StyleSettings

log = logging.getLogger(__name__)


_REMEMBERED_PROMPTS = 512
_COMPILED_SHAPES = 128  # the UNet's blocks come in more shapes than torch.compile allows for by default


_LARGEST_BATCH = 16
_BYTES_PER_PIXEL = 800  # for each byte of the weights' type: half as much again as an H100 was seen to use


@dataclass(frozen=True, eq=False)
class Request:
    """One picture to paint."""

    sample: Sample
    prompt: str
    seed: int


class DiffusionStylizer:
    """Paints over renders. Like its pipeline, it serves one thread at a time."""

    def __init__(self, settings: StyleSettings, networks: Networks) -> None:
        self._settings, self._recipe = settings, settings.recipe
        self._pipeline, self._edges = networks.pipeline, networks.edges
        self._embedding = lru_cache(_REMEMBERED_PROMPTS)(self._embed)
        self.device: torch.device = self._pipeline._execution_device  # offloaded networks rest on the CPU
        resting = self._pipeline.device
        self.batch_size = self._recipe.batch_size or fitting_batch_size(self._recipe, resting, self._pipeline.dtype)
        tune(self._pipeline, compile_blocks=settings.compile)

    def paint(self, requests: Sequence[Request]) -> list[Array | None]:
        """Pictures of their samples' sizes. None stands for one that the safety checker blanked, or that overflowed."""
        pictures: list[Array | None] = []
        for size, group in groupby(requests, lambda request: self._canvas(request.sample)):
            waiting = list(group)
            while batch := waiting[: self.batch_size]:
                try:
                    pictures += self._paint_batch(batch, size)
                    del waiting[: len(batch)]
                except torch.OutOfMemoryError as error:
                    if self.batch_size == 1:
                        raise SpacError("The GPU has too little memory for one picture. Lower --resolution.") from error
                    self.batch_size //= 2
                    log.warning("The GPU ran out of memory: going on with batches of %d.", self.batch_size)
        return pictures

    def edge_maps(self, sample: Sample) -> EdgeMaps:
        return controls.edge_maps(sample, self._recipe.resolution, self._edges)

    def interrupt(self) -> None:
        """From another thread: skip the steps that are left of the batch in hand."""
        self._pipeline._interrupt = True

    def seconds_per_picture(self, request: Request) -> float:
        """An estimate, from a painting of two steps."""
        step_ends = []

        def note_time(_pipeline: Any, _step: int, _timestep: int, tensors: dict[str, Any]) -> dict[str, Any]:
            step_ends.append(time.perf_counter())
            return tensors

        start = time.perf_counter()
        trial = {"num_inference_steps": 2, "callback_on_step_end": note_time}
        arguments = self._arguments([request], self._canvas(request.sample)) | trial
        self._pipeline(**arguments | ({"strength": 1.0} if self._recipe.from_render else {}))
        steps = int(self._recipe.steps * (self._recipe.from_render or 1))
        return time.perf_counter() - start + (steps - 2) * (step_ends[1] - step_ends[0])

    def _canvas(self, sample: Sample) -> Size:
        return controls.canvas_size(sample.image, self._recipe.resolution)

    def _paint_batch(self, requests: list[Request], size: Size) -> list[Array | None]:
        # Compiled blocks serve one batch size, and filling a short batch is far cheaper than compiling again.
        filler = requests[:1] * (self.batch_size - len(requests)) if self._settings.compile else []
        with torch._dynamo.config.patch(recompile_limit=_COMPILED_SHAPES):
            output = self._pipeline(**self._arguments(requests + filler, size))
        finite = output.images.isfinite().flatten(1).all(dim=1).tolist()
        flagged = output.nsfw_content_detected or [False] * len(finite)
        pictures = (output.images.float() * 255).round().byte().permute(0, 2, 3, 1).contiguous().cpu().numpy()
        return [
            controls.stretch(picture, request.sample.image.shape[1::-1]) if is_finite and not is_flagged else None
            for request, picture, is_finite, is_flagged in zip(requests, pictures, finite, flagged, strict=False)
        ]

    def _arguments(self, requests: Sequence[Request], size: Size) -> dict[str, Any]:
        recipe, samples = self._recipe, [request.sample for request in requests]
        find_edges = controls.merged_edges if self._settings.style == "bi-controlnet" else controls.plain_edges
        control: Any = self._tensor(find_edges(samples, size, self._edges))
        scale: float | list[float] = float(recipe.control_scale)
        if recipe.depth_controlnet:
            control = [control, self._tensor([controls.depth_control(sample, size) for sample in samples])]
            scale = [float(recipe.control_scale), float(recipe.depth_scale)]
        arguments = {
            "prompt_embeds": torch.cat([self._embedding(request.prompt) for request in requests]),
            "negative_prompt_embeds": torch.cat([self._embedding(recipe.negative_prompt)] * len(requests)),
            # Noise is drawn on the CPU, so that a seed means the same on every device and in every batch.
            "generator": [torch.Generator().manual_seed(request.seed) for request in requests],
            "width": size[0],
            "height": size[1],
            "num_inference_steps": recipe.steps,
            "guidance_scale": recipe.guidance,
            "controlnet_conditioning_scale": scale,
            "output_type": "pt",
        }
        if recipe.from_render is None:
            return arguments | {"image": control}
        renders = self._tensor([controls.stretch(sample.image, size) for sample in samples])
        return arguments | {"image": renders, "control_image": control, "strength": recipe.from_render}

    def _tensor(self, pictures: Sequence[Array]) -> torch.Tensor:
        """(B, 3, H, W) from 0 to 1, of grey or RGB pictures."""
        batch = torch.from_numpy(np.stack([np.atleast_3d(picture) for picture in pictures])).to(self.device)
        return batch.permute(0, 3, 1, 2).expand(-1, 3, -1, -1).contiguous() / 255

    @torch.no_grad()
    def _embed(self, prompt: str) -> torch.Tensor:
        return self._pipeline.encode_prompt(prompt, self.device, 1, do_classifier_free_guidance=False)[0]


def fitting_batch_size(recipe: PaintRecipe, device: torch.device, dtype: torch.dtype) -> int:
    """As many pictures as the GPU's free memory holds. One picture already keeps a CPU or an Apple GPU busy."""
    if device.type != "cuda":
        return 1
    spare = torch.cuda.mem_get_info(device)[0] - RESERVED_BYTES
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
