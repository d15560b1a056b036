"""Networks that are ready to train: from another library's pretrained backbone, or from a pose model."""

import math
import re
from dataclasses import replace
from pathlib import Path

import torch

from spac.core.errors import SpacError
from spac.core.skeleton import Skeleton
from spac.core.sources import hub_id
from spac.models.checkpoints import PREPROCESSOR_FILE, read_beside, read_tensors
from spac.models.classifier import CLASSIFIER, KEYPOINT_ROWS
from spac.models.config import CONFIG_FILE, NO_WEIGHTS, ModelConfig, Pin, TransformerShape
from spac.models.network import READOUT, PoseNetwork, State
from spac.models.pins import STARTING_PINS, find_backbone, pin_of
from spac.models.resnet import FAMILIARITY, is_joining, resnet_state
from spac.models.transformer import AdaptedLinear, is_adapter

# Width, depth and heads.
SIZES = {"small": (384, 12, 6), "base": (768, 12, 12), "large": (1024, 24, 16)}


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


def read_backbone(config: ModelConfig, pin: Pin | None) -> tuple[State, TransformerShape | None, Path]:
    """The pretrained tensors that a config names, their shape if they are a transformer's, and their file."""
    path = find_backbone(config.weights, [CONFIG_FILE, PREPROCESSOR_FILE] if config.family == "vitpose" else [], pin)
    foreign, _ = read_tensors(path)
    if config.family == "resnet":
        return resnet_state(foreign), None, path
    return (hrnet_state(foreign), None, path) if config.family == "hrnet" else (*transformer_state(foreign, path), path)


def new_network(config: ModelConfig, keypoints: int) -> PoseNetwork:
    """A fresh decoder on the config's pretrained backbone."""
    patch = 14 if config.family == "dinov2" else 16
    if config.weights == NO_WEIGHTS:
        if config.family in ("hrnet", "resnet"):
            return PoseNetwork(config, None, keypoints)
        width, depth, heads = SIZES[config.backbone.partition("-")[2]]
        # Random weights are not worth freezing.
        return PoseNetwork(replace(config, rank=0), TransformerShape(width, depth, heads, patch, 4 * width), keypoints)
    state, shape, path = read_backbone(config, STARTING_PINS.get(config.weights))
    if shape and shape.patch != patch:
        raise SpacError(f"{config.weights} has patches of {shape.patch} pixels, but {config.backbone} has {patch}.")
    local = Path(config.weights).expanduser().exists()  # then the saved model must hold the weights itself
    name = backbone_name(config.family, shape) if shape else config.backbone
    network = PoseNetwork(
        replace(config, backbone=name, weights=NO_WEIGHTS if local else hub_id(config.weights)), shape, keypoints
    )
    network.pin = pin_of(path) if network.borrows_backbone else None
    fresh = {name for name in network.state_dict() if name.startswith(("decoder.", CLASSIFIER)) or is_adapter(name)}
    fresh |= set(filter(is_joining, network.state_dict()))
    network.load(state, config.weights, optional=fresh)
    return network


def backbone_name(family: str, shape: TransformerShape) -> str:
    """The family's member that is nearest in width to these weights."""
    return f"{family}-{min(SIZES, key=lambda size: abs(SIZES[size][0] - shape.width))}"


def continue_network(start: PoseNetwork, known: Skeleton | None, config: ModelConfig, wanted: Skeleton) -> PoseNetwork:
    """A copy of `start` for other keypoints, crop size or adapter rank. Keypoints keep their readout by name."""
    state = start.state_dict()
    if config.rank != start.config.rank:
        state = {name: tensor for name, tensor in state.items() if not is_adapter(name)}
        state |= {f"{name}.weight": m.merged() for name, m in start.named_modules() if isinstance(m, AdaptedLinear)}
        config = replace(config, weights=NO_WEIGHTS, classifier=False)  # the features that it reads will change
    network = PoseNetwork(config, start.shape, len(wanted))
    network.pin = start.pin if network.borrows_backbone else None
    if network.borrows_backbone and config.crop_size != start.config.crop_size:
        # Resample the original positions, as loading the saved model will.
        state["backbone.positions"] = read_backbone(config, network.pin)[0]["backbone.positions"]
    ours, theirs = wanted.shared_with(known) if known else ([], [])
    for name, fresh in network.state_dict().items():
        if name.startswith((READOUT, KEYPOINT_ROWS)) and name in state:
            fresh[ours] = state[name][theirs].to(fresh.device)
            state[name] = fresh
        elif name.startswith(FAMILIARITY):  # other pictures are about to become usual
            state[name] = fresh
    added = {name for name in network.state_dict() if is_adapter(name) or name.startswith(CLASSIFIER)}
    network.load(state, "The starting model", optional=added)
    return network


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
            # A split file has an expert merged already, and is wide enough.
            state[name] = torch.cat([state[name], state[expert]])[: len(state["patches.weight"])]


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
