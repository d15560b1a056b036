"""A comparison's rows as data and as tables, and the t-SNE of real against synthetic animals."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from spac.core.arrays import Array
from spac.core.dataset import Dataset
from spac.core.images import read_image
from spac.core.markdown import markdown_table
from spac.core.outputs import require_free, write_whole
from spac.core.seeds import stream
from spac.evaluation.report import with_interval
from spac.metrics.statistics import Breakdown, Estimate

DATA_FILE, TEXT_FILE, PLOT_FILE = "comparison.json", "comparison.md", "tsne.png"


if TYPE_CHECKING:
    from spac.models import PoseModel

MOST_PICTURES = 200  # of each dataset
_PERPLEXITY = 30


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
    related: int = 0  # test photos that share a video or a burst with training photos
    rows: list[Row] = field(default_factory=list)
    plot: Path | None = None

    def __post_init__(self) -> None:
        require_free(self.out, DATA_FILE)

    def save(self) -> None:
        write_whole(self.out / DATA_FILE, json.dumps(self.to_dict(), indent=1) + "\n")
        write_whole(self.out / TEXT_FILE, self.to_text() + "\n")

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
        if self.related:
            blocks.append(
                f"These figures are not held out: {self.related} test photos share a video or a burst with training "
                "photos, which flatters the rows with real photos. Give a --test from elsewhere."
            )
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


def describe_animals(model: "PoseModel", dataset: Dataset) -> Array:
    """(N, C) features, of the first animal in each of some random pictures."""
    records = [record for record in dataset.records if len(record.keypoints)]
    chosen = [records[index] for index in stream(0, 0, "embedding").permutation(len(records))[:MOST_PICTURES]]
    return np.concatenate([model.features([read_image(one.image)], [one.keypoints.boxes[:1]]) for one in chosen])


def plot_embedding(real: Array, synthetic: Mapping[str, Array], path: Path) -> None:
    """One embedding of all the features, with a panel that sets each synthetic set against the real photos."""
    from matplotlib.figure import Figure
    from sklearn.manifold import TSNE

    features = np.concatenate([real, *synthetic.values()])
    points = TSNE(perplexity=min(_PERPLEXITY, (len(features) - 1) / 3), random_state=0).fit_transform(features)
    photos, *sets = np.split(points, np.cumsum([len(real), *map(len, synthetic.values())])[:-1])
    figure = Figure(figsize=(3.6 * len(sets), 3.8), layout="constrained")
    panels = figure.subplots(1, len(sets), sharex=True, sharey=True, squeeze=False)[0]
    for panel, name, own in zip(panels, synthetic, sets, strict=True):
        panel.scatter(*photos.T, s=12, color="#0072b2", label="real")
        panel.scatter(*own.T, s=12, color="#e69f00", marker="^", label="synthetic")
        panel.set(xticks=[], yticks=[])
        panel.set_title(name, parse_math=False)
    panels[0].legend()
    figure.savefig(path, dpi=130)
