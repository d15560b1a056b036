"""DeepLabCut and Lightning Pose tables, for one animal or several: project folders and predictions."""

import json
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Any, TextIO

import numpy as np

from spac.core.arrays import Array
from spac.core.dataset import Dataset, Record
from spac.core.errors import SpacError
from spac.core.keypoints import HIDDEN, VISIBLE
from spac.core.skeleton import Skeleton
from spac.core.splits import split_in
from spac.formats import deeplabcut_h5
from spac.formats.animal_csv import scored_points
from spac.formats.annotations import UNKNOWN_SPECIES, AnnotatedPicture, Annotation, assemble
from spac.formats.notes import Notes
from spac.formats.picture_copies import by_file, copy_pictures, file_name, note_losses, safe_name, safe_part
from spac.formats.picture_paths import forward_slashes, locate
from spac.formats.skeletons import build_skeleton
from spac.formats.tables import Table, TableWriter, cell_id, cell_text, cells_at, find_table, number_cells, text_cell
from spac.formats.text_files import read_yaml, write_yaml

CONFIG, LABELS, SCORER = "config.yaml", "labeled-data", "spac"
PROPOSALS = "machinelabels-iter0"
_PARTS = ("x", "y", "likelihood", "visible")  # the last is Lightning Pose's, with COCO's flags
_ANYONE = "individual1"
_SCENERY = "single"  # the individual that holds points on no animal, such as an arena's corners


Row = tuple[str, dict[str, list[float]]]  # a picture's name, and each individual's numbers


def find(path: Path, text: str) -> Table | None:
    return find_table(path, text, "coords")


def read(table: Table, notes: Notes) -> Dataset:
    """One CSV file, with the edges from its project's config.yaml if it lies in a project."""
    rows = table.rows()
    layout = _Layout.read(rows, table.path)
    config = _read_config(table.path)
    ours = config.get("scorer") == SCORER  # our exports name the task after the species, and folders after splits
    species = str(config.get("Task", UNKNOWN_SPECIES)) if ours else UNKNOWN_SPECIES
    decimal_mark = table.decimal_mark(layout.columns)
    animals: dict[str, list[Annotation]] = {}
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
    pictures = [
        AnnotatedPicture(name, file, animals[name], split=split) for name, file in zip(animals, files, strict=True)
    ]
    return assemble(build_skeleton(layout.names, notes, _edges(config)), pictures, notes)


def skeleton_of(config: dict[str, Any], notes: Notes) -> Skeleton:
    """That of a config.yaml, whose project may have no labels yet."""
    names = config["bodyparts"] if isinstance(config["bodyparts"], list) else config["multianimalbodyparts"]
    return build_skeleton(names, notes, _edges(config))


def _edges(config: dict[str, Any]) -> list[list[str]]:
    return [list(map(str, edge)) for edge in config.get("skeleton") or ()]  # they are names, even if digits


def is_in_project(path: Path) -> bool:
    """Whether a file lies in one video's folder of labels."""
    return path.absolute().parent.parent.name == LABELS


def one_scorer(paths: list[Path]) -> list[Path]:
    """Of the files in each video's folder, that of the scorer whom config.yaml names, or else the first."""
    chosen: dict[Path, Path] = {}
    for path in filter(is_in_project, paths):
        if path.parent not in chosen or path.stem == f"CollectedData_{_read_config(path).get('scorer')}":
            chosen[path.parent] = path
    return [path for path in paths if chosen.get(path.parent, path) == path]


def _read_config(path: Path) -> dict[str, Any]:
    config = path.absolute().parent.parent.parent / CONFIG
    return _parsed_config(config, config.read_bytes()) if is_in_project(path) and config.is_file() else {}


@lru_cache(maxsize=1)
def _parsed_config(path: Path, content: bytes) -> dict[str, Any]:
    """Parsed once for all of a project's videos, and again if `content` changes."""
    config = read_yaml(path, errors="replace")  # on Windows, DeepLabCut writes its paths in the local code page
    return config if isinstance(config, dict) else {}


