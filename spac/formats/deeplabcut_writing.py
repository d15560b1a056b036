"""DeepLabCut projects and prediction tables."""

import csv
import json
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, TextIO

from spac.core.dataset import Dataset, Record
from spac.core.keypoints import HIDDEN
from spac.core.skeleton import Skeleton
from spac.formats.animal_table import scored_points
from spac.formats.assembly import UNKNOWN_SPECIES
from spac.formats.deeplabcut import CONFIG, LABELS, SCORER
from spac.formats.exporting import by_file, copy_pictures, file_name, note_losses, safe_name, safe_part
from spac.formats.files import write_yaml
from spac.formats.notes import Notes
from spac.formats.tables import number_cells, text_cell

Row = tuple[str, dict[str, list[float]]]  # a picture's name, and each individual's numbers


def write(dataset: Dataset, out: Path, notes: Notes) -> None:
    """A project: config.yaml, and one folder of pictures with its CSV for each split or source video."""
    _note_losses(dataset, notes)
    records = copy_pictures(dataset, out, _place, notes)
    individuals = list(dict.fromkeys(name for record in records for name in _individuals(record)))
    folders = by_file(records, lambda record: PurePosixPath(record.name).parent.name, notes)
    for folder, part in folders.items():
        path = out / LABELS / folder / f"CollectedData_{SCORER}.csv"
        path.parent.mkdir(parents=True, exist_ok=True)
        rows = (_row(record, [xy.ravel().tolist() for xy in record.keypoints.xy]) for record in part)
        with path.open("w", encoding="utf-8", newline="") as file:
            _write_table(rows, individuals, dataset.skeleton, ("x", "y"), file)
    write_yaml(_config(dataset, folders, individuals), out / CONFIG)


def write_predictions(records: Iterable[Record], skeleton: Skeleton, file: TextIO, notes: Notes) -> None:
    """Each track has its own columns. Rows wait on disk, since the header must name every track."""
    individuals: dict[str, None] = {}
    with tempfile.TemporaryFile("w+", encoding="utf-8") as spool:
        for record in records:
            row = _row(record, scored_points(record))
            individuals |= dict.fromkeys(row[1])
            print(json.dumps(row), file=spool)
        spool.seek(0)
        _write_table(map(json.loads, spool), list(individuals), skeleton, ("x", "y", "likelihood"), file)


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


def _write_table(
    rows: Iterable[Row], individuals: list[str], skeleton: Skeleton, parts: Sequence[str], file: TextIO
) -> None:
    individuals = individuals or ["individual1"]
    columns = [(SCORER, owner, name, part) for owner in individuals for name in skeleton.names for part in parts]
    writer = csv.writer(file)
    for title, cells in zip(("scorer", "individuals", "bodyparts", "coords"), zip(*columns, strict=True), strict=True):
        if title != "individuals" or len(individuals) > 1:
            writer.writerow([title, *map(text_cell, cells)])
    blank = [""] * (len(skeleton) * len(parts))
    for name, animals in rows:
        blocks = (number_cells(animals[owner]) if owner in animals else blank for owner in individuals)
        writer.writerow([text_cell(name), *(cell for block in blocks for cell in block)])


def _config(dataset: Dataset, folders: dict[str, list[Record]], individuals: list[str]) -> dict[str, Any]:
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
        notes.count("Animals left out because they have only a box", record.name, bare.sum())
