"""A picture of what a prior draws and what its filter keeps."""

import io
import math

import numpy as np
from matplotlib.figure import Figure

from spac.core.pose import FLEXION
from spac.priors.sampling import Prior


def plot_histograms(prior: Prior, file_type: str = "png", draws: int = 4000) -> bytes:
    """One panel a joint: each behaviour's flexion before filtering, with the filter's range as a bar below it."""
    rng = np.random.default_rng(0)
    flexion = [prior.propose(rng, name, draws)[0][..., FLEXION] for name in prior.behaviours]
    # The two sides mirror each other, so one is enough.
    shown = [index for index, name in enumerate(prior.joints) if not name.startswith("right_")]
    rows = math.ceil(len(shown) / 3)
    figure = Figure(figsize=(13, 2.1 * rows + 1), layout="constrained")
    for place, joint in enumerate(shown, start=1):
        axes = figure.add_subplot(rows, 3, place, title=prior.joints[joint].replace("_", " "), yticks=[])
        for row, (angles, ranges) in enumerate(zip(flexion, prior.flexion_ranges, strict=True)):
            counts, edges = np.histogram(angles[:, joint], bins=40)
            axes.stairs(counts / counts.max(), edges, color=f"C{row}")
            axes.plot(ranges[joint], [-0.06 * (row + 1)] * 2, color=f"C{row}", linewidth=2)
    names = [name.replace("$", r"\$") for name in prior.behaviours]
    figure.legend(figure.axes[0].lines, names, loc="outside lower center", ncols=6)
    figure.suptitle(
        f"Flexion in degrees from rest. Bars are the filter's ranges: it drops {prior.rejection_rate():.0%}."
    )
    picture = io.BytesIO()
    figure.savefig(picture, format=file_type, dpi=90)
    return picture.getvalue()
