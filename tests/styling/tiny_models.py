"""Tiny diffusion models of the real classes, saved as their repositories hold them."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from diffusers import StableDiffusionPipeline
from safetensors.torch import save_file

from spac.benchmarks import random_networks
from spac.benchmarks.random_networks import TINY
from spac.styling.presets import HED_FILE, LORA_FILE, MODEL_ROLES
from spac.styling.settings import StyleSettings

_SCRATCH = TemporaryDirectory(prefix="spac-tiny-diffusion-")


@cache
def tiny_folders():
    """A folder for each model role."""
    folders = {role: Path(_SCRATCH.name, role) for role in MODEL_ROLES}
    torch.manual_seed(0)
    pipeline = StableDiffusionPipeline(**random_networks.stable_diffusion(TINY))
    pipeline.save_pretrained(folders["diffusion_model"])
    for role in ("controlnet", "depth_controlnet"):
        controlnet = random_networks.controlnet(TINY)
        controlnet.controlnet_cond_embedding.conv_out.weight.data *= 30  # so that its picture outweighs the noise
        controlnet.save_pretrained(folders[role])
    random_networks.tiny_decoder(TINY).save_pretrained(folders["decoder"])
    for role in ("hed", "lora"):
        folders[role].mkdir()
    torch.save(random_networks.hed().state_dict(), folders["hed"] / HED_FILE)
    save_file(_lora(pipeline.unet), folders["lora"] / LORA_FILE)
    return folders


def tiny_options(**options):
    """Style options that paint in a fraction of a second. The guard is off, as these models paint noise."""
    roles = ["diffusion_model", "controlnet", "hed"]
    roles += ["lora", "decoder"] * (options.get("preset") == "fast") + ["depth_controlnet"] * options.get("depth", 0)
    quick = {"style": "bi-controlnet", "resolution": 64, "steps": 2, "guard": False}
    return {role: tiny_folders()[role] for role in roles} | quick | options


def tiny_settings(**options):
    return StyleSettings(**tiny_options(**options))


def _lora(unet, rank=2):
    """With kohya's key names, which most published LoRAs use."""
    weights = {}
    for name, layer in unet.named_modules():
        if name.endswith(("to_q", "to_v")):
            key = f"lora_unet_{name.replace('.', '_')}"
            weights[f"{key}.lora_down.weight"] = torch.randn(rank, layer.in_features)
            weights[f"{key}.lora_up.weight"] = torch.randn(layer.out_features, rank)
            weights[f"{key}.alpha"] = torch.tensor(float(rank))
    return weights
