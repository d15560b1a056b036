"""What checking found: as data, as text and as a contact sheet."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from spac.core.arrays import Array
from spac.core.dataset import Dataset, Record
from spac.core.errors import SpacError
from spac.core.images import read_header, read_thumbnail
from spac.drawing import contact_sheet, draw_keypoints

_NAMES_SHOWN = 5


TILES = 24
_COLUMNS, _TILE = 6, 360
_NAME_LENGTH = 40


@dataclass(frozen=True)
class Problem:
    """One kind of fault, and the pictures that have it."""

    kind: str  # a fixed word for scripts, such as "missing"
    what: str
    advice: str
    pictures: Sequence[tuple[int, str]] = ()  # each picture's index in the dataset, and a line about it
    is_error: bool = False  # errors make a picture unfit to train on

    def __str__(self) -> str:
        found = f": {len(self.pictures):,} (first: {self.pictures[0][1]})" if self.pictures else ""
        return f"{self.what}{found}. {self.advice}"


@dataclass(frozen=True)
class CheckReport:
    dataset: Dataset
    problems: tuple[Problem, ...]
    sheet: Path | None = None

    @property
    def errors(self) -> list[str]:
        return [str(problem) for problem in self.problems if problem.is_error]

    @property
    def warnings(self) -> list[str]:
        return [str(problem) for problem in self.problems if not problem.is_error]

    def usable(self) -> Dataset:
        """The dataset without the pictures that have errors."""
        unfit = {index for problem in self.problems if problem.is_error for index, _ in problem.pictures}
        records = tuple(record for index, record in enumerate(self.dataset.records) if index not in unfit)
        if self.errors and not records:
            raise SpacError(f"No picture is usable. {self.errors[0]}")
        return replace(self.dataset, records=records)

    def to_text(self) -> str:
        counts = self._counts()
        lines = [", ".join(f"{name}: {count:,}" for name, count in counts.items()).capitalize()]
        if self.dataset.splits:
            sizes = (f"{name} {len(self.dataset.split(name)):,}" for name in self.dataset.splits)
            lines.append(f"Splits: {', '.join(sizes)}")
        for problem in self.problems:
            count = f": {len(problem.pictures):,}" if problem.pictures else ""
            lines.append(f"{'Error' if problem.is_error else 'Warning'}: {problem.what}{count}. {problem.advice}")
            lines += [f"    {about}" for _, about in problem.pictures[:_NAMES_SHOWN]]
            if len(problem.pictures) > _NAMES_SHOWN:
                lines.append(f"    and {len(problem.pictures) - _NAMES_SHOWN:,} more (--json lists all)")
        lines += [f"Note: {note}" for note in self.dataset.notes]
        lines += [] if self.problems else ["No faults found."]
        lines += [f"Contact sheet: {self.sheet}"] if self.sheet else []
        return "\n".join(lines)

    def to_dict(self) -> dict[str, Any]:
        problems = [
            {
                "kind": problem.kind,
                "severity": "error" if problem.is_error else "warning",
                "message": str(problem),
                "pictures": [
                    {"name": self.dataset.records[at].name, "detail": about} for at, about in problem.pictures
                ],
            }
            for problem in self.problems
        ]
        sheet = self.sheet and str(self.sheet)
        return self._counts() | {"problems": problems, "notes": list(self.dataset.notes), "sheet": sheet}

    def _counts(self) -> dict[str, int]:
        records, skeleton = self.dataset.records, self.dataset.skeleton
        return {
            "pictures": len(records),
            "animals": sum(len(record.keypoints) for record in records),
            "species": len({name for record in records for name in record.species}),
            "keypoints": len(skeleton),
        }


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
