"""A plain mesh as it stands in its file: its joints on a grid, the skin that each limb carries, and what is wrong."""

from collections.abc import Sequence

import cv2
import numpy as np

from spac.animals.rigs.mapping import CHAINS, GRID
from spac.animals.rigs.plain.binding import Binding
from spac.animals.rigs.plain.faults import Fault
from spac.core.animal import Coat
from spac.core.arrays import Array
from spac.synthesis.sketches import TILE, Sketcher, project, view_from

# Of `PARTS`. Left legs are blue and right ones orange, as their keypoints are.
_COLORS = np.array([(0.3, 0.75, 1), (1, 0.6, 0.2), (0.25, 0.45, 1), (0.85, 0.4, 0.1), (1, 0.95, 0.4), (0.4, 0.85, 0.4)])
_TRUNK_COLOR = 0.85
_VIEWS = {
    "as filed, right side: forward and up": (0, 0),
    "as filed, from behind: right and up": (90, 0),
    "as filed, from above: forward and right": (0, 90),
}
_WHITE, _BLACK, _RED = (255, 255, 255), (0, 0, 0), (255, 0, 0)


def grid_views(binding: Binding, faults: Sequence[Fault]) -> dict[str, Array]:
    model, shares = binding.model, binding.shares[:, None]
    colors = shares * _COLORS[binding.owners] + (1 - shares) * _TRUNK_COLOR
    sketcher = Sketcher(model.vertices, model.faces, Coat(colors, colors[:, :2], np.full((1, 1, 3), 255, np.uint8)))
    views = {}
    for caption, angles in _VIEWS.items():
        views[caption], camera = sketcher.sketch(view_from(*angles))
        _draw_grid(views[caption], camera)
        _draw_joints(views[caption], camera, binding.at, named=not any(angles))
        for fault in faults:
            for spot in project(camera, fault.places[:: len(fault.places) // 40 + 1]).astype(int).tolist():
                cv2.circle(views[caption], spot, 7, _RED, 2, cv2.LINE_AA)
    for row, fault in enumerate(faults):
        _write(views[next(iter(_VIEWS))], fault.text, (30, 36 + 15 * row), _RED)
    return views


def _draw_grid(image: Array, camera: Array) -> None:
    lines = image.copy()
    for axis, (*direction, origin) in enumerate(camera):
        for mark in range(-GRID, GRID + 1, 10):
            at = round(origin + max(direction, key=abs) * mark / GRID)
            start, end = ((0, at), (TILE, at)) if axis else ((at, 0), (at, TILE))
            cv2.line(lines, start, end, _WHITE)
            _write(image, str(mark), (2, at - 2) if axis else (at + 2, TILE - 4), _BLACK)
    cv2.addWeighted(image, 0.8, lines, 0.2, 0, image)


def _draw_joints(image: Array, camera: Array, at: dict[str, Array], named: bool) -> None:
    for chain in CHAINS:
        spots = project(camera, np.array([at[point] for point in chain])).astype(np.int32)
        cv2.polylines(image, [spots], False, _WHITE, 1, cv2.LINE_AA)
        for point, (x, y) in zip(chain, spots.tolist(), strict=True):
            cv2.circle(image, (x, y), 3, _BLACK, cv2.FILLED, cv2.LINE_AA)
            if named and not point.startswith("left"):
                _write(image, point.rpartition("_")[2], (x + 6, y + 3), _BLACK)


def _write(image: Array, text: str, corner: tuple[int, int], color: tuple[int, int, int]) -> None:
    cv2.putText(image, text, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.4, color, 1, cv2.LINE_AA)
