"""The one training loop, for every model and any number of processes."""

import logging
import math
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from spac.core.dataset import Record
from spac.core.errors import SpacError
from spac.models.network import State
from spac.training import checkpoints, validation
from spac.training.batches import CropMaker, Rounds, batches
from spac.training.learner import Learner, Lesson, copied
from spac.training.plan import Plan
from spac.training.ranks import Ranks
from spac.training.readout import fit_readout
from spac.training.splits import sample_for_scoring
from spac.training.validation import Validation

log = logging.getLogger(__name__)


REJOIN_AT = 0.5
_LOSS_STEPS = 10
_READOUT_TIME = 0.2  # the most of a timed run that fitting the readout may take


@dataclass
class History:
    """How far a run has come, and what it has measured."""

    step: int = 0
    seconds: float = 0.0
    lead_seconds: float = 0.0  # spent before the first step
    progress: float = 0.0
    losses: list[tuple[int, float]] = field(default_factory=list)
    recent_losses: list[float] = field(default_factory=list)
    rejoined_at: int | None = None  # the step from which the validation photos were learned from
    checks: list[Validation] = field(default_factory=list)
    kept: int | None = None  # the index of the best check


class Trainer:
    """Trains the plan's model in place."""

    def __init__(self, plan: Plan, ranks: Ranks, out: Path, workers: int) -> None:
        self.plan, self.ranks, self.out, self.workers = plan, ranks, out, workers
        self.learner = Learner(plan.model.network.to(ranks.device), plan.recipe, ranks, plan.pretrained)
        self.held_out = sample_for_scoring(plan.split.validation, plan.split.skeleton, plan.recipe.validation_limit)
        self.history = History()
        self.best: State = {}
        self._rounds = Rounds.fitting(plan.steps, plan.recipe.repeats or 1)
        self._pending: list[torch.Tensor] = []  # losses stay on the device until they are needed

    def run(self) -> History:
        """Start or resume, train to the end, and leave the weights worth keeping in the model."""
        self._restore(self.ranks.on_first(self._starting_state))
        with ExitStack() as stack:
            self._board = stack.enter_context(self._open_board()) if self.ranks.first else None
            self._bar = stack.enter_context(self._open_bar())
            self._began, self._saved_at = time.monotonic() - self.history.seconds, -math.inf
            if self.plan.split.rejoins and self.history.rejoined_at is None:
                self._train_until(REJOIN_AT, rejoined=False)
                self.history.rejoined_at = self.history.step
            self._train_until(1.0, rejoined=self.plan.split.rejoins)
        self.learner.put(self.best or self.learner.mean)
        return self.history

    def save(self) -> None:
        """Write the checkpoint. After the end, it lets a resumed run pass straight to whatever follows."""
        checkpoints.write_checkpoint(self.out, self._state())

    def seen(self) -> set[Record]:
        """The pictures that crops have been cut from, by any process."""
        plan, history = self.plan, self.history
        if not history.step:
            return set()
        seen = self._maker("readout", False).records(range(plan.recipe.readout_crops)) if plan.fits_readout else set()
        turn, size = history.rejoined_at or history.step, plan.recipe.batch_size * self.ranks.count
        for rejoined, steps in ((False, range(turn)), (True, range(turn, history.step))):
            firsts = {self._rounds.number(step) * size for step in steps}
            seen |= self._maker("training", rejoined).records(first + slot for first in firsts for slot in range(size))
        return seen

    def _starting_state(self) -> dict[str, Any]:
        if saved := checkpoints.read_checkpoint(self.out):
            log.info("Resuming from step %d.", self.plan.earlier_steps + saved["history"]["step"])
            return saved
        plan, began = self.plan, time.monotonic()
        if plan.fits_readout:
            allowed = _READOUT_TIME * 60 * (plan.minutes or math.inf)
            known = plan.split.skeleton.shared_with(plan.start.skeleton)[0] if plan.start else []
            fit_readout(plan.model.network, self._maker("readout", rejoined=False), known, self.learner.dtype, allowed)
        self.history.seconds = self.history.lead_seconds = time.monotonic() - began
        return self._state()

    def _maker(self, stage: str, rejoined: bool) -> CropMaker:
        plan = self.plan
        parts = plan.split.learned(rejoined=rejoined)
        return CropMaker(parts, plan.split.skeleton, plan.model.config, plan.recipe, plan.seed, stage)

    def _train_until(self, end: float, rejoined: bool) -> None:
        history, ranks, checks = self.history, self.ranks, self.plan.recipe.checks
        maker = self._maker("training", rejoined)

        def lessons(numbers: Iterable[int]) -> Iterator[Lesson]:
            return map(self.learner.prepare, batches(maker, numbers, self.workers, ranks.index, ranks.count))

        source = self._rounds.repeat(lessons, history.step)
        while history.progress < end:
            earlier = history.progress
            # Each step takes the rate of its middle, so the first is not wasted at zero.
            loss = self.learner.step(next(source), history.step, max(earlier, self._progress(history.step + 0.5)))
            self._pending.append(loss)
            history.step += 1
            history.seconds = time.monotonic() - self._began
            if self.plan.minutes:
                history.seconds = ranks.agree(history.seconds)
            history.progress = self._progress(history.step)
            if history.step % _LOSS_STEPS == 0 or history.progress == 1:
                self._log_loss()
            if ranks.first:
                self._show_progress(earlier)
                due = history.progress >= end or int(history.progress * checks) > int(earlier * checks)
                if due and self.held_out and not rejoined:
                    self._validate(last=self.plan.split.rejoins and history.progress >= end)
                if time.monotonic() - self._saved_at >= self.plan.recipe.checkpoint_seconds:
                    self.save()
                    self._saved_at = time.monotonic()

    def _progress(self, step: float) -> float:
        """From 0 to 1, by steps or by the clock, whichever is further on."""
        plan, history = self.plan, self.history
        by_steps = step / (plan.steps or math.inf)
        allowed = max(60 * (plan.minutes or math.inf) - history.lead_seconds, 1e-9)
        return min(1.0, max(by_steps, (history.seconds - history.lead_seconds) / allowed))

    def _show_progress(self, earlier: float) -> None:
        """Move the bar or, where there is no terminal for one, log each tenth of the run."""
        history = self.history
        self._bar.update(history.progress - earlier)
        if self._bar.disable and int(10 * history.progress) > int(10 * earlier) and history.progress < 1:
            first, last = self.plan.span
            here, step = (last - first) * history.progress, self.plan.earlier_steps + history.step
            left = (history.seconds - history.lead_seconds) * (1 - first - here) / here
            log.info("Step %d, %.0f%% done, %s left.", step, 100 * (first + here), tqdm.format_interval(left))

    def _collect_losses(self) -> list[float]:
        self.history.recent_losses += [loss.item() for loss in self._pending]
        self._pending.clear()
        return self.history.recent_losses

    def _log_loss(self) -> None:
        history, recent = self.history, self._collect_losses()
        loss = self.ranks.agree(sum(recent) / len(recent))
        recent.clear()
        if not math.isfinite(loss):
            raise SpacError(f"The loss is no longer a number at step {history.step}. Try a lower learning rate.")
        history.losses.append((history.step, loss))
        self._bar.set_postfix_str(f"step {history.step}, loss {loss:.2f}", refresh=False)
        if self._board:
            self._board.add_scalar("training/loss", loss, history.step)
            self._board.add_scalar("training/rate_share", self.plan.recipe.rate_at(history.progress), history.step)

    def _validate(self, last: bool) -> None:
        """The `last` check before the validation photos rejoin is the reported figure, so it scores them all."""
        history, split = self.history, self.plan.split
        records = split.final_sample(self.plan.recipe) if last else self.held_out
        with self.learner.averaged():
            check = validation.measure(validation.predict(self.plan.model, records), records, history.step)
            assert check is not None  # the model has every keypoint of its data
            history.checks.append(check)
            if not split.rejoins and (history.kept is None or not history.checks[history.kept].clearly_beats(check)):
                history.kept, self.best = len(history.checks) - 1, copied(self.learner.live)
        if self._board:
            self._board.add_scalar("validation/pck", check.pck, history.step)
        self._bar.clear()
        log.info("Step %d: PCK@0.05 is %.1f on %d validation pictures.", history.step, check.pck, len(records))

    def _state(self) -> dict[str, Any]:
        self._collect_losses()
        return {"learner": self.learner.state(), "history": asdict(self.history), "best": self.best}

    def _restore(self, state: dict[str, Any]) -> None:
        self.learner.restore(state["learner"])
        self.best, saved = state["best"], state["history"]
        self.history = History(**saved | {"checks": [Validation(**check) for check in saved["checks"]]})

    def _open_board(self) -> Any:
        from torch.utils.tensorboard import SummaryWriter

        return SummaryWriter(str(self.out / checkpoints.LOG_FOLDER), purge_step=self.history.step + 1, flush_secs=20)

    def _open_bar(self) -> tqdm:
        return tqdm(
            total=1.0,
            initial=self.history.progress,
            bar_format="Training {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}",
            smoothing=0.05,
            disable=None if self.ranks.first else True,
        )
