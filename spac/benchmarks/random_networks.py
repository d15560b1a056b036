"""The painter's networks with random weights: at full size to time them, and tiny to test the wiring.

They paint noise. A network's time depends on its shape and not on what it has learnt.
"""

import string
from typing import Any

import torch
from diffusers import AutoencoderKL, AutoencoderTiny, ControlNetModel, PNDMScheduler, UNet2DConditionModel
from diffusers.pipelines.stable_diffusion.safety_checker import StableDiffusionSafetyChecker
from transformers import CLIPConfig, CLIPImageProcessor, CLIPTextConfig, CLIPTextModel, CLIPTokenizer

from spac.styling.networks import hed_module

# Where Stable Diffusion 1.5 differs from each class's defaults.
FULL: dict[str, dict[str, Any]] = {
    "unet": {"cross_attention_dim": 768},
    "up": {},
    "hint": {},
    "vae": {"block_out_channels": (128, 256, 512, 512), "layers_per_block": 2},
    "decoder": {},
    "text": {"hidden_size": 768, "intermediate_size": 3072, "num_attention_heads": 12},
    "vision": {
        "hidden_size": 1024,
        "intermediate_size": 4096,
        "num_attention_heads": 16,
        "num_hidden_layers": 24,
        "patch_size": 14,
        "image_size": 224,
    },
}
_TINY_TRANSFORMER = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2, "num_hidden_layers": 1}
TINY: dict[str, dict[str, Any]] = {
    "unet": {
        "cross_attention_dim": 16,
        "block_out_channels": (8, 16),
        "layers_per_block": 1,
        "norm_num_groups": 4,
        "attention_head_dim": 2,
        "down_block_types": ("DownBlock2D", "CrossAttnDownBlock2D"),
    },
    "up": {"up_block_types": ("CrossAttnUpBlock2D", "UpBlock2D")},
    "hint": {"conditioning_embedding_out_channels": (8, 8, 8, 8)},
    "vae": {"block_out_channels": (8, 8, 8, 8), "norm_num_groups": 4},
    "decoder": {"encoder_block_out_channels": (8, 8, 8, 8), "decoder_block_out_channels": (8, 8, 8, 8)},
    "text": _TINY_TRANSFORMER | {"vocab_size": 256, "bos_token_id": 0, "eos_token_id": 1},
    "vision": _TINY_TRANSFORMER | {"patch_size": 16, "image_size": 32},
}


def stable_diffusion(shapes: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """The components of a `StableDiffusionPipeline`."""
    letters = [letter + end for letter in string.printable[:94] for end in ("", "</w>")]
    vocabulary = {token: index for index, token in enumerate(["<|startoftext|>", "<|endoftext|>", *letters])}
    side = shapes["vision"]["image_size"]
    blocks = {"down_block_types": ("DownEncoderBlock2D",) * 4, "up_block_types": ("UpDecoderBlock2D",) * 4}
    schedule = {"beta_start": 0.00085, "beta_end": 0.012, "beta_schedule": "scaled_linear", "steps_offset": 1}
    with torch.device("cpu"):
        scheduler = PNDMScheduler(**schedule, skip_prk_steps=True)
    scheduler.register_to_config(clip_sample=False)
    return {
        "unet": UNet2DConditionModel(sample_size=64, **shapes["unet"], **shapes["up"]).eval(),
        "vae": AutoencoderKL(sample_size=512, **blocks, **shapes["vae"]).eval(),
        "text_encoder": CLIPTextModel(CLIPTextConfig(**shapes["text"])).eval(),
        "tokenizer": CLIPTokenizer(vocab=vocabulary, merges=[], model_max_length=77),
        "scheduler": scheduler,
        "safety_checker": StableDiffusionSafetyChecker(
            CLIPConfig(vision_config=shapes["vision"], projection_dim=shapes["text"]["hidden_size"])
        ).eval(),
        "feature_extractor": CLIPImageProcessor(size={"shortest_edge": side}, crop_size=side),
    }


def controlnet(shapes: dict[str, dict[str, Any]]) -> ControlNetModel:
    """Unlike a fresh ControlNet, whose last layers are zeros, this one has an effect."""
    model = ControlNetModel(**shapes["unet"], **shapes["hint"])
    for part in (model.controlnet_cond_embedding, model.controlnet_down_blocks, model.controlnet_mid_block):
        _keep_signal(part)
    return model.eval()


def tiny_decoder(shapes: dict[str, dict[str, Any]]) -> AutoencoderTiny:
    return AutoencoderTiny(**shapes["decoder"]).eval()


def hed() -> torch.nn.Module:
    """Always full size, as controlnet-aux has no other. Its maps vary with the picture, short of black and white."""
    network = hed_module().ControlNetHED_Apache2()
    _keep_signal(network)
    with torch.no_grad():
        network.block1.convs[0].weight /= 128
    return network.eval()


def _keep_signal(network: torch.nn.Module) -> None:
    """torch's default weights shrink a signal at each convolution, until the input no longer matters."""
    for layer in network.modules():
        if isinstance(layer, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(layer.weight)
