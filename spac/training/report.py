"""What a run did and what it measured: as data, as text and as pictures."""

import json
import shutil
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from spac.core.arrays import Array
from spac.core.cropping import box_to_crop, cut_crop, move_points
from spac.core.dataset import Record
from spac.core.images import read_image, save_image
from spac.core.keypoints import Keypoints
from spac.core.markdown import markdown_table
from spac.core.outputs import file_digest, write_whole
from spac.drawing import contact_sheet, draw_keypoints
from spac.evaluation.fingerprints import fingerprints, joined
from spac.evaluation.groups import Inspections
from spac.models.config import WEIGHTS_FILE
from spac.training import checkpoints, validation
from spac.training.classifying import keep_body_plan
from spac.training.self_training import SelfTrainer, SelfTraining
from spac.training.splits import records_of, sample_for_scoring
from spac.training.trainer import Trainer
from spac.training.validation import Validation

PICTURE_FOLDER, CURVES_FILE, WORST_FILE, TEXT_FILE = "report", "curves.png", "worst.jpg", "report.md"
TAUGHT_FILE = "unlabelled.jpg"
_ROUGH_BELOW = 30
_WORST_SHOWN, _TAUGHT_SHOWN, _TILE = 6, 12, 320


@dataclass(frozen=True)
class TrainingReport:
    """Accuracy is PCK@0.05 in percent, on true boxes, with no flip test."""

    out: Path
    backbone: str
    init: str
    steps: int
    crops: int
    seconds: float
    photos: int  # that crops were really cut from
    renders: int
    unseen: int  # training pictures that the run was too short to reach
    left_out: int  # pictures with faults, and copies of validation or test photos
    predicted: int  # animals left out, as their keypoints are predictions
    species: list[str]
    held_out: int  # pictures that `before` and `after` were measured on
    held_out_kind: str  # "photos" or "renders"
    related: int  # of them, those that are not truly held out
    rejoined: bool  # they joined the training after `after` was measured
    before: Validation | None  # the starting model
    after: Validation | None
    fit: Validation | None  # the saved model on its own training pictures, where no others were left
    checks: list[Validation]
    losses: list[tuple[int, float]]
    worst: list[tuple[str, float]]  # picture names, with their PCK
    unlabelled: SelfTraining | None = None
    weights_digest: str = ""  # the saved file's SHA-256

    @classmethod
    def from_dict(cls, out: Path, saved: dict[str, Any]) -> "TrainingReport":
        """The inverse of `to_dict`, after a trip through JSON."""
        parts: dict[str, Any] = {name: saved[name] and Validation(**saved[name]) for name in ("before", "after", "fit")}
        parts |= {name: [tuple(pair) for pair in saved[name]] for name in ("losses", "worst")}
        parts["checks"] = [Validation(**check) for check in saved["checks"]]
        parts["unlabelled"] = (own := saved["unlabelled"]) and SelfTraining(**own)
        return cls(out, **saved | parts)

    def to_dict(self) -> dict[str, Any]:
        """Everything but the folder's path, as JSON values."""
        return {name: value for name, value in asdict(self).items() if name != "out"}

    def summary(self) -> dict[str, Any]:
        """The part that travels with the model. It names no picture."""
        facts = ("init", "steps", "crops", "seconds", "photos", "renders", "species", "held_out", "held_out_kind")
        return {name: getattr(self, name) for name in facts} | {
            "unlabelled_pictures": self._unlabelled_pictures or None,
            "related": self.related or None,
            "pck_before": self.before and self.before.pck,
            "pck_after": self.after and self.after.pck,
            "pck_by_keypoint": self.after and self.after.keypoints,
            "measured": " ".join(self._caveats()),
        }

    @property
    def heading(self) -> str:
        """What `before` and `after` are."""
        return f"PCK@0.05 on {self.held_out} {self._scored_as} {self.held_out_kind}"

    @property
    def _unlabelled_pictures(self) -> int:
        return self.unlabelled.pictures if self.unlabelled and self.unlabelled.rounds else 0

    @property
    def _scored_as(self) -> str:
        return "validation" if self.related else "held-out"

    def findings(self) -> str:
        """What was trained, how well it does, and where it does worst."""
        counts = {"photos": self.photos, "renders": self.renders, "unlabelled pictures": self._unlabelled_pictures}
        sources = [f"{count} {kind}" for kind, count in counts.items() if count] or ["nothing"]
        origin = "" if self.init == "none" else f" from {self.init}"
        omissions = (
            (self.unseen, "{} more pictures were never drawn. More --steps would reach them."),
            (self.left_out, "{} pictures were left out for faults, or as copies of validation or test photos."),
            (self.predicted, "{} animals were left out, as their keypoints are predictions and not labels."),
        )
        blocks = [
            f"Trained {self.backbone}{origin} on {' and '.join(sources)}: "
            f"{self.steps} steps in {self.seconds / 60:.1f} minutes.",
            "\n".join(text.format(count) for count, text in omissions if count),
            self.unlabelled.to_text(apart=bool(self.after) and not self.rejoined) if self.unlabelled else "",
            self._table(),
            "\n".join(self._caveats()),
            "\n".join(self._weak_spots()),
        ]
        return "\n\n".join(block for block in blocks if block)

    def to_text(self) -> str:
        """The findings, then where everything is."""
        pictures = self.out / PICTURE_FOLDER
        places = "".join(f"\n{title}: {pictures / name}" for title, name in self.pictures().items())
        return f"{self.findings()}\n\nModel: {self.out} (use it with --model){places}"

    def pictures(self) -> dict[str, str]:
        """The titles and file names of the report's pictures."""
        files = (
            ("Curves", CURVES_FILE, self.losses),
            ("Worst pictures", WORST_FILE, self.worst),
            ("The teacher's labels", TAUGHT_FILE, self._unlabelled_pictures),
        )
        return {title: name for title, name, shown in files if shown}

    def _table(self) -> str:
        before, after = self.before, self.after
        if not after:
            return ""
        rows = [[f"All {len(after.keypoints)} keypoints", "-", f"{after.pck:.1f}"]]
        if before and len(before.keypoints) == len(after.keypoints):
            rows[0][1] = f"{before.pck:.1f}"
        elif before:
            known = list(before.keypoints)
            rows.append([f"The {len(known)} that {self.init} had", f"{before.pck:.1f}", f"{after.over(known):.1f}"])
        return markdown_table([self.heading, "Before", "After"], rows)

    def _caveats(self) -> list[str]:
        lines, after = [], self.after
        if after and self.related:
            lines.append(
                f"This figure is not held out, and flatters: {self.related} of its {self.held_out} photos share a "
                "video, a burst or a copy with photos that this model or its starting one learned from."
            )
        if not after:
            lines.append("No picture was held out, so accuracy on new photos was not measured.")
        elif self.rejoined:
            lines.append(
                f"The figure was measured at step {after.step}. "
                f"Those {self.held_out} {self.held_out_kind} could not be spared, and then joined the training."
            )
        elif not self._unlabelled_pictures and self.checks:
            lines.append(f"The saved model is that of step {after.step}, chosen on {self._scored_as} pictures.")
        if after and self.held_out_kind == "renders":
            lines.append("Renders are easier than photos: score the model on labelled photos with `spac evaluate`.")
        elif after and self.held_out < _ROUGH_BELOW:
            lines.append(
                f"A figure from {self.held_out} photos is rough: other photos may differ by ten points or more."
            )
        if after and self.before and after.over(list(self.before.keypoints)) < self.before.pck - self.before.error:
            lines.append(
                f"{self.init} scored higher than this model: compare both on more photos, and check the labels."
            )
        if self.fit:
            lines.append(
                f"On pictures that it learned from, it scores {self.fit.pck:.1f}. That shows fit, not accuracy."
            )
        return lines

    def _weak_spots(self) -> list[str]:
        scored = self.fit or self.after
        keypoints = sorted(scored.keypoints.items(), key=lambda pair: pair[1]) if scored else []
        kind = "training" if self.fit else self._scored_as
        return [
            f"{title}: {', '.join(f'{name} ({value:.0f})' for name, value in weak)}"
            for title, pairs in (
                (f"Weakest keypoints in {kind} pictures", keypoints),
                (f"Worst {kind} pictures", self.worst),
            )
            if (weak := [pair for pair in pairs[:3] if pair[1] < 100])
        ]


