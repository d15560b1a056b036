"""From what the user asked for to a model that is ready to train."""

import hashlib
import logging
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch

from spac.core.errors import SpacError
from spac.models.backbones import continue_network, new_network
from spac.models.config import NO_WEIGHTS, ModelConfig
from spac.models.devices import fastest_dtype
from spac.models.loading import STARTER, read_model
from spac.models.mirroring import unmirrorable_names
from spac.models.network import PoseNetwork
from spac.models.pose_model import PoseModel
from spac.training.batches import can_mirror
from spac.training.recipe import Recipe, default_pace, default_steps
from spac.training.splits import Split

log = logging.getLogger(__name__)


NO_INIT = "none"
_FREE_WITH_INIT = {"size", "rank"}
_NO_EFFECT = {"checkpoint_seconds"}  # on the result


@dataclass(frozen=True)
class Plan:
    """All that decides a run's result."""

    split: Split
    recipe: Recipe
    model: PoseModel
    start: PoseModel | None  # the starting model, if it predicts animal keypoints
    init: str  # its name, with no folders
    pretrained: bool
    steps: int | None
    minutes: float | None
    seed: int

    @property
    def fits_readout(self) -> bool:
        """Whether the decoder's last layer has features worth fitting to from the start."""
        informed = self.init != NO_INIT or (self.pretrained and self.model.config.decoder == "fused")
        return informed and self.recipe.readout_crops > 0 and self.recipe.readout_steps > 0

    def settings(self) -> dict[str, Any]:
        """What a resumed run must share with the stopped one, as JSON values. Call it before training."""
        labels, weights = hashlib.sha256(repr(self.split.skeleton).encode()), hashlib.sha256()
        for part in self.split.training + self.split.validation:
            for record in part.records:
                found = record.keypoints
                labels.update(record.name.encode(errors="replace") + found.xy.tobytes() + found.boxes.tobytes())
        if self.init != NO_INIT:
            for tensor in self.model.network.learned_state().values():
                weights.update(tensor.numpy().tobytes())
        recipe = {name: value for name, value in asdict(self.recipe).items() if name not in _NO_EFFECT}
        return recipe | {
            "model": asdict(self.model.config),
            "data": labels.hexdigest(),
            "init": weights.hexdigest(),
            "steps": self.steps,
            "minutes": self.minutes,
            "seed": self.seed,
        }


def make_plan(
    split: Split,
    recipe: Recipe,
    init: str | Path | None,
    choices: dict[str, Any],
    steps: int | None,
    minutes: float | None,
    seed: int,
    device: torch.device,
) -> Plan:
    """`choices` are the fields of `ModelConfig` that the user named."""
    if init is None:
        wants_own = recipe.model or _conflicts(ModelConfig(), choices) or "weights" in choices
        init = NO_INIT if wants_own else STARTER
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        if init == NO_INIT:
            config = replace(recipe.model, **choices) if recipe.model else ModelConfig(**choices)
            network, start, pretrained = new_network(config, len(split.skeleton)), None, config.weights != NO_WEIGHTS
        else:
            (network, start), pretrained = _from_pose_model(init, split, recipe, choices), True
    photographed = split.animals(synthetic=False)
    if steps is None and minutes is None:
        half_precision = fastest_dtype(device) != torch.float32
        steps = default_steps(photographed, split.animals(synthetic=True), start is not None, half_precision)
    if start and recipe.pace is None:
        recipe = replace(recipe, pace=default_pace(photographed))
    model = PoseModel(network, split.skeleton, _mirrorable(split, recipe))
    name = Path(init).resolve().name if init not in (STARTER, NO_INIT) and Path(init).exists() else str(init)
    return Plan(split, recipe, model, start, name, pretrained, steps, minutes, seed)


def _conflicts(config: ModelConfig, choices: dict[str, Any]) -> list[str]:
    return [name for name, value in choices.items() if name not in _FREE_WITH_INIT and value != getattr(config, name)]


def _from_pose_model(
    init: str | Path, split: Split, recipe: Recipe, choices: dict[str, Any]
) -> tuple[PoseNetwork, PoseModel | None]:
    found = read_model(init)
    own, choices = found.network.config, (asdict(recipe.model) if recipe.model else {}) | choices
    if names := _conflicts(own, choices):
        raise SpacError(
            f"{init} has the {names[0]} {getattr(own, names[0])}, not {choices[names[0]]}. "
            "Leave that choice out, or start afresh with --init none."
        )
    start = found if isinstance(found, PoseModel) else None
    known = split.skeleton.shared_with(start.skeleton)[0] if start else []
    if not start:
        log.info("The keypoints of %s are human or unknown, so only its other layers are used.", init)
    elif new := [name for index, name in enumerate(split.skeleton.names) if index not in known]:
        log.info("%s knows %d of the keypoints. New to it: %s.", init, len(known), ", ".join(new))
    return continue_network(
        found.network, start.skeleton if start else None, replace(own, **choices), split.skeleton
    ), start


def _mirrorable(split: Split, recipe: Recipe) -> bool:
    unmirrored = [part for part in split.training if not can_mirror(part, recipe)]
    if unmirrored and recipe.augmentation.mirror is None:
        names = dict.fromkeys(name for part in unmirrored for name in unmirrorable_names(part.skeleton))
        log.warning(
            "Pictures are not mirrored, as these keypoints have no left or right partner: %s. "
            "Name the pairs with --skeleton FILE, or pass --mirror if they all lie on the midline.",
            ", ".join(names),
        )
    return not unmirrored
