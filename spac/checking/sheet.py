"""The contact sheet: faulty pictures first, then an even spread of the others."""

from dataclasses import replace
from itertools import chain, zip_longest
from pathlib import PurePosixPath

import numpy as np

from spac.checking.report import CheckReport
from spac.core.arrays import Array
from spac.core.dataset import Record
from spac.core.errors import SpacError
from spac.core.images import read_header, read_thumbnail
from spac.drawing import contact_sheet, draw_keypoints

TILES = 24
_COLUMNS, _TILE = 6, 360
_NAME_LENGTH = 40


def draw_sheet(report: CheckReport) -> Array:
    records = report.dataset.records
    faults: dict[int, list[str]] = {}
    for problem in report.problems:
        for index, _ in problem.pictures:
            faults.setdefault(index, []).append(problem.kind)
    # Kinds take turns, and a few blank tiles are enough to show what is missing.
    shown = (problem.pictures[: 2 if problem.kind == "missing" else TILES // 2] for problem in report.problems)
    faulty = [picture[0] for picture in chain.from_iterable(zip_longest(*shown)) if picture]
    sound = [index for index in range(len(records)) if index not in faults] or list(faults)
    spread = [sound[int(place)] for place in np.linspace(0, len(sound) - 1, max(0, TILES - len(set(faulty))))]
    chosen = list(dict.fromkeys(faulty + spread))[:TILES]
    names = (PurePosixPath(records[index].name).name[:_NAME_LENGTH] for index in chosen)
    captions = [
        f"{name}\n{', '.join(faults.get(index, ())).upper()}" for name, index in zip(names, chosen, strict=True)
    ]
    tiles = [_tile(records[index]) for index in chosen]
    return contact_sheet(tiles, captions, columns=min(_COLUMNS, len(tiles)), tile=_TILE)


def _tile(record: Record) -> Array:
    """The labels on their picture, or on grey where it cannot be read."""
    keypoints = record.keypoints
    try:
        scale, size = _fitted(read_header(record.image).size)
        image = read_thumbnail(record.image, size)
    except SpacError:
        reach = (keypoints.boxes[:, :2] + keypoints.boxes[:, 2:]).max(axis=0, initial=1)
        scale, size = _fitted(record.size or tuple(reach))
        image = np.full((size[1], size[0], 3), 90, np.uint8)
    return draw_keypoints(image, replace(keypoints, xy=keypoints.xy * scale, boxes=keypoints.boxes * scale), boxes=True)


def _fitted(size: tuple[int, int]) -> tuple[float, tuple[int, int]]:
    scale = _TILE / max(size)
    return scale, (max(1, round(size[0] * scale)), max(1, round(size[1] * scale)))
