"""One page of charts for one track."""

import io
from collections.abc import Sequence

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from spac.core.arrays import Array
from spac.inference.gait import Angle, Motion

_MOST_CURVES = 6


def draw_charts(motion: Motion, angles: Sequence[Angle], size: tuple[int, int], title: str) -> bytes:
    """A PNG of the path in a picture of this size, and of speed, keypoints, angles and footfalls against time."""
    with rc_context({"text.parse_math": False, "font.size": 9}):  # users' names stay text
        figure = Figure(figsize=(13, 11), layout="constrained")
        grid = figure.add_gridspec(5, 3)
        places = {"path": grid[0, 0], "speed": grid[0, 1:]}
        places |= {name: grid[row, :] for row, name in enumerate(("x", "y", "angles", "footfalls"), 1)}
        panels = {name: figure.add_subplot(place) for name, place in places.items()}
        figure.suptitle(f"{title}. Dotted stretches are doubtful.")
        _path(panels["path"], motion, size)
        panels["speed"].plot(motion.times, motion.speed, color="black")
        panels["speed"].set(ylabel="speed across the picture, px/s", ylim=(0, None))
        for color, point in enumerate((motion.feet or list(range(len(motion.skeleton))))[:_MOST_CURVES]):
            for axis, name in enumerate("xy"):
                label = motion.skeleton.names[point]
                _curve(panels[name], motion, motion.xy[:, point, axis], [point], color, label)
                panels[name].set_ylabel(f"{name}, px")
        panels["y"].invert_yaxis()
        for color, points in enumerate(angles):
            _curve(panels["angles"], motion, motion.angle(points), points, color, motion.skeleton.names[points[1]])
        panels["angles"].set_ylabel("angle in the picture, degrees")
        _footfalls(panels["footfalls"], motion)
        for name in ("x", "y", "angles"):
            panels[name].sharex(panels["footfalls"])
            if panels[name].lines:
                panels[name].legend(loc="upper left", bbox_to_anchor=(1, 1))
        picture = io.BytesIO()
        figure.savefig(picture, format="png", dpi=100)
    return picture.getvalue()


def _path(axes: Axes, motion: Motion, size: tuple[int, int]) -> None:
    dots = axes.scatter(motion.centre[:, 0], motion.centre[:, 1], c=motion.times, s=6)
    axes.figure.colorbar(dots, label="s")
    axes.set(xlim=(0, size[0]), ylim=(size[1], 0), aspect="equal", title="path, px")


def _curve(axes: Axes, motion: Motion, values: Array, points: Sequence[int], color: int, label: str) -> None:
    sure = np.where(motion.doubtful[:, list(points)].any(axis=1), np.nan, values)
    axes.plot(motion.times, values, ":", color=f"C{color}", linewidth=1)
    axes.plot(motion.times, sure, color=f"C{color}", label=label)


def _footfalls(axes: Axes, motion: Motion) -> None:
    for row, foot in enumerate(motion.feet):
        strides = [stride for stride in motion.strides if stride.foot == foot]
        axes.broken_barh([(one.touchdown, one.end - one.touchdown) for one in strides], (row - 0.3, 0.6), color="0.9")
        stances = [(one.touchdown, one.liftoff - one.touchdown) for one in strides]
        axes.broken_barh(stances, (row - 0.3, 0.6), color=f"C{row}")
    title = "No whole stride was seen from the side"
    if motion.strides:
        frequency, duty = np.median([(one.frequency, one.duty_factor) for one in motion.strides], axis=0)
        title = (
            f"Feet on the ground. Median of {len(motion.strides)} strides: {frequency:.2f} Hz, duty factor {duty:.2f}"
        )
    axes.set_yticks(range(len(motion.feet)), [motion.skeleton.names[foot] for foot in motion.feet])
    axes.set(xlabel="time, s", title=title, ylim=(max(len(motion.feet), 1) - 0.5, -0.5))
