"""Opening a model, ours or someone else's."""

from pathlib import Path
from typing import Any

import torch

from spac.core.errors import SpacError
from spac.core.skeleton import Skeleton
from spac.models.building import read_backbone
from spac.models.config import CONFIG_FILE, FORMAT_VERSION, ModelConfig, TransformerShape
from spac.models.files import find_weights, read_beside, read_checkpoint
from spac.models.foreign import Headless, read_foreign
from spac.models.network import PoseNetwork
from spac.models.pose_model import PoseModel
from spac.models.precision import choose_device

STARTER = "starter"
STARTER_FOLDER = Path(__file__).with_name(STARTER)


def load_model(source: str | Path = STARTER, device: str | torch.device | None = None) -> PoseModel:
    """A model ready to predict, from "starter", a folder, a checkpoint file or a Hub id."""
    target = choose_device(device)
    model = read_model(source)
    if isinstance(model, Headless):
        raise SpacError(f"{source} cannot predict animal keypoints: {model.reason}")
    model.network.to(target).eval()
    return model


def read_model(source: str | Path) -> PoseModel | Headless:
    """Like `load_model`, but on the CPU, and a network whose keypoints are not an animal's is no error."""
    weights = find_weights(STARTER_FOLDER if source == STARTER else source, [CONFIG_FILE], refresh=True)
    saved = read_beside(weights)
    with torch.random.fork_rng(devices=[]):  # building a network draws weights that are then replaced
        return _read_ours(weights, saved) if saved.get("model_type") == "spac" else read_foreign(weights)


def _read_ours(weights: Path, saved: dict[str, Any]) -> PoseModel:
    try:
        if saved["format_version"] > FORMAT_VERSION:
            raise SpacError(f"{weights.parent} was saved by a newer SPAC. Upgrade SPAC to load it.")
        config, skeleton = ModelConfig(**saved["model"]), Skeleton.from_dict(saved["skeleton"])
        shape = TransformerShape(**saved["transformer"]) if saved["transformer"] else None
        model = PoseModel(PoseNetwork(config, shape, len(skeleton)), skeleton, saved["mirrorable"], saved["training"])
    except (KeyError, TypeError) as error:
        raise SpacError(f"{weights.with_name(CONFIG_FILE)} has a missing or wrong entry: {error}") from error
    state, _ = read_checkpoint(weights)
    model.network.load(read_backbone(config)[0] | state if model.network.borrows_backbone else state, str(weights))
    return model
