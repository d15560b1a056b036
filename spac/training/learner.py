"""A network with its optimiser and its running mean of weights: one step of learning at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from spac.core.errors import SpacError
from spac.models.devices import autocast, fastest_dtype
from spac.models.heatmaps import cross_entropy
from spac.models.network import PoseNetwork, State
from spac.models.transformer import Midway
from spac.training.batches import Batch
from spac.training.ranks import Ranks
from spac.training.recipe import Recipe

_TRANSFORMER_RATE, _HRNET_RATE = 1e-4, 5e-4  # of pretrained weights with no adapters
_READOUT_BOOST = 3.0  # multiplies the decoder's rate for its last layer
_WEIGHT_DECAY, _GRADIENT_LIMIT = 0.05, 5.0
_AVERAGING = 0.1  # the saved weights are a mean over about this share of the steps


def masked_loss(logits: Tensor, batch: Batch, sigma: float) -> Tensor:
    """The mean over all points, counting unsupervised ones as zero, so a point weighs the same in any batch."""
    return (cross_entropy(logits, batch.points, sigma) * batch.supervised).mean()


def copied(state: State) -> State:
    """A snapshot on the CPU."""
    return {name: tensor.to("cpu", copy=True) for name, tensor in state.items()}


def _frozen_stages(network: PoseNetwork, recipe: Recipe) -> int:
    stages = len(network.backbone.stages())
    frozen = (stages // 2 if network.has_adapters else 0) if recipe.frozen_blocks is None else recipe.frozen_blocks
    if frozen > stages:
        raise SpacError(f"Cannot freeze {frozen} blocks: {network.config.backbone} has {stages}.")
    return frozen


class Lesson(NamedTuple):
    """A batch on the device, with what a transformer's frozen blocks make of it."""

    batch: Batch
    midway: Midway | None


class Learner:
    """Trains `network` in place."""

    def __init__(self, network: PoseNetwork, recipe: Recipe, ranks: Ranks, pretrained: bool) -> None:
        self.network, self.recipe, self.ranks = network, recipe, ranks
        self.dtype = fastest_dtype(ranks.device)
        self.scaler = torch.amp.GradScaler(ranks.device.type, enabled=self.dtype == torch.float16)
        self.frozen = _frozen_stages(network, recipe)
        self.optimizer = torch.optim.AdamW(self._groups(pretrained), betas=(0.9, 0.98), fused=True)
        self.live = network.learned_state()
        self.mean = {name: tensor.clone() for name, tensor in self.live.items() if tensor.is_floating_point()}
        network.requires_grad_(False)

    def _groups(self, pretrained: bool) -> list[dict[str, Any]]:
        recipe, network, stages = self.recipe, self.network, self.network.backbone.stages()
        own_rate = _TRANSFORMER_RATE if network.shape else _HRNET_RATE
        rate = recipe.adapter_rate if network.has_adapters else own_rate if pretrained else recipe.learning_rate
        thawing = stages[self.frozen :][::-1]
        sets: list[tuple[list[nn.Parameter], float, float]] = [
            (list(network.decoder.readout.parameters()), recipe.learning_rate * _READOUT_BOOST, 0.0),
            (list(network.decoder.trunk.parameters()), recipe.learning_rate, 0.0),
        ]
        for depth, stage in enumerate(thawing):
            sets.append((stage, rate, recipe.unfreeze_until * (depth + 1) / len(thawing)))
        # Few groups make few kernel launches.
        groups: dict[tuple[float, float, float], list[nn.Parameter]] = {}
        for parameters, peak, start in sets:
            for parameter in parameters:
                decay = _WEIGHT_DECAY if parameter.ndim > 1 else 0.0
                groups.setdefault((peak, start, decay), []).append(parameter)
        return [
            {"params": members, "peak": peak, "start": start, "weight_decay": decay}
            for (peak, start, decay), members in groups.items()
        ]

    def prepare(self, batch: Batch) -> Lesson:
        """The part of a step that learning does not change."""
        batch = batch.to(self.ranks.device)
        if self.network.shape is None or not self.frozen:
            return Lesson(batch, None)
        with torch.no_grad(), autocast(self.ranks.device, self.dtype):
            return Lesson(batch, self._training().begin(batch.pixels, self.frozen))

    def step(self, lesson: Lesson, number: int, progress: float) -> Tensor:
        """Learn from a batch, and give the loss for each supervised point. `number` counts from zero."""
        learning, network, (batch, midway) = self._schedule(progress), self._training(), lesson
        with autocast(self.ranks.device, self.dtype):
            logits = network(batch.pixels) if midway is None else network.finish(midway)
        loss = masked_loss(logits, batch, self.recipe.sigma)
        self.scaler.scale(loss).backward()
        self.ranks.average([parameter.grad for parameter in learning if parameter.grad is not None])
        self.scaler.unscale_(self.optimizer)
        nn.utils.clip_grad_norm_(learning, _GRADIENT_LIMIT)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()
        # The mean's memory grows with the run, so it needs no knowledge of the run's length.
        share = 1 / (1 + _AVERAGING * number)
        torch._foreach_lerp_(list(self.mean.values()), [self.live[name] for name in self.mean], share)
        return loss.detach() / batch.supervised.float().mean().clamp(min=1e-6)

    def _training(self) -> PoseNetwork:
        return self.network if self.network.training else self.network.train()

    def _schedule(self, progress: float) -> list[nn.Parameter]:
        """Set the rates, thaw what is due, and give the parameters that now learn."""
        learning = []
        for group in self.optimizer.param_groups:
            group["lr"] = group["peak"] * self.recipe.rate_at(progress)
            if progress >= group["start"]:
                learning += [parameter.requires_grad_() for parameter in group["params"]]
        return learning

    def put(self, state: State) -> None:
        """Overwrite some of the network's tensors."""
        for name, tensor in state.items():
            self.live[name].copy_(tensor)
        self.network.train()  # drops merged adapters, which are now stale

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """A while in which the network holds its mean weights."""
        current = copied(self.live)
        self.put(self.mean)
        try:
            yield
        finally:
            self.put(current)

    def state(self) -> dict[str, Any]:
        """All that `restore` needs to go on exactly as this learner would."""
        optimizer = self.optimizer.state_dict()
        optimizer["state"] = {index: copied(moments) for index, moments in optimizer["state"].items()}
        weights = {"live": copied(self.live), "mean": copied(self.mean)}
        return weights | {"optimizer": optimizer, "scaler": self.scaler.state_dict()}

    def restore(self, state: dict[str, Any]) -> None:
        self.put(state["live"])
        self.mean = {name: tensor.to(self.ranks.device) for name, tensor in state["mean"].items()}
        self.optimizer.load_state_dict(state["optimizer"])
        if state["scaler"]:
            self.scaler.load_state_dict(state["scaler"])
