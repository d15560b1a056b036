"""What a run did and what it measured, as data and as text."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from spac.evaluation.report import markdown_table
from spac.training.validation import Check

PICTURE_FOLDER, CURVES_FILE, WORST_FILE, TEXT_FILE = "report", "curves.png", "worst.jpg", "report.md"
_ROUGH_BELOW = 30


@dataclass(frozen=True)
class TrainingReport:
    """Accuracy is PCK@0.05 in percent, on true boxes, with no flip test."""

    out: Path
    backbone: str
    init: str
    steps: int
    crops: int
    seconds: float
    photos: int  # learned from
    renders: int
    left_out: int  # pictures with faults
    species: list[str]
    held_out: int  # pictures that `before` and `after` were measured on
    held_out_kind: str  # "photos" or "renders"
    rejoined: bool  # they joined the training after `after` was measured
    before: Check | None  # the starting model
    after: Check | None
    fit: Check | None  # the saved model on its own training pictures, where no others were left
    checks: list[Check]
    losses: list[tuple[int, float]]
    worst: list[tuple[str, float]]  # picture names, with their PCK

    @classmethod
    def from_dict(cls, out: Path, saved: dict[str, Any]) -> "TrainingReport":
        """The inverse of `to_dict`, after a trip through JSON."""
        parts: dict[str, Any] = {name: saved[name] and Check(**saved[name]) for name in ("before", "after", "fit")}
        parts |= {name: [tuple(pair) for pair in saved[name]] for name in ("losses", "worst")}
        parts["checks"] = [Check(**check) for check in saved["checks"]]
        return cls(out, **saved | parts)

    def to_dict(self) -> dict[str, Any]:
        """Everything but the folder's path, as JSON values."""
        return {name: value for name, value in asdict(self).items() if name != "out"}

    def summary(self) -> dict[str, Any]:
        """The part that travels with the model. It names no picture."""
        facts = ("init", "steps", "crops", "seconds", "photos", "renders", "species", "held_out", "held_out_kind")
        return {name: getattr(self, name) for name in facts} | {
            "pck_before": self.before and self.before.pck,
            "pck_after": self.after and self.after.pck,
            "pck_by_keypoint": self.after and self.after.keypoints,
            "measured": " ".join(self._caveats()),
        }

    def findings(self) -> str:
        """What was trained, how well it does, and where it does worst."""
        sources = [f"{count} {kind}" for count, kind in ((self.photos, "photos"), (self.renders, "renders")) if count]
        origin = "" if self.init == "none" else f" from {self.init}"
        blocks = [
            f"Trained {self.backbone}{origin} on {' and '.join(sources)}: "
            f"{self.steps} steps in {self.seconds / 60:.1f} minutes.",
            f"{self.left_out} pictures were left out for faults, which `spac check` lists." if self.left_out else "",
            self._table(),
            "\n".join(self._caveats()),
            "\n".join(self._weak_spots()),
        ]
        return "\n\n".join(block for block in blocks if block)

    def to_text(self) -> str:
        """The findings, then where everything is."""
        pictures = self.out / PICTURE_FOLDER
        return (
            f"{self.findings()}\n\nModel: {self.out} (use it with --model)\n"
            f"Curves: {pictures / CURVES_FILE}\nWorst pictures: {pictures / WORST_FILE}"
        )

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
        header = f"PCK@0.05 on {self.held_out} held-out {self.held_out_kind}"
        return markdown_table([header, "Before", "After"], rows)

    def _caveats(self) -> list[str]:
        lines, after = [], self.after
        if not after:
            lines.append("No picture was held out, so accuracy on new photos was not measured.")
        elif self.rejoined:
            lines.append(
                f"The held-out figure was measured at step {after.step}. "
                f"With so few {self.held_out_kind}, those {self.held_out} then joined the training."
            )
        else:
            lines.append(
                f"The saved model is that of step {after.step}, chosen on the {self.held_out} held-out pictures."
            )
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
        kind = "training" if self.fit else "held-out"
        return [
            f"{title}: {', '.join(f'{name} ({value:.0f})' for name, value in weak)}"
            for title, pairs in (
                (f"Weakest keypoints in {kind} pictures", keypoints),
                (f"Worst {kind} pictures", self.worst),
            )
            if (weak := [pair for pair in pairs[:3] if pair[1] < 100])
        ]
