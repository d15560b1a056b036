"""Learning from unlabelled animals: in each round the model labels them, and then learns harder views of them."""

import logging
import math
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import torch
from tqdm import tqdm

from spac.core.dataset import Dataset, Record
from spac.core.errors import SpacError
from spac.core.images import read_image
from spac.core.keypoints import Keypoints
from spac.core.seeds import stream
from spac.inference.predictor import BoxFinder
from spac.training import checkpoints, teacher, validation
from spac.training.learner import copied
from spac.training.plan import Plan
from spac.training.splits import Split, sample_for_scoring, usable
from spac.training.trainer import Trainer
from spac.training.unlabelled import Cutouts, Unlabelled
from spac.training.validation import Validation

log = logging.getLogger(__name__)

Item = TypeVar("Item")

_FINDING_TIME, _TEACHING_TIME = 0.25, 0.3  # the most of a timed run, and of each round, that these may take
_GUARDED_ANIMALS = 200


@dataclass
class SelfTraining:
    """What the unlabelled pictures gave. Only rounds that were kept count for `steps` and `points`."""

    pictures: int  # with an animal
    animals: int
    skipped: int  # labelled, held-out, repeated or unreadable pictures
    rounds: int = 0
    steps: int = 0
    points: int = 0  # that the last teacher labelled
    seconds: float = 0.0
    losses: list[tuple[int, float]] = field(default_factory=list)
    guard: list[float] = field(default_factory=list)  # PCK@0.05 on labels: at the start, and after each round
    undone: bool = False  # the last round was worse on the labels

    def __post_init__(self) -> None:
        self.losses = [(step, loss) for step, loss in self.losses]  # JSON makes lists of them

    def to_text(self, apart: bool) -> str:
        """`apart` says whether the guard's labels were held out."""
        lines = [f"Found {self.animals} animals in {self.pictures} unlabelled pictures."]
        if self.skipped:
            lines.append(f"{self.skipped} more were skipped: labelled, held out, repeated or unreadable.")
        if self.rounds:
            lines.append(f"The model learned {self.points} points of its own there, in {self.steps} of its steps.")
        if len(self.guard) > 1:
            photos = "validation photos" if apart else "photos that it learned from"
            figures = ", ".join(f"{pck:.1f}" for pck in self.guard)
            lines.append(f"Before and after each round, PCK@0.05 on {photos} was {figures}.")
        if self.undone:
            lines.append("The last round was worse beyond chance, and was undone.")
        elif not self.rounds:
            lines.append("Nothing was learned from them.")
        return " ".join(lines)


