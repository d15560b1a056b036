"""DeepLabCut CSV, for one animal or several, and its project folder."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from spac.core.arrays import Array
from spac.core.dataset import Dataset
from spac.core.errors import SpacError
from spac.formats.assembly import UNKNOWN_SPECIES, Entry, Picture, assemble
from spac.formats.files import read_yaml
from spac.formats.locating import forward_slashes, locate, split_in
from spac.formats.naming import build_skeleton
from spac.formats.notes import Notes
from spac.formats.tables import Table, cell_id, cell_text, cells_at, find_table

CONFIG, LABELS, SCORER = "config.yaml", "labeled-data", "spac"
_PARTS = ("x", "y", "likelihood")
_SCENERY = "single"  # the individual that holds points on no animal, such as an arena's corners


def find(path: Path, text: str) -> Table | None:
    return find_table(path, text, "coords")


def read(table: Table, notes: Notes) -> Dataset:
    """One CSV file, with the edges from its project's config.yaml if it lies in a project."""
    rows = table.rows()
    layout = _Layout.read(rows, table.path)
    config = _config(table.path)
    ours = config.get("scorer") == SCORER  # our exports name the task after the species, and folders after splits
    species = str(config.get("Task", UNKNOWN_SPECIES)) if ours else UNKNOWN_SPECIES
    decimal_mark = table.decimal_mark(layout.columns)
    animals: dict[str, list[Entry]] = {}
    for line, cells in rows:
        name = "/".join(forward_slashes(cell_text(cell)) for cell in cells[: layout.path_columns] if cell)
        if any(cells[layout.width :]):
            raise SpacError(f"Line {line} of {table.path} has more cells than the header. Look for a stray separator.")
        values = np.array(table.numbers(cells_at(cells, layout.columns), decimal_mark, line))
        if not name:
            notes.count("Rows left out because they name no picture", f"line {line}")
            continue
        if name in animals:
            notes.count("Rows that name a picture again, and replace its earlier row", name)
        notes.count("Points on no animal (unique bodyparts), left out", name, np.isfinite(values[layout.scenery]).sum())
        animals[name] = layout.animals(values, species)
    split = split_in(table.path.absolute().parent.name) if ours else None
    files = locate(list(animals), table.path)
    pictures = [Picture(name, file, animals[name], split=split) for name, file in zip(animals, files, strict=True)]
    return assemble(build_skeleton(layout.names, notes, config.get("skeleton") or ()), pictures, notes)


def _config(path: Path) -> dict[str, Any]:
    folders = path.absolute().parents
    if len(folders) < 3 or folders[1].name != LABELS or not (folders[2] / CONFIG).is_file():
        return {}
    return _parsed_config(folders[2] / CONFIG, (folders[2] / CONFIG).read_bytes())


@lru_cache(maxsize=1)
def _parsed_config(path: Path, content: bytes) -> dict[str, Any]:
    """Parsed once for all of a project's videos, and again if `content` changes."""
    config = read_yaml(path)
    return config if isinstance(config, dict) else {}


@dataclass(frozen=True)
class _Layout:
    """What each column holds."""

    path_columns: int
    width: int
    columns: list[int]  # those with numbers; the two fields below index into these
    scenery: list[int]
    blocks: dict[str, Array]  # for each individual, (K, 3) indices of x, y and likelihood, or -1
    names: list[str]

    @classmethod
    def read(cls, rows: Iterator[tuple[int, list[str]]], path: Path) -> "_Layout":
        header: dict[str, list[str]] = {}
        indent = 0
        for _, cells in rows:
            indent = next(index for index, cell in enumerate(cells) if cell)
            header[cells[indent].lower()] = cells
            if "coords" in header:
                break
        parts = [cell.lower() for cell in header.get("coords", ())]
        columns = [index for index, part in enumerate(parts) if part in _PARTS]
        if "bodyparts" not in header or not columns:
            raise SpacError(f"{path} lacks DeepLabCut's header rows: scorer, bodyparts, and coords with x and y.")
        owners, names = (_filled(cells_at(header.get(row, ()), columns)) for row in ("individuals", "bodyparts"))
        keys = list(zip(owners, names, (parts[column] for column in columns), strict=True))
        position = {key: index for index, key in enumerate(keys)}
        for owner, name, _ in keys:
            if len(position) < len(keys) or (owner, name, "x") not in position or (owner, name, "y") not in position:
                raise SpacError(f"In {path}, each bodypart needs one x and one y column. Mend the header rows.")
        individuals = [owner for owner in dict.fromkeys(owners) if owner != _SCENERY] or [_SCENERY]
        own = list(dict.fromkeys(name for owner, name, _ in keys if owner in individuals))
        blocks = {
            owner: np.array([[position.get((owner, name, part), -1) for part in _PARTS] for name in own])
            for owner in individuals
        }
        scenery = [index for (owner, _, part), index in position.items() if owner not in blocks and part == "x"]
        return cls(columns[0], len(parts), columns, scenery, blocks, own)

    def animals(self, values: Array, species: str) -> list[Entry]:
        padded = np.append(values, np.nan)  # so that -1 is a blank
        entries = []
        for individual, cells in self.blocks.items():
            points = padded[cells]
            if not np.isnan(points[:, :2]).all():
                scores = points[:, 2] if (cells[:, 2] >= 0).any() else None
                entries.append(Entry(points[:, :2], species=species, scores=scores, track=cell_id(individual)))
        return entries


def _filled(cells: list[str]) -> list[str]:
    """A spreadsheet's merged cells come back as one name, then blanks."""
    filled: list[str] = []
    for cell in cells:
        filled.append(cell_text(cell) or (filled[-1] if filled else ""))
    return filled