def finish_run(
    trainer: Trainer, sequel: SelfTrainer | None, inspections: Inspections, left_out: int, predicted: int
) -> TrainingReport:
    """Write the finished folder. The report's JSON comes last, and marks the run as done."""
    plan, history, out, split = trainer.plan, trainer.history, trainer.out, trainer.plan.split
    learned, held, drawn = split.learned(rejoined=split.rejoins), split.final_sample(plan.recipe), trainer.seen()
    more = sequel.result if sequel else SelfTraining(0, 0, 0)
    seen = [record for record in records_of(learned) if record in drawn or (sequel and record in sequel.seen)]
    steps = history.step + more.steps
    apart = bool(held) and not split.rejoins
    own = [part for part in learned if not part.synthetic] or learned
    shown = held if apart else sample_for_scoring(own, split.skeleton, plan.recipe.validation_limit)
    found = validation.predict(plan.model, shown)
    final = validation.measure(
        found, shown, steps if more.steps or history.kept is None else history.checks[history.kept].step
    )
    scores = np.array(final.pictures if final else [], float)
    worst = np.argsort(scores, kind="stable")[:_WORST_SHOWN]
    before = None
    if plan.start:
        plan.start.network.to(trainer.ranks.device)
        keep_body_plan(plan.model, plan.start, (sequel and sequel.taught) or seen)
        before = validation.measure(validation.predict(plan.start, held), held, 0)
    report = TrainingReport(
        out=out,
        backbone=plan.model.config.backbone,
        init=plan.init,
        steps=steps,
        crops=steps * plan.recipe.batch_size * trainer.ranks.count,
        seconds=history.seconds + more.seconds,
        photos=sum(not record.synthetic for record in seen),
        renders=sum(record.synthetic for record in seen),
        unseen=sum(map(len, learned)) - len(seen),
        left_out=left_out,
        predicted=predicted,
        species=sorted({name for record in seen for name in record.species}),
        held_out=len(held),
        held_out_kind="renders" if any(part.synthetic for part in split.validation or own) else "photos",
        related=len(split.related),
        rejoined=split.rejoins,
        before=before,
        after=final if apart else history.checks[-1] if held else None,
        fit=None if apart else final,
        checks=history.checks,
        losses=history.losses + more.losses,
        worst=[(shown[index].name, float(scores[index])) for index in worst],
        unlabelled=more if sequel else None,
    )
    plan.model.training = report.summary()
    guessed = sequel.cutouts.fingerprints if sequel and more.rounds else None
    plan.model.learned_pictures = joined(plan.model.learned_pictures, fingerprints(seen, inspections.of(seen)), guessed)
    plan.model.save(out)
    report = replace(report, weights_digest=file_digest(out / WEIGHTS_FILE).hex())
    pictures = out / PICTURE_FOLDER
    pictures.mkdir(exist_ok=True)
    if report.worst:
        tiles = [tile for index in worst for tile in side_by_side(shown[index], found[index])]
        captions = [text for name, pck in report.worst for text in (f"Labels: {name[-36:]}", f"Model: PCK {pck:.0f}")]
        save_image(contact_sheet(tiles, captions, columns=4, tile=_TILE), pictures / WORST_FILE)
    if taught := sequel and sequel.taught[:_TAUGHT_SHOWN]:
        tiles = [side_by_side(record, record.keypoints)[0] for record in taught]
        sheet = contact_sheet(tiles, [record.name[-36:] for record in taught], columns=4, tile=_TILE)
        save_image(sheet, pictures / TAUGHT_FILE)
    if report.losses:
        _plot_curves(report, pictures / CURVES_FILE)
    # Indented, so that Markdown shows the user's names as plain text.
    text = "".join(f"    {line}\n" for line in report.findings().splitlines())
    page = f"# Training report\n\n{text}" + "".join(
        f"\n![{title}]({name})\n" for title, name in report.pictures().items()
    )
    (pictures / TEXT_FILE).write_text(page, encoding="utf-8")
    write_whole(out / checkpoints.REPORT_FILE, json.dumps(report.to_dict(), indent=1))
    (out / checkpoints.CHECKPOINT_FILE).unlink(missing_ok=True)
    if sequel:
        shutil.rmtree(sequel.folder)
    return report


