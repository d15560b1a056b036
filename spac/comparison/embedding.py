"""The t-SNE plot of how a network sees real and synthetic animals."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from spac.core.arrays import Array
from spac.core.dataset import Dataset
from spac.core.images import read_image
from spac.core.seeds import stream

if TYPE_CHECKING:
    from spac.models import PoseModel

MOST_PICTURES = 200  # of each dataset
_PERPLEXITY = 30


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
