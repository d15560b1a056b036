"""The diffusion and HED networks, from the Hub or from folders. Whatever fails to load stops the run, by name."""

import hashlib
import logging
import re
import sys
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from importlib.metadata import distribution
from pathlib import Path
from textwrap import shorten
from types import ModuleType
from typing import Any

import diffusers
import numpy as np
import torch
from diffusers.utils import logging as diffusers_logging
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch.nn import functional

from spac.core.arrays import Array
from spac.core.errors import SpacError
from spac.core.sources import announce_download, hub_hint, hub_id, is_hub_id
from spac.styling.presets import HED_FILE, LORA_FILE, PaintRecipe

log = logging.getLogger(__name__)

RESERVED_BYTES = 1.5e9  # of the GPU's memory: for decoding, and for the guard's model
_REMEMBERED_MAPS = 256
_LONGEST_REASON = 200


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


@dataclass(frozen=True, eq=False)
class Networks:
    """A recipe's models, on their device."""

    pipeline: Any  # a diffusers ControlNet pipeline
    edges: EdgeDetector


def load_networks(recipe: PaintRecipe, device: torch.device) -> Networks:
    dtype = torch.float16 if recipe.half_precision and device.type != "cpu" else torch.float32
    edges = load_edge_detector(recipe.hed, device)
    controlnet = _load_model(diffusers.ControlNetModel, recipe.controlnet, "--controlnet", dtype)
    if recipe.depth_controlnet:
        depth = _load_model(diffusers.ControlNetModel, recipe.depth_controlnet, "--depth-controlnet", dtype)
        controlnet = [controlnet, depth]
    decoder = recipe.decoder and _load_model(diffusers.AutoencoderTiny, recipe.decoder, "--decoder", dtype)
    with _loading(recipe.diffusion_model, "--diffusion-model") as place:
        pipeline = _pipeline_class(recipe).from_pretrained(
            place, controlnet=controlnet, dtype=dtype, use_safetensors=True
        )
        if decoder:
            pipeline.vae = decoder
        fits = _fits(pipeline, device)
        pipeline.to(device if fits else "cpu")
    _require_one_family(pipeline, recipe)
    with _quietly():
        if recipe.lora:
            _merge_lora(pipeline, recipe.lora)
        pipeline.scheduler = getattr(diffusers, recipe.scheduler).from_config(pipeline.scheduler.config)
    if not fits:
        log.warning("The GPU is too small for all the networks at once. They will take turns on it, which is slower.")
        pipeline.enable_model_cpu_offload(device=device)
    return Networks(pipeline, edges)


def _fits(pipeline: Any, device: torch.device) -> bool:
    """Whether the GPU has room for every network, and for the work."""
    networks = [part for part in pipeline.components.values() if isinstance(part, torch.nn.Module)]
    weights = sum(tensor.nbytes for network in networks for tensor in network.parameters())
    return device.type != "cuda" or weights + RESERVED_BYTES <= torch.cuda.mem_get_info(device)[0]


def load_edge_detector(source: str | Path, device: torch.device | str = "cpu") -> EdgeDetector:
    """HED alone, which is small enough for any machine."""
    with _loading(str(source), "--hed") as place:
        weights = torch.load(_weights_file(place, HED_FILE), map_location="cpu", weights_only=True)
        network = hed_module().ControlNetHED_Apache2()
        network.load_state_dict(weights)
    return EdgeDetector(network.to(device).eval())


def hed_module() -> ModuleType:
    """`controlnet_aux.hed`, imported under another name so that the package's `__init__` does not run.

    That imports every other detector: it takes seconds, and fails on a torch without `jit.script`, such as 2.16.
    """
    package = ModuleType("_controlnet_aux")
    package.__path__ = [str(distribution("controlnet-aux").locate_file("controlnet_aux"))]
    sys.modules.setdefault(package.__name__, package)
    return import_module(f"{package.__name__}.hed")


def _pipeline_class(recipe: PaintRecipe) -> Any:
    if recipe.from_render is None:
        return diffusers.StableDiffusionControlNetPipeline
    return diffusers.StableDiffusionControlNetImg2ImgPipeline


def _load_model(kind: Any, source: str, flag: str, dtype: torch.dtype) -> Any:
    with _loading(source, flag) as place:
        model, report = kind.from_pretrained(place, dtype=dtype, use_safetensors=True, output_loading_info=True)
        if report["missing_keys"]:
            raise ValueError(f"it lacks {len(report['missing_keys'])} of the weights of a {kind.__name__}")
    return model


def _require_one_family(pipeline: Any, recipe: PaintRecipe) -> None:
    controlnets = pipeline.controlnet.nets if recipe.depth_controlnet else [pipeline.controlnet]
    for source, controlnet in zip((recipe.controlnet, recipe.depth_controlnet), controlnets, strict=False):
        shapes = ("cross_attention_dim", "block_out_channels")
        if not all(
            torch.tensor(controlnet.config[key]).equal(torch.tensor(pipeline.unet.config[key])) for key in shapes
        ):
            raise SpacError(f"The ControlNet {source} was made for another model family than {recipe.diffusion_model}.")


def _merge_lora(pipeline: Any, source: str) -> None:
    with _loading(source, "--lora") as place:
        pipeline.load_lora_weights(load_file(_weights_file(place, LORA_FILE)))
        if not any(pipeline.get_list_adapters().values()):
            raise ValueError("none of its weights belong to this diffusion model")
        pipeline.fuse_lora()
        pipeline.unload_lora_weights()


def _weights_file(source: str, name: str) -> str | Path:
    path = Path(source)
    if path.exists():
        return path / name if path.is_dir() else path
    return hf_hub_download(source, name)


@contextmanager
def _loading(source: str, flag: str) -> Iterator[str]:
    """The path or owner/name to load. What goes wrong meanwhile is told in one line."""
    advice = f"Give {flag} another Hub id or a folder."
    if is_hub_id(source):
        announce_download(source)
    elif not Path(source).exists():
        raise SpacError(f"Cannot load {source}: there is no such file or folder. {advice}{hub_hint(source)}")
    try:
        yield hub_id(source)
    except torch.OutOfMemoryError:  # no fault of the model's
        raise
    # Four libraries read these files, and their errors share no base class.
    except Exception as error:
        first_sentence = re.split(r"\.\s", str(error))[0].rstrip(".") or type(error).__name__
        raise SpacError(f"Cannot load {source}: {shorten(first_sentence, _LONGEST_REASON)}. {advice}") from error


@contextmanager
def _quietly() -> Iterator[None]:
    """diffusers warns of what is meant here: a LoRA for the UNet alone, and settings that only PNDM uses."""
    verbosity = diffusers_logging.get_verbosity()
    diffusers_logging.set_verbosity_error()
    try:
        yield
    finally:
        diffusers_logging.set_verbosity(verbosity)
