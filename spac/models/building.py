"""Networks that are ready to train: from a pretrained backbone, or from another pose model."""

from dataclasses import replace
from pathlib import Path

from spac.core.errors import SpacError
from spac.core.skeleton import Skeleton
from spac.models.adapters import AdaptedLinear
from spac.models.config import CONFIG_FILE, NO_WEIGHTS, ModelConfig, TransformerShape
from spac.models.files import PREPROCESSOR_FILE, find_weights, read_checkpoint
from spac.models.network import READOUT, PoseNetwork, State
from spac.models.pretrained import hrnet_state, transformer_state
from spac.models.transformer import is_adapter

# Width, depth and heads.
SIZES = {"small": (384, 12, 6), "base": (768, 12, 12), "large": (1024, 24, 16)}


def read_backbone(config: ModelConfig) -> tuple[State, TransformerShape | None]:
    """The pretrained tensors that a config names, and their shape if they are a transformer's."""
    path = find_weights(config.weights, [CONFIG_FILE, PREPROCESSOR_FILE] if config.family == "vitpose" else [])
    foreign, _ = read_checkpoint(path)
    return (hrnet_state(foreign), None) if config.family == "hrnet" else transformer_state(foreign, path)


def new_network(config: ModelConfig, keypoints: int) -> PoseNetwork:
    """A fresh decoder on the config's pretrained backbone."""
    patch = 14 if config.family == "dinov2" else 16
    if config.weights == NO_WEIGHTS:
        if config.family == "hrnet":
            return PoseNetwork(config, None, keypoints)
        width, depth, heads = SIZES[config.backbone.partition("-")[2]]
        # Random weights are not worth freezing.
        return PoseNetwork(replace(config, rank=0), TransformerShape(width, depth, heads, patch, 4 * width), keypoints)
    state, shape = read_backbone(config)
    if shape and shape.patch != patch:
        raise SpacError(f"{config.weights} has patches of {shape.patch} pixels, but {config.backbone} has {patch}.")
    local = Path(config.weights).expanduser().exists()  # then the saved model must hold the weights itself
    name = backbone_name(config.family, shape) if shape else config.backbone
    network = PoseNetwork(
        replace(config, backbone=name, weights=NO_WEIGHTS if local else config.weights), shape, keypoints
    )
    fresh = {name for name in network.state_dict() if name.startswith("decoder.") or is_adapter(name)}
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
        config = replace(config, weights=NO_WEIGHTS)
    network = PoseNetwork(config, start.shape, len(wanted))
    if network.borrows_backbone and config.crop_size != start.config.crop_size:
        # Resample the original positions, as loading the saved model will.
        state["backbone.positions"] = read_backbone(config)[0]["backbone.positions"]
    ours, theirs = wanted.shared_with(known) if known else ([], [])
    for name, fresh in network.state_dict().items():
        if name.startswith(READOUT):
            fresh[ours] = state[name][theirs].to(fresh.device)
            state[name] = fresh
    network.load(state, "The starting model", optional=set(filter(is_adapter, network.state_dict())))
    return network
