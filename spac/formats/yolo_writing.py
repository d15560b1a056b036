"""YOLO pose projects, laid out as Roboflow and Ultralytics expect."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from spac.core.dataset import Dataset, Record
from spac.core.errors import SpacError
from spac.formats.exporting import copy_pictures, file_name, note_losses
from spac.formats.files import JsonList, write_yaml
from spac.formats.notes import Notes
from spac.formats.yolo import PICTURE_LIST, label_file

_FOLDERS = {"validation": "val", "val": "val", "valid": "val", "dev": "val", "test": "test"}


def write(dataset: Dataset, out: Path, notes: Notes) -> None:
    note_losses(dataset.records, "YOLO", notes)
    records = copy_pictures(dataset, out, lambda record: f"{_folder(record)}/images/{file_name(record)}", notes)
    sized = [(record, record.size) for record in records if record.size]
    if not sized:
        raise SpacError("YOLO labels are fractions of the picture's size, and no picture or size was found.")
    for record in records:
        notes.count("Pictures left out with their labels, as YOLO needs their size", record.name, not record.size)
    species = list(dict.fromkeys(name for record in records for name in record.species)) or ["animal"]
    classes = {name: id for id, name in enumerate(species)}
    with (out / PICTURE_LIST).open("w", encoding="utf-8") as file:
        file.write("[")
        listed = JsonList(file)
        for record, size in sized:
            listed.append({"file": record.name, "width": size[0], "height": size[1], "split": record.split})
            labels = label_file(out / record.name)
            labels.parent.mkdir(parents=True, exist_ok=True)
            labels.write_text("".join(_lines(record, size, classes, notes)))
        file.write("]\n")
    write_yaml(_config(dataset, {_folder(record) for record, _ in sized}, species, notes), out / "data.yaml")


def _folder(record: Record) -> str:
    return _FOLDERS.get(record.split or "", "train")


def _lines(record: Record, size: tuple[int, int], classes: dict[str, int], notes: Notes) -> Iterator[str]:
    """Ultralytics drops a whole photo for one number outside 0 to 1, so such points go and boxes are cut."""
    keypoints = record.keypoints
    xy = keypoints.xy / size
    inside = np.all((xy >= 0) & (xy <= 1), axis=2)
    outside = (keypoints.labelled & ~inside).sum()
    notes.count("Points outside the frame, which YOLO cannot hold, written as unlabelled", record.name, outside)
    corners = np.stack([keypoints.boxes[:, :2], keypoints.boxes[:, :2] + keypoints.boxes[:, 2:]]) / size
    low, high = corners.clip(0, 1)
    notes.count("Boxes cut to the frame", record.name, (abs(corners - 0.5) > 0.500001).any(axis=(0, 2)).sum())
    points = np.where(inside[..., None], np.dstack([xy, keypoints.visibility]), 0)
    for row, species in enumerate(record.species):
        if (high[row] <= low[row]).any():
            notes.count("Animals left out because they lie wholly outside the frame", record.name)
            continue
        values = np.concatenate([(low[row] + high[row]) / 2, high[row] - low[row], points[row].ravel()])
        yield f"{classes[species]} {' '.join(f'{value:.10g}' for value in values.tolist())}\n"


def _config(dataset: Dataset, folders: set[str], species: list[str], notes: Notes) -> dict[str, Any]:
    skeleton = dataset.skeleton
    config: dict[str, Any] = {}
    for split in ("train", "val", "test"):
        if split in folders:
            config[split] = f"{split}/images"
        elif split != "test":
            config[split] = f"{min(folders)}/images"
            notes.say(f"YOLO needs a {split} split and there is none, so data.yaml points it at {config[split]}.")
    config["kpt_shape"] = [len(skeleton), 3]
    if skeleton.mirror_pairs:
        config["flip_idx"] = skeleton.mirror_order
    else:
        notes.say("The keypoints have no mirror pairs, so data.yaml has no flip_idx. Give them with --skeleton.")
    return config | {
        "names": dict(enumerate(species)),
        "kpt_names": {id: list(skeleton.names) for id in range(len(species))},
        "skeleton": [list(edge) for edge in skeleton.edges],
    }