class SelfTrainer:
    """Goes on from a trainer that has learned the labels, if there are any. It trains the same model in place."""

    def __init__(self, trainer: Trainer, unlabelled: Unlabelled, detector: Callable[[], BoxFinder]) -> None:
        """`detector` is called only if the animals have yet to be found."""
        self.trainer, self.unlabelled, self.detector = trainer, unlabelled, detector
        self.plan, self.ranks = trainer.plan, trainer.ranks
        self.folder = trainer.out / checkpoints.ROUNDS_FOLDER
        self.seen: set[Record] = set()  # labelled pictures that the kept rounds drew
        self.taught: tuple[Record, ...] = ()  # the animals that the last teacher labelled

    def find_animals(self) -> None:
        """The first thing to do, so that a detector that cannot load, or finds nothing, costs no training."""
        allowed = _FINDING_TIME * 60 * (self.plan.unlabelled_minutes or math.inf)
        found, seconds = self._kept("animals", lambda: self._find(allowed).to_state())
        self.cutouts = cutouts = Cutouts.from_state(found)
        self.result = SelfTraining(cutouts.pictures, len(cutouts.animals), cutouts.skipped, seconds=seconds)

    def run(self) -> None:
        """Start or resume. A round that leaves the model worse on the labels is undone, and is the last."""
        plan, ranks, result, live = self.plan, self.ranks, self.result, self.trainer.learner.live
        allowed = 60 * (plan.unlabelled_minutes or math.inf)
        start = self._guard()
        for number in range(plan.rounds):
            earlier, share = copied(live), (allowed - result.seconds) / (plan.rounds - number)
            if not (taught := self._teach(number, _TEACHING_TIME * share)):
                log.warning("The model is sure of no point in the unlabelled pictures, so it cannot learn from them.")
                break
            folder = self.folder / f"round-{number}"
            student = Trainer(self._round(number, taught, share), ranks, folder, self.trainer.workers)
            history = student.run()
            ranks.on_first(student.save)
            result.seconds += history.seconds
            if (check := self._guard()) and start and check.is_worse_than(start):
                student.learner.put(earlier)
                result.undone = True
                break
            result.losses += [(student.plan.earlier_steps + step, loss) for step, loss in history.losses]
            result.rounds, result.steps = number + 1, result.steps + history.step
            result.points = sum(int(record.keypoints.labelled.sum()) for record in taught)
            self.seen |= student.seen()
            self.taught = taught
        if not (result.rounds or result.undone or plan.split.training):
            raise SpacError(
                "The model is sure of too little here to teach itself. Label a few photos with `spac label`."
            )

    def _kept(self, name: str, work: Callable[[], dict[str, Any]]) -> tuple[dict[str, Any], float]:
        """The result of some work and the seconds that it took. A resumed run reads them back."""

        def once() -> tuple[dict[str, Any], float]:
            if not (saved := checkpoints.read_checkpoint(self.folder / name)):
                began = time.monotonic()
                saved = {"result": work(), "seconds": time.monotonic() - began}
                checkpoints.write_checkpoint(self.folder / name, saved)
            return saved["result"], saved["seconds"]

        return self.ranks.on_first(once)

    def _find(self, seconds: float) -> Cutouts:
        log.info("Finding the animals in %d unlabelled pictures.", self.unlabelled.count)
        pictures = _within(seconds, self.unlabelled.pictures())
        found = self.unlabelled.cut_out(pictures, self.detector(), self.plan.model.config)
        if not found.animals:
            raise SpacError(
                f"No animal was found in the unlabelled pictures, of which {found.skipped} were skipped as labelled, "
                "held out or unreadable. Give other pictures or another --detector, or leave out --unlabelled."
            )
        return found

    def _teach(self, number: int, seconds: float) -> tuple[Record, ...]:
        """The animals with the points that the model is now surest of. Each round trusts it with more of them."""
        plan, animals = self.plan, self.cutouts.animals

        def guess_all() -> dict[str, Any]:
            log.info("Round %d of %d: labelling %d animals.", number + 1, plan.rounds, len(animals))
            waiting = _within(seconds, tqdm(animals, desc="Labelling", unit="animal", leave=False, disable=None))
            guesses = [teacher.guess(plan.model, read_image(one.image), one.keypoints.boxes[0]) for one in waiting]
            found = Keypoints.concatenate(guesses)
            return {name: torch.from_numpy(getattr(found, name)) for name in ("xy", "visibility", "boxes", "scores")}

        saved, took = self._kept(f"labels-{number}", guess_all)
        self.result.seconds += took
        guesses = Keypoints(plan.split.skeleton, **{name: values.numpy() for name, values in saved.items()})
        sure = teacher.surest(guesses, 1 - (1 - plan.recipe.trusted_share) ** (number + 1))
        return tuple(
            replace(animals[n], keypoints=sure.take([n])) for n, any_sure in enumerate(usable(sure)) if any_sure
        )

    def _round(self, number: int, taught: tuple[Record, ...], seconds: float) -> Plan:
        plan, recipe, total = self.plan, self.plan.recipe, self.plan.unlabelled_steps
        parts = (*plan.split.learned(rejoined=plan.split.rejoins), Dataset(plan.split.skeleton, taught))
        look = recipe.unlabelled_augmentation
        recipe = replace(recipe, unlabelled_augmentation=replace(look, mirror=plan.model.mirrorable))
        first, last = (plan.span[1] + (1 - plan.span[1]) * done / plan.rounds for done in (number, number + 1))
        return replace(
            plan,
            split=Split(plan.split.skeleton, parts),
            recipe=replace(recipe, readout_crops=0, unfreeze_until=0.0, pace=recipe.unlabelled_pace),
            steps=total and (total + number) // plan.rounds,
            minutes=plan.unlabelled_minutes and max(seconds * (1 - _TEACHING_TIME), 1e-3) / 60,
            seed=int(stream(plan.seed, number, "round").integers(2**31)),
            span=(first, last),
            earlier_steps=self.trainer.history.step + self.result.steps,
        )

    def _guard(self) -> Validation | None:
        """The model on the validation photos if they are kept apart, and else on the labels that it learned from."""
        split = self.plan.split
        learned = split.learned(rejoined=split.rejoins)
        apart = () if split.rejoins else split.validation
        photos = [part for part in apart if not part.synthetic] or [part for part in learned if not part.synthetic]
        records = sample_for_scoring(photos, split.skeleton, _GUARDED_ANIMALS)
        if not records:
            return None
        check = self.ranks.on_first(
            lambda: validation.measure(validation.predict(self.plan.model, records), records, 0)
        )
        self.result.guard += [check.pck] if check else []
        return check


def _within(seconds: float, items: Iterable[Item]) -> Iterator[Item]:
    """The items, until the time is up."""
    began = time.monotonic()
    for item in items:
        yield item
        if time.monotonic() - began > seconds:
            log.warning("To keep to --minutes, the other unlabelled pictures are left out.")
            return
