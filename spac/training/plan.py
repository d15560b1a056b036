"""From what the user asked for to a model that is ready to train."""

import hashlib
import logging
import math
import sys
from dataclasses import asdict, dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any

import psutil
import torch

from spac.core.errors import SpacError
from spac.core.skeleton import Skeleton
from spac.evaluation.fingerprints import are_among, fingerprints
from spac.evaluation.groups import Inspections
from spac.models.backbones import continue_network, new_network
from spac.models.config import NO_WEIGHTS, STARTERS, ModelConfig
from spac.models.mirroring import unmirrorable_names
from spac.models.network import PoseNetwork
from spac.models.pose_model import PoseModel
from spac.models.saved_models import read_model
from spac.models.third_party import Headless
from spac.training.batches import can_mirror
from spac.training.namesakes import in_users_names
from spac.training.recipe import Recipe, default_pace, default_shrink, default_steps, default_unlabelled_steps
from spac.training.splits import Split, records_of

log = logging.getLogger(__name__)


NO_INIT = "none"
_FREE_WITH_INIT = {"size", "rank", "trimmed", "classifier"}
_NO_EFFECT = {"checkpoint_seconds"}  # on the result
_SHORTEST_ROUND = 100  # steps
_RENDERS_READ = 32  # of each dataset: enough to tell a restyled copy, which has the same labels
_BYTES_A_PIXEL = 300  # the least that a training step keeps for each pixel of its crops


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
    # Of the self-training that follows. `steps` and `minutes` are then only those of the labels.
    unlabelled_steps: int | None = None
    unlabelled_minutes: float | None = None
    # Where this training stands in the whole run, for showing its progress.
    span: tuple[float, float] = (0.0, 1.0)
    earlier_steps: int = 0

    @property
    def rounds(self) -> int:
        """Of self-training. A short run has fewer, as labelling the animals again would cost more than it gives."""
        return max(1, min(self.recipe.rounds, (self.unlabelled_steps or sys.maxsize) // _SHORTEST_ROUND))

    @property
    def fits_readout(self) -> bool:
        """Whether the decoder's last layer has features worth fitting to from the start."""
        informed = self.init != NO_INIT or (self.pretrained and self.model.config.decoder == "fused")
        return informed and self.recipe.readout_crops > 0 and self.recipe.readout_steps > 0

    def settings(self, inspections: Inspections) -> dict[str, Any]:
        """What a resumed run must share with the stopped one, as JSON values. Call it before training."""
        labels, weights = hashlib.sha256(repr(self.split.skeleton).encode()), hashlib.sha256()
        for part in self.split.training + self.split.validation:
            for record in part.records:
                found = record.keypoints
                labels.update(record.name.encode(errors="replace") + found.xy.tobytes() + found.boxes.tobytes())
            for seen in inspections.of(part.records[:_RENDERS_READ] if part.synthetic else part.records):
                labels.update(seen.digest or b"")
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
            "unlabelled_length": [self.unlabelled_steps, self.unlabelled_minutes],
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
    inspections: Inspections,
    unlabelled: int | None = None,
) -> Plan:
    """`choices` are the fields of `ModelConfig` that the user named. `unlabelled` counts such pictures, if given."""
    init = _start_for(init, recipe, choices)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        if init == NO_INIT:
            config = replace(recipe.model, **choices) if recipe.model else ModelConfig(**choices)
            network, start, pretrained = new_network(config, len(split.skeleton)), None, config.weights != NO_WEIGHTS
        else:
            found = read_model(init)
            if init in STARTERS and isinstance(found, PoseModel):
                found, split = in_users_names(found, split)
            (network, start), pretrained = _from_pose_model(init, found, split, recipe, choices), True
    photographed = split.animals(synthetic=False)
    usual = default_steps(photographed, split.animals(synthetic=True), start is not None) if split.training else 0
    further = 0 if unlabelled is None else default_unlabelled_steps(unlabelled)
    if steps is None and minutes is None:
        steps = usual + further
    if start and recipe.pace is None:
        recipe = replace(recipe, pace=default_pace(photographed))
    if start and recipe.shrink is None:
        recipe = replace(recipe, shrink=default_shrink(network.config))
    mirrorable = _mirrorable(split, recipe) if split.training or not start else start.mirrorable
    model = PoseModel(network, split.skeleton, mirrorable)
    if start and start.learned_pictures is not None:
        model.learned_pictures = start.learned_pictures
        held = records_of(part for part in split.validation if not part.synthetic)
        known = are_among(fingerprints(held, inspections.of(held)), start.learned_pictures)
        split = replace(split, related=split.related.union(compress(held, known)))
    name = Path(init).resolve().name if init not in (*STARTERS, NO_INIT) and Path(init).exists() else str(init)
    plan = Plan(split, recipe, model, start, name, pretrained, steps, minutes, seed)
    return _divided(plan, usual / (usual + further)) if further else plan


def _divided(plan: Plan, share: float) -> Plan:
    """The labels get this share of the steps and minutes, and self-training gets the rest."""
    steps = plan.steps and (max(1, round(share * plan.steps)) if share else 0)
    return replace(
        plan,
        steps=steps,
        minutes=plan.minutes and share * plan.minutes,
        unlabelled_steps=plan.steps and max(1, plan.steps - (steps or 0)),
        unlabelled_minutes=plan.minutes and (1 - share) * plan.minutes,
        span=(0.0, share),
    )


def teacher_skeleton(init: str | Path | None, recipe: Recipe, choices: dict[str, Any]) -> Skeleton:
    """The keypoints of a run with no labels, which are those of its starting model."""
    init = _start_for(init, recipe, choices)
    if init == NO_INIT or not isinstance(found := read_model(init), PoseModel):
        raise SpacError("With no labels, training needs an animal pose model to start from. Give one as --init.")
    return found.skeleton


def _start_for(init: str | Path | None, recipe: Recipe, choices: dict[str, Any]) -> str | Path:
    fitting = (name for name, backbone in STARTERS.items() if not _conflicts(ModelConfig(backbone), choices))
    return init or (NO_INIT if recipe.model or "weights" in choices else next(fitting, NO_INIT))


def require_memory(plan: Plan, device: torch.device) -> None:
    """Refuse a batch that cannot fit. A GPU says so itself, but a CPU would swap until the process is killed."""
    most = psutil.virtual_memory().total // (_BYTES_A_PIXEL * math.prod(plan.model.config.crop_size))
    if device.type == "cpu" and plan.recipe.batch_size > most:
        raise SpacError(
            f"--batch-size {plan.recipe.batch_size} cannot fit in this memory. It must be under {most + 1}."
        )


def _conflicts(config: ModelConfig, choices: dict[str, Any]) -> list[str]:
    return [name for name, value in choices.items() if name not in _FREE_WITH_INIT and value != getattr(config, name)]


def _from_pose_model(
    init: str | Path, found: PoseModel | Headless, split: Split, recipe: Recipe, choices: dict[str, Any]
) -> tuple[PoseNetwork, PoseModel | None]:
    own, choices = found.network.config, (asdict(recipe.model) if recipe.model else {}) | choices
    # A recipe's defaults must not turn off the starting model's trimming and classifier.
    choices = {name: value for name, value in choices.items() if value is not False}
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
