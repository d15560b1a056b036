"""Reading a saved network, ours or someone else's."""

import logging
from pathlib import Path
from typing import Any

import torch

from spac.core.errors import SpacError
from spac.core.skeleton import Skeleton
from spac.models.backbones import read_backbone
from spac.models.checkpoints import find_weights, read_beside, read_tensors
from spac.models.config import CONFIG_FILE, FORMAT_VERSION, ModelConfig, Pin, TransformerShape, model_source
from spac.models.network import PoseNetwork, State
from spac.models.pins import FIRST_PINS, pin_of
from spac.models.pose_model import FINGERPRINTS, TEACHER, PoseModel
from spac.models.third_party import Headless, read_foreign

log = logging.getLogger(__name__)


def read_model(source: str | Path) -> PoseModel | Headless:
    """The network on the CPU, as training starts from it: one whose keypoints are not an animal's is no error."""
    weights = find_weights(model_source(source), [CONFIG_FILE], refresh=True)
    saved = read_beside(weights)
    with torch.random.fork_rng(devices=[]):  # building a network draws weights that are then replaced
        if saved.get("model_type") != "spac":
            return read_foreign(weights)
        return _read_ours(weights, saved, read_tensors(weights)[0])


def _read_ours(weights: Path, saved: dict[str, Any], state: State) -> PoseModel:
    try:
        if saved["format_version"] > FORMAT_VERSION:
            raise SpacError(f"{weights.parent} was saved by a newer SPAC. Upgrade SPAC to load it.")
        config, skeleton = ModelConfig(**saved["model"]), Skeleton.from_dict(saved["skeleton"])
        shape = TransformerShape(**saved["transformer"]) if saved["transformer"] else None
        model = PoseModel(PoseNetwork(config, shape, len(skeleton)), skeleton, saved["mirrorable"], saved["training"])
        pin = Pin(**saved["backbone_pin"]) if saved.get("backbone_pin") else FIRST_PINS.get(config.weights)
    except (KeyError, TypeError) as error:
        raise SpacError(f"{weights.with_name(CONFIG_FILE)} has a missing or wrong entry: {error}") from error
    if saved.get("teacher"):
        theirs = {name.removeprefix(TEACHER): tensor for name, tensor in state.items() if name.startswith(TEACHER)}
        model.teacher = _read_ours(weights, saved["teacher"], theirs)
    model.learned_pictures = state[FINGERPRINTS].numpy() if FINGERPRINTS in state else None
    if model.network.borrows_backbone:
        if pin is None:
            log.warning(
                "This model does not record its version of %s, so the backbone is not verified.", config.weights
            )
        backbone, _, path = read_backbone(config, pin)
        state, model.network.pin = backbone | state, pin or pin_of(path)
    model.network.load(state, str(weights))
    return model