@dataclass(frozen=True)
class _Layout:
    """What each column holds."""

    path_columns: int
    width: int
    columns: list[int]  # those with numbers; the two fields below index into these
    scenery: list[int]
    blocks: dict[str, Array]  # for each individual, (K, 4) indices of `_PARTS`, or -1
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

    def animals(self, values: Array, species: str) -> list[Annotation]:
        padded = np.append(values, np.nan)  # so that -1 is a blank
        entries = []
        for individual, cells in self.blocks.items():
            points = padded[cells]
            if not np.isnan(points[:, :2]).all():
                scores = None if np.isnan(points[:, 2]).all() else points[:, 2]
                flags = np.where(np.isnan(points[:, 3]), VISIBLE * np.isfinite(points[:, :2]).any(axis=1), points[:, 3])
                entries.append(
                    Annotation(points[:, :2], flags, species=species, scores=scores, track=cell_id(individual))
                )
        return entries


def _filled(cells: list[str]) -> list[str]:
    """A spreadsheet's merged cells come back as one name, then blanks."""
    filled: list[str] = []
    for cell in cells:
        filled.append(cell_text(cell) or (filled[-1] if filled else ""))
    return filled


def write(dataset: Dataset, out: Path, notes: Notes) -> None:
    """A project: config.yaml, and one folder of pictures with its CSV and .h5 for each split or source video."""
    _note_losses(dataset, notes)
    records = copy_pictures(dataset, out, _place, notes)
    individuals = list(dict.fromkeys(name for record in records for name in _individuals(record))) or [_ANYONE]
    folders = by_file(records, lambda record: PurePosixPath(record.name).parent.name, notes)
    for folder, part in folders.items():
        (out / LABELS / folder).mkdir(parents=True, exist_ok=True)
        for stem, rows, parts in _tables(part):
            with (out / LABELS / folder / f"{stem}.csv").open("w", encoding="utf-8", newline="") as file:
                _write_table(rows, individuals, dataset.skeleton, parts, file)
            blank = [np.nan] * (len(dataset.skeleton) * len(parts))
            values = np.array([[animals.get(owner, blank) for owner in individuals] for _, animals in rows], float)
            keys, columns = [tuple(name.split("/")) for name, _ in rows], _columns(individuals, dataset.skeleton, parts)
            deeplabcut_h5.write(keys, columns, values.reshape(len(rows), -1), out / LABELS / folder / f"{stem}.h5")
    write_yaml(_project_config(dataset, folders, individuals), out / CONFIG)


def write_predictions(
    records: Iterable[Record], skeleton: Skeleton, file: TextIO, notes: Notes, tracks: int = 0
) -> None:
    """Each track has its own columns. Rows wait on disk, since the header must name every track.

    The frames of one video are listed as DeepLabCut lists them, by number. Other pictures are listed by name.
    """
    individuals, videos = dict.fromkeys(str(track + 1) for track in range(tracks)), set()
    with tempfile.TemporaryFile("w+", encoding="utf-8") as spool:
        for record in records:
            name, animals = _row(record, scored_points(record.keypoints.as_likelihoods()))
            individuals |= dict.fromkeys(animals)
            videos.add(record.video)
            print(json.dumps([record.frame, name, animals]), file=spool)
        spool.seek(0)
        saved = map(json.loads, spool)
        rows = _every_frame(saved) if len(videos) == 1 and None not in videos else (row[1:] for row in saved)
        _write_table(rows, list(individuals), skeleton, ("x", "y", "likelihood"), file)


def _every_frame(saved: Iterable[Any]) -> Iterator[Row]:
    """Frames that were not predicted get blank rows, as movement and others count rows and ignore their numbers."""
    due = 0
    for frame, _, animals in saved:
        yield from ((str(skipped), {}) for skipped in range(due, frame))
        yield str(frame), animals
        due = frame + 1


def _tables(records: Sequence[Record]) -> Iterator[tuple[str, list[Row], Sequence[str]]]:
    """A folder's labels, and apart from them its predictions, where DeepLabCut keeps those that await refining."""
    labels, proposals = [], []
    for record in records:
        predicted = dict(zip(_individuals(record), record.keypoints.predicted, strict=True))
        _, points = _row(record, [xy.ravel().tolist() for xy in record.keypoints.xy])
        if not predicted or not all(predicted.values()):
            labels.append((record.name, {owner: points[owner] for owner in points if not predicted[owner]}))
        if any(predicted.values()):
            _, scored = _row(record, scored_points(record.keypoints.as_likelihoods()))
            proposals.append((record.name, {owner: scored[owner] for owner in scored if predicted[owner]}))
    if labels:
        yield f"CollectedData_{SCORER}", labels, _PARTS[:2]
    if proposals:
        yield PROPOSALS, proposals, _PARTS[:3]


