"""Other people's pose checkpoints: transformers' ViTPose, the original ViTPose and ViTPose+, and mmpose's HRNet."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spac.core.errors import SpacError
from spac.core.skeleton import AP10K, Skeleton
from spac.models.building import backbone_name
from spac.models.config import NO_WEIGHTS, ModelConfig
from spac.models.files import read_beside, read_checkpoint
from spac.models.head_names import listed_names, mmpose_recipe, objection, stated_names
from spac.models.mirroring import unmirrorable_names
from spac.models.network import READOUT, PoseNetwork, State
from spac.models.pose_model import PoseModel
from spac.models.pretrained import AP10K_EXPERT, hrnet_state, transformer_state
from spac.models.transformer import is_adapter

# These heads draw peaks of height 1. Times this they serve as logits, with the peaks where they were.
LOGIT_SCALE = 12.0
_AP10K_HEAD = f"associate_keypoint_heads.{AP10K_EXPERT - 1}."
_HEAD_LAYERS = {
    "deconv1": "trunk.0", "batchnorm1": "trunk.1", "deconv2": "trunk.3", "batchnorm2": "trunk.4", "conv": "readout.0",
    "deconv_layers": "trunk", "final_layer": "readout.0",
}  # fmt: skip


@dataclass(frozen=True)
class Headless:
    """A network that training can start from, though its keypoints are human or unknown."""

    network: PoseNetwork
    reason: str


def read_foreign(weights: Path) -> PoseModel | Headless:
    """Convert a checkpoint to our network."""
    tensors, meta = read_checkpoint(weights)
    prefixes = (_AP10K_HEAD, "keypoint_head.", "head.")
    prefix = next((prefix for prefix in prefixes if any(name.startswith(prefix) for name in tensors)), "")
    head = _head_state(tensors, prefix)
    if f"{READOUT}0.weight" not in head:
        raise SpacError(f"{weights} is not a SPAC, ViTPose or mmpose HRNet model. A plain backbone goes to --weights.")
    network = _network(tensors, head, meta, weights)
    count = len(head[f"{READOUT}0.weight"])
    note = weights.with_suffix(".keypoints.txt")
    if note.is_file():
        names = listed_names(note, count)
    elif prefix == _AP10K_HEAD:
        names = list(AP10K.names)
    else:
        # ViTPose+ with a single head has kept its first, which is human whatever the labels say.
        names = [] if any(".experts." in name for name in tensors) else stated_names(read_beside(weights), meta)
        if reason := objection(names, count, meta):
            advice = f"If they are an animal's, list their names in {note}, one to a line. It can also be an --init."
            return Headless(network, f"{reason} {advice}")
    skeleton = Skeleton.from_names(names)
    skeleton = AP10K if skeleton.keys == AP10K.keys else skeleton
    return PoseModel(network, skeleton, mirrorable=not unmirrorable_names(skeleton))


def _head_state(tensors: State, prefix: str) -> State:
    state = {}
    for name, tensor in tensors.items():
        layer, _, rest = name.removeprefix(prefix).partition(".")
        if prefix and name.startswith(prefix) and layer in _HEAD_LAYERS:
            ours = f"decoder.{_HEAD_LAYERS[layer]}.{rest}"
            state[ours] = tensor * LOGIT_SCALE if ours.startswith(READOUT) else tensor
    return state


def _network(tensors: State, head: State, meta: dict[str, Any], weights: Path) -> PoseNetwork:
    keypoints, channels = head[f"{READOUT}0.weight"].shape[:2]
    if any(name.startswith("backbone.stage4.") for name in tensors):
        state, shape = hrnet_state(tensors), None
        unbiased = re.search(r"UDPHeatmap|use_udp\s*=\s*True", mmpose_recipe(meta))
        config = ModelConfig(f"hrnet-w{channels}", NO_WEIGHTS, grid="corners" if unbiased else "origins")
    else:
        state, shape = transformer_state(tensors, weights)
        if shape.patch != 16 or read_beside(weights).get("scale_factor", 4) != 4:
            raise SpacError(f"{weights} is not a standard ViTPose, with 16-pixel patches and 4 heatmap cells to each.")
        rows, columns = state["backbone.positions"].shape[2:]
        decoder = "classic" if "decoder.trunk.0.weight" in head else "simple"
        name = backbone_name("vitpose", shape)
        config = ModelConfig(name, NO_WEIGHTS, decoder, rows * shape.patch, columns / rows, grid="corners")
    network = PoseNetwork(config, shape, keypoints)
    network.load(state | head, str(weights), optional=set(filter(is_adapter, network.state_dict())))
    return network
