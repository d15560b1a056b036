"""Other people's pose checkpoints: transformers' ViTPose, the original ViTPose and ViTPose+, and mmpose's HRNet.

Human COCO and AP-10K both have 17 keypoints, so a head is used only when something states its keypoints' names.
"""

import itertools
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spac.core.errors import SpacError
from spac.core.skeleton import AP10K, Skeleton
from spac.models.backbones import AP10K_EXPERT, backbone_name, hrnet_state, transformer_state
from spac.models.checkpoints import read_beside, read_tensors
from spac.models.config import NO_WEIGHTS, ModelConfig
from spac.models.head_skeletons import HEAD_SKELETONS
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
_ANIMAL_EXPERTS = (AP10K_EXPERT, AP10K_EXPERT + 1)  # APT-36K has the keypoints of AP-10K
_SPLIT_FILES = ("ap10k", "apt36k")
_PUBLISHED_NAME = re.compile(rf"_({'|'.join(HEAD_SKELETONS)})[_-](\d+)x(\d+)")  # a dataset, height and width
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
    merged = _merged_expert(tensors)
    prefixes = (*([_AP10K_HEAD] if merged is None else []), "keypoint_head.", "head.")
    prefix = next((prefix for prefix in prefixes if any(name.startswith(prefix) for name in tensors)), "")
    head = _head_state(tensors, prefix)
    if f"{READOUT}0.weight" not in head:
        raise SpacError(f"{weights} is not a SPAC, ViTPose or mmpose HRNet model. A plain backbone goes to --weights.")
    network = _network(tensors, head, meta, weights)
    count = len(head[f"{READOUT}0.weight"])
    note = weights.with_suffix(".keypoints.txt")
    if note.is_file():
        skeleton = Skeleton.from_names(listed_names(note, count))
    elif prefix == _AP10K_HEAD or merged in _ANIMAL_EXPERTS:
        skeleton = AP10K
    else:
        # Any other ViTPose+ head is human, whatever the labels say.
        stated = None if any(".experts." in name for name in tensors) else stated_skeleton(weights, meta)
        if reason := objection(stated, count, meta):
            advice = f"If they are an animal's, list their names in {note}, one to a line. It can also be an --init."
            return Headless(network, f"{reason} {advice}")
        assert stated is not None
        skeleton = stated
    skeleton = next((known for known in HEAD_SKELETONS.values() if known.keys == skeleton.keys), skeleton)
    return PoseModel(network, skeleton, mirrorable=not unmirrorable_names(skeleton))


def _merged_expert(tensors: State) -> int | None:
    """Which expert ViTPose+'s splitting script joined to the shared layers, if it left the experts in the file."""
    layer = "backbone.blocks.0.mlp"
    for number in itertools.count():
        if (expert := tensors.get(f"{layer}.experts.{number}.weight")) is None:
            break
        if expert.equal(tensors[f"{layer}.fc2.weight"][-len(expert) :]):
            return number
    return None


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
        (width, height), grid = _mmpose_crop(weights, meta), "corners" if unbiased else "origins"
        config = ModelConfig(f"hrnet-w{channels}", NO_WEIGHTS, size=height, aspect=width / height, grid=grid)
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


def _mmpose_crop(weights: Path, meta: dict[str, Any]) -> tuple[int, int]:
    """The width and height that an HRNet was trained at. Its tensors do not tell."""
    if sides := re.search(r"(?:image|input)_size\s*=\s*[\[(]\s*(\d+),\s*(\d+)", mmpose_recipe(meta)):
        return int(sides[1]), int(sides[2])
    if published := _PUBLISHED_NAME.search(weights.stem):
        return int(published[3]), int(published[2])
    return (192, 256) if _mmpose_dataset(weights, meta) == "macaque" else (256, 256)


def _mmpose_dataset(weights: Path, meta: dict[str, Any]) -> str | None:
    """What the head was trained on: from mmpose's notes, or else the name under which such a file is published."""
    if name := (meta.get("dataset_meta") or {}).get("dataset_name"):
        return str(name)
    kinds = re.findall(r"type\s*=\s*['\"](?:Animal(?!Pose))?(\w+)Dataset['\"]", mmpose_recipe(meta))
    datasets = {kind.lower() for kind in kinds}
    if len(datasets) == 1:
        return datasets.pop()
    if weights.stem in _SPLIT_FILES and (not datasets or "ap10k" in datasets):
        return "ap10k"
    published = _PUBLISHED_NAME.search(weights.stem)
    return published[1] if published and not datasets else None


def stated_skeleton(weights: Path, meta: dict[str, Any]) -> Skeleton | None:
    """The keypoints that transformers' config or mmpose's notes give, if any."""
    notes = meta.get("dataset_meta") or {}
    labels = read_beside(weights).get("id2label") or notes.get("keypoint_id2name")
    known = HEAD_SKELETONS.get(_mmpose_dataset(weights, meta) or "")
    if not labels:
        return known
    names = [str(labels[index]) for index in sorted(labels, key=int)]
    if known is HEAD_SKELETONS["atrw"]:
        names = ["root_of_tail" if name == "tail" else name for name in names]
    return Skeleton.from_names(names, notes.get("skeleton_links") or ())


def objection(stated: Skeleton | None, count: int, meta: dict[str, Any]) -> str | None:
    """Why a head with these stated keypoints cannot be taken for an animal's."""
    if stated is None or len(stated) != count or stated.names[0] == "LABEL_0":
        return f"nothing in it shows that its {count} keypoints are an animal's, and most such heads are human."
    if stated is HEAD_SKELETONS["macaque"]:  # the names of COCO's people
        return None
    keys = set(stated.keys)
    dataset = str((meta.get("dataset_meta") or {}).get("dataset_name"))
    if keys >= _HUMAN_JOINTS and not any("tail" in key for key in keys) and not _PRIMATE_DATA.search(dataset):
        return "its keypoints are human."
    return None
