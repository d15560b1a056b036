"""Other libraries' backbone weights, under our names."""

import math
import re
from pathlib import Path

import torch

from spac.core.errors import SpacError
from spac.models.config import TransformerShape
from spac.models.files import PREPROCESSOR_FILE, read_beside
from spac.models.network import State

AP10K_EXPERT = 3  # ViTPose+ was trained on COCO, AI Challenger, MPII, AP-10K, APT-36K and WholeBody, in this order

# Applied in order. They cover transformers' spellings, old and new, and that of timm, MAE and the original ViTPose.
_RENAMES = (
    (r"^(backbone|vit|dinov2)\.", ""),
    (r"^(embeddings\.patch_embeddings\.projection|patch_embed\.proj)", "patches"),
    (r"^(embeddings\.position_embeddings|pos_embed)", "positions"),
    (r"^(embeddings\.)?cls_token", "class_token"),
    (r"^(layernorm|last_norm)", "norm"),
    (r"^(encoder\.)?layers?\.", "blocks."),
    (r"layernorm_before", "norm1"),
    (r"layernorm_after", "norm2"),
    (r"attention\.(attention\.)?([qkv])(uery|ey|alue|_proj)", r"\2"),
    (r"attention\.(output\.dense|o_proj)", "proj"),
    (r"intermediate\.dense", "fc1"),
    (r"output\.dense", "fc2"),
    (r"(layer_scale|ls)(\d)\.(lambda1|gamma)", r"scale\2"),
    (r"\.(attn|mlp)\.", "."),
)


def hrnet_state(foreign: State) -> State:
    """The tensors of a timm or mmpose HRNet."""
    return {f"backbone.body.{name.removeprefix('backbone.')}": tensor for name, tensor in foreign.items()}


def transformer_state(foreign: State, weights: Path) -> tuple[State, TransformerShape]:
    """The tensors and shape of a DINOv2, ViT, MAE or ViTPose backbone that was read from the file `weights`."""
    state = {_renamed(name): tensor for name, tensor in foreign.items()}
    if (
        not {"patches.weight", "positions", "blocks.0.fc1.weight"} <= state.keys()
        or "embeddings.register_tokens" in state
    ):
        raise SpacError(f"{weights} does not hold a plain DINOv2, ViT, MAE or ViTPose backbone.")
    config = read_beside(weights)
    config = config.get("backbone_config") or config
    # ViTPose has no class token, though some of its checkpoints still carry one.
    is_vitpose = "class_token" not in state or any("last_norm" in name for name in foreign)
    _join_layers(state)
    _lay_out_positions(state, is_vitpose, config.get("image_size", (256, 192)), weights)
    width, _, patch, _ = state["patches.weight"].shape
    depth = sum(name.endswith("fc1.weight") and name.startswith("blocks.") for name in state)
    last_read = (config.get("out_indices") or [depth])[-1]
    deviation = read_beside(weights, PREPROCESSOR_FILE).get("image_std") or config.get("pretrained_cfg", {}).get("std")
    shape = TransformerShape(
        width=width,
        depth=last_read if is_vitpose and last_read > 0 else depth,
        heads=config.get("num_attention_heads") or ((12 if width < 1024 else 16) if is_vitpose else width // 64),
        patch=patch,
        mlp_width=len(state["blocks.0.fc1.weight"]),
        class_token=not is_vitpose,
        layer_scale="blocks.0.scale1" in state,
        patch_padding=2 if is_vitpose else 0,
        epsilon=config.get("layer_norm_eps", 1e-12 if config.get("model_type", "").startswith("vit") else 1e-6),
        unit_range=deviation == [0.5, 0.5, 0.5],
    )
    return {f"backbone.{name}": tensor for name, tensor in state.items()}, shape


def _renamed(name: str) -> str:
    for pattern, replacement in _RENAMES:
        name = re.sub(pattern, replacement, name)
    return name


def _join_layers(state: State) -> None:
    """Make one layer of query, key and value, and one of ViTPose+'s shared and animal outputs."""
    for name in list(state):
        if ".q." in name:
            state[name.replace(".q.", ".qkv.")] = torch.cat([state[name.replace(".q.", f".{x}.")] for x in "qkv"])
        elif ".fc2." in name and (expert := name.replace(".fc2.", f".experts.{AP10K_EXPERT}.")) in state:
            state[name] = torch.cat([state[name], state[expert]])


def _lay_out_positions(state: State, is_vitpose: bool, image_size: tuple[int, int], weights: Path) -> None:
    """Turn the list of position vectors into a grid. Its first belongs to the class token, or in ViTPose to all."""
    first, rest = state["positions"].float().tensor_split([1], dim=1)
    count = rest.shape[1]
    if is_vitpose:
        rest, rows = rest + first, image_size[0] // state["patches.weight"].shape[-1]
    else:
        state["class_token"], rows = state["class_token"] + first, math.isqrt(count)
    if count % rows:
        raise SpacError(f"The {count} positions in {weights} do not form a grid of {rows} rows.")
    state["positions"] = rest.transpose(1, 2).unflatten(2, (rows, -1))