def side_by_side(record: Record, found: Keypoints) -> list[Array]:
    """The picture round its animals, once with the labels and once with the predictions for them."""
    truth, size = record.keypoints, (_TILE, _TILE)
    start, end = truth.boxes[:, :2].min(axis=0), (truth.boxes[:, :2] + truth.boxes[:, 2:]).max(axis=0)
    to_tile = box_to_crop(np.concatenate([start, end - start]), size, padding=1.2)
    tile, boxes = cut_crop(read_image(record.image), to_tile, size), np.tile([0, 0, *size], (len(truth), 1))
    sets = (truth.xy, np.where(truth.labelled[..., None], found.xy, np.nan))
    return [
        draw_keypoints(tile, Keypoints(truth.skeleton, move_points(to_tile, xy), truth.visibility, boxes))
        for xy in sets
    ]


def _plot_curves(report: TrainingReport, path: Path) -> None:
    from matplotlib.figure import Figure  # half a second to import

    figure = Figure(figsize=(9, 3.4), layout="constrained")
    loss = figure.add_subplot(1, 2 if report.checks else 1, 1, title="Training loss", xlabel="step")
    loss.plot(*zip(*report.losses, strict=True), marker=".")
    if checks := report.checks:
        accuracy = figure.add_subplot(1, 2, 2, title=report.heading, xlabel="step", ylim=(0, 102), sharex=loss)
        steps = [check.step for check in checks]
        accuracy.plot(steps, [check.pck for check in checks], marker="o", label="all keypoints")
        if before := report.before:
            known = [check.over(list(before.keypoints)) for check in (before, *checks)]
            accuracy.plot([0, *steps], known, marker=".", label="those that the starting model had")
        accuracy.legend()
    figure.savefig(path, dpi=110)
