"""A comparison's rows, as data and as tables."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from spac.core.errors import SpacError
from spac.evaluation.report import markdown_table, with_interval
from spac.metrics.statistics import Breakdown, Estimate

DATA_FILE, TEXT_FILE, PLOT_FILE = "comparison.json", "comparison.md", "tsne.png"


@dataclass(frozen=True)
class Row:
    """One model's PCK@0.05 in percent, or why it has none."""

    name: str
    pck: Breakdown | None = None  # on the keypoints that the labels and every synthetic set have
    gain: Estimate | None = None  # over the real photos alone, on the same points
    pck_all: Estimate | None = None  # on all the labels' keypoints, if the model has them
    steps: int | None = None
    not_run: str | None = None


@dataclass
class Comparison:
    """Everything that has been measured so far."""

    out: Path
    training_photos: int
    test_photos: int
    rows: list[Row] = field(default_factory=list)
    plot: Path | None = None

    def __post_init__(self) -> None:
        taken = self.out.exists() and (not self.out.is_dir() or any(self.out.iterdir()))
        if taken and not (self.out / DATA_FILE).is_file():
            raise SpacError(f"{self.out} already holds something else. Choose a new or empty folder for --out.")

    def save(self) -> None:
        self.out.mkdir(parents=True, exist_ok=True)
        (self.out / DATA_FILE).write_text(json.dumps(self.to_dict(), indent=1) + "\n", encoding="utf-8")
        (self.out / TEXT_FILE).write_text(self.to_text() + "\n", encoding="utf-8")

    def to_dict(self) -> dict[str, Any]:
        """The counts and rows, as JSON values."""
        return {name: value for name, value in asdict(self).items() if name not in ("out", "plot")}

    def to_text(self) -> str:
        """The means, the paper's table by part, and what was not run."""
        scored = {row.name: row.pck for row in self.rows if row.pck}
        blocks = [
            f"PCK@0.05 on {self.test_photos} test photos, with {self.training_photos} real photos to learn from. "
            "Brackets hold 95% intervals over the test photos; each model was trained once."
        ]
        if scored:
            first = next(iter(scored.values()))
            blocks += [self._means(len(first.keypoints)), _by_part(scored, list(first.parts))]
        blocks.append("\n".join(f"Not run: {row.name}. {row.not_run}" for row in self.rows if row.not_run))
        blocks.append(f"t-SNE of real against synthetic features: {self.plot}" if self.plot else "")
        return "\n\n".join(filter(None, blocks))

    def _means(self, keypoints: int) -> str:
        header = ["Trained on", f"The {keypoints} shared keypoints", "Gain over real only", "All keypoints", "Steps"]
        rows = [
            [
                row.name,
                with_interval(row.pck.mean) if row.pck else "not run",
                *(with_interval(estimate) if estimate else "" for estimate in (row.gain, row.pck_all)),
                str(row.steps or ""),
            ]
            for row in self.rows
        ]
        return markdown_table(header, rows)


def _by_part(scored: dict[str, Breakdown], parts: list[str]) -> str:
    rows = [[name, *(f"{pck.parts[part].value:.1f}" for part in parts)] for name, pck in scored.items()]
    return markdown_table(["Trained on", *parts], rows)
