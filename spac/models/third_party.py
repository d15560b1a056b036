"""Other people's pose checkpoints: transformers' ViTPose, the original ViTPose and ViTPose+, and mmpose's HRNet.

Human COCO and AP-10K both have 17 keypoints, so a head is used only when something states its keypoints' names.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spac.core.errors import SpacError
from spac.core.skeleton import AP10K, Skeleton
from spac.models.backbones import AP10K_EXPERT, backbone_name, hrnet_state, transformer_state
from spac.models.checkpoints import read_beside, read_tensors
from spac.models.config import NO_WEIGHTS, ModelConfig
from spac.models.mirroring import unmirrorable_names
from spac.models.network import READOUT, PoseNetwork, State
from spac.models.pose_model import PoseModel
from spac.models.transformer import is_adapter

# These heads draw peaks of height 1. Times this they serve as logits, with the peaks where they were.
LOGIT_SCALE = 12.0
_AP10K_HEAD = f"associate_keypoint_heads.{AP10K_EXPERT - 1}."
_HEAD_LAYERS = {
    "deconv1": "trunk.0", "batchnorm1": "trunk.1", "deconv2": "trunk.3", "batchnorm2": "trunk.4", "conv": "readout.0",
    "deconv_layers": "trunk", "final_layer": "readout.0",
}  # fmt: skip


_HUMAN_JOINTS = {"left_wrist", "left_ankle"}
_PRIMATE_DATA = re.compile("macaque|monkey|chimp|primate", re.IGNORECASE)


@dataclass(frozen=True)
class Headless:
    """A network that training can start from, though its keypoints are human or unknown."""

    network: PoseNetwork
    reason: str


def read_foreign(weights: Path) -> PoseModel | Headless:
    """Convert a checkpoint to our network."""
    tensors, meta = read_tensors(weights)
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


def listed_names(path: Path, count: int) -> list[str]:
    """The names in a text file, one to a line. The one word `ap10k` stands for all of AP-10K's."""
    try:
        names = [line.strip() for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip()]
    except UnicodeError as error:
        raise SpacError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    names = list(AP10K.names) if [name.lower() for name in names] == ["ap10k"] else names
    if len(names) != count:
        raise SpacError(f"{path} names {len(names)} keypoints, one to a line, but the model has {count}.")
    return names


def mmpose_recipe(meta: dict[str, Any]) -> str:
    """The text of the mmpose config that trained the checkpoint."""
    return str(meta.get("cfg") or meta.get("config") or "")


def stated_names(config: dict[str, Any], meta: dict[str, Any]) -> list[str]:
    """The names that transformers' config or mmpose's notes give, if any."""
    labels = config.get("id2label") or (meta.get("dataset_meta") or {}).get("keypoint_id2name")
    if labels:
        return [str(labels[index]) for index in sorted(labels, key=int)]
    datasets = set(re.findall(r"type\s*=\s*['\"](\w+)Dataset['\"]", mmpose_recipe(meta)))
    return list(AP10K.names) if datasets and datasets <= {"AnimalAP10K", "AP10K"} else []


def objection(names: list[str], count: int, meta: dict[str, Any]) -> str | None:
    """Why a head with these stated names cannot be taken for an animal's."""
    if len(names) != count or names[0] == "LABEL_0":
        return f"nothing in it shows that its {count} keypoints are an animal's, and most such heads are human."
    keys = set(Skeleton.from_names(names).keys)
    dataset = str((meta.get("dataset_meta") or {}).get("dataset_name"))
    if keys >= _HUMAN_JOINTS and not any("tail" in key for key in keys) and not _PRIMATE_DATA.search(dataset):
        return "its keypoints are human."
    return None