def _place(record: Record) -> str:
    parts = safe_name(record.name).split("/")
    video = parts[1] if len(parts) == 3 and parts[0] == LABELS else "photos"
    return f"{LABELS}/{safe_part(record.split or video)}/{file_name(record)}"


def _individuals(record: Record) -> list[str]:
    tracks = [str(track) for track in record.track_ids or ()]
    if len(set(tracks)) == len(record.keypoints):
        return tracks
    return [f"individual{number + 1}" for number in range(len(record.keypoints))]


def _row(record: Record, numbers: list[list[float]]) -> Row:
    return record.name, dict(zip(_individuals(record), numbers, strict=True))


def _columns(individuals: list[str], skeleton: Skeleton, parts: Sequence[str]) -> list[tuple[str, ...]]:
    """A single animal has no level for individuals."""
    owners = [(SCORER, owner) for owner in individuals] if individuals[1:] else [(SCORER,)]
    return [(*owner, name, part) for owner in owners for name in skeleton.names for part in parts]


def _write_table(
    rows: Iterable[Row], individuals: list[str], skeleton: Skeleton, parts: Sequence[str], file: TextIO
) -> None:
    individuals = individuals or [_ANYONE]
    columns = _columns(individuals, skeleton, parts)
    writer = TableWriter(file)
    for title, cells in zip(deeplabcut_h5.LEVELS[len(columns[0])], zip(*columns, strict=True), strict=True):
        writer.writerow([title, *map(text_cell, cells)])
    # pandas would take a first row of empty cells for part of the header.
    blank = ["NaN" if "likelihood" in parts else ""] * (len(skeleton) * len(parts))
    for name, animals in rows:
        blocks = (number_cells(animals[owner]) if owner in animals else blank for owner in individuals)
        writer.writerow([text_cell(name), *(cell for block in blocks for cell in block)])


def _project_config(dataset: Dataset, folders: dict[str, list[Record]], individuals: list[str]) -> dict[str, Any]:
    names, several = list(dataset.skeleton.names), len(individuals) > 1
    species = {name for record in dataset.records for name in record.species}
    sizes = {folder: max(record.size or (0, 0) for record in part) for folder, part in folders.items()}
    config = {
        "Task": species.pop() if len(species) == 1 else UNKNOWN_SPECIES,
        "scorer": SCORER,
        "date": "Jan1",
        "multianimalproject": several,
        "identity": False,
        "project_path": ".",
        "engine": "pytorch",
        "video_sets": {f"videos/{name}.mp4": {"crop": f"0, {w}, 0, {h}"} for name, (w, h) in sizes.items()},
        "bodyparts": "MULTI!" if several else names,
        "skeleton": [[names[a], names[b]] for a, b in dataset.skeleton.edges],
        "TrainingFraction": [0.95],
        "iteration": 0,
        "default_net_type": "resnet_50",
        "snapshotindex": -1,
        "batch_size": 8,
        "pcutoff": 0.6,
        "cropping": False,
    }
    if several:
        config |= {"individuals": individuals, "multianimalbodyparts": names, "uniquebodyparts": []}
    return config


def _note_losses(dataset: Dataset, notes: Notes) -> None:
    notes.say("DeepLabCut cannot hold boxes, sigmas, or mirror pairs other than those that the names imply.")
    note_losses(dataset.records, "DeepLabCut", notes, tracks=False)
    species = sorted({name for record in dataset.records for name in record.species})
    if len(species) > 1:
        notes.say(f"DeepLabCut cannot hold which of the {len(species)} species each animal is.")
    if dataset.splits:
        notes.say("DeepLabCut cannot hold splits: each is a folder in labeled-data, and DeepLabCut trains on them all.")
    for record in dataset.records:
        hidden, bare = record.keypoints.visibility == HIDDEN, ~record.keypoints.labelled.any(axis=1)
        notes.count("Hidden points, which DeepLabCut cannot tell from visible ones", record.name, hidden.sum())
        reason = f"Predicted animals, written to {PROPOSALS} for DeepLabCut's refining step"
        notes.count(reason, record.name, record.keypoints.predicted.sum())
        notes.count("Animals left out because they have only a box", record.name, bare.sum())
