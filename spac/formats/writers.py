"""Datasets and predictions out, in any format. Output appears only when it is whole."""

import logging
import tempfile
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

from spac.core.dataset import Dataset, Record
from spac.core.errors import SpacError
from spac.core.images import read_header
from spac.core.outputs import PARTIAL, replacing, require_free
from spac.core.skeleton import Skeleton
from spac.formats import animal_csv, coco, cvat, deeplabcut, openmonkey, sleap, yolo
from spac.formats.notes import Notes

log = logging.getLogger(__name__)


Writer = TypeVar("Writer")


def _write_hub(dataset: Dataset, out: Path, notes: Notes) -> None:
    from spac.formats.parquet.dataset import write_parquet  # pyarrow is slow to load

    present = []
    for record in dataset.records:
        try:
            if not dataset.synthetic or isinstance(record.image, Path):
                read_header(record.image)
            present.append(record)
        except SpacError:
            notes.count(
                "Missing or unreadable pictures, left out with their labels as the Hub format embeds them", record.name
            )
    if not present:
        raise SpacError(f"The Hub format embeds the pictures, and none was found (first: {dataset.records[0].image}).")
    for note in write_parquet(replace(dataset, records=tuple(present)), out):
        notes.say(note)


DATASET_FORMATS: dict[str, Callable[[Dataset, Path, Notes], None]] = {
    "hub": _write_hub,
    "coco": coco.write,
    "openmonkey": openmonkey.write,
    "yolo": yolo.write,
    "deeplabcut": deeplabcut.write,
    "cvat": cvat.write,
    "sleap": sleap.write,
}


def installed_formats() -> list[str]:
    """The dataset formats that can be written here."""
    return [name for name in DATASET_FORMATS if name != "sleap" or find_spec("sleap_io")]


def require_writable(format: str, out_dir: str | Path) -> None:
    """Refuse an unknown format, or a folder that is in use, before any long work."""
    _writer(DATASET_FORMATS, format)
    require_free(Path(out_dir))


def write_dataset(dataset: Dataset, format: str, out_dir: str | Path) -> tuple[str, ...]:
    """Write labels and pictures. Predictions stay predictions, renders stay renders, and photos lose their metadata.

    Args:
        dataset: what to write. A picture of another size than its labels state is left out.
        format: one of `DATASET_FORMATS`.
        out_dir: a new or empty folder, which fills only once all is written.

    Returns:
        Notes on what was left out or changed, each with its count.
    """
    out, notes = Path(out_dir), Notes()
    require_writable(format, out)
    if not dataset.records:
        raise SpacError("The labels list no pictures, so there is nothing to write.")
    dataset = _of_stated_size(dataset, notes)
    if dataset.synthetic and not isinstance(dataset.records[0].image, Path):
        notes.say("Only pictures and 2D labels are converted: masks, depth, cameras and 3D keypoints are not.")
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(PARTIAL, ".", out) as scratch:
        _writer(DATASET_FORMATS, format)(dataset, Path(scratch), notes)
        for written in list(Path(scratch).iterdir()):
            written.rename(out / written.name)
    return notes.lines


def _of_stated_size(dataset: Dataset, notes: Notes) -> Dataset:
    """Most formats state no size, so a resized picture's wrong labels could never be found out again."""
    kept, faults = [], []
    for record in dataset.records:
        size = None
        if record.size and isinstance(record.image, Path):
            with suppress(SpacError):  # each format says what becomes of a missing picture
                size = read_header(record.image).size
        try:
            if size:
                record.require_size(size)
            kept.append(record)
        except SpacError as error:
            faults.append(error)
    if not kept:
        raise faults[0]
    for fault in faults:
        notes.count("Pictures of another size than their labels state, left out", str(fault).rstrip("."))
    return replace(dataset, records=tuple(kept))


def write_predictions(
    records: Iterable[Record], skeleton: Skeleton, format: str, out_file: str | Path, *, tracks: int = 0
) -> None:
    """Write records as they come, in one pass, and replace `out_file` once all are written.

    Args:
        records: Pictures with their predicted keypoints.
        skeleton: The keypoints to write, in this order.
        format: "coco", "csv", "deeplabcut", "sleap" or "openmonkey".
        out_file: Where to write.
        tracks: A video's DeepLabCut file has columns for the tracks from 1 to this, whether they appear or not.
    """
    writers: dict[str, Callable[..., None]] = {
        "coco": coco.write_predictions,
        "csv": animal_csv.write_predictions,
        "deeplabcut": partial(deeplabcut.write_predictions, tracks=tracks),
        "sleap": sleap.write_predictions,
        "openmonkey": openmonkey.write_predictions,
    }
    write, notes, tidied = _writer(writers, format), Notes(), (_tidied(record, skeleton) for record in records)
    with replacing(Path(out_file)) as scratch:
        if format == "sleap":
            write(tidied, skeleton, scratch)
        else:
            with scratch.open("w", encoding="utf-8", errors="replace", newline="") as file:
                write(tidied, skeleton, file, notes)
    for note in notes.lines:
        log.warning(note)


def _writer(writers: Mapping[str, Writer], format: str) -> Writer:
    if format not in writers:
        raise SpacError(f"There is no format {format!r}. Choose from: {', '.join(writers)}.")
    return writers[format]


def _tidied(record: Record, skeleton: Skeleton) -> Record:
    """On the file's skeleton, and without the meaningless digits of a network's output."""
    keypoints = record.keypoints if record.keypoints.skeleton == skeleton else record.keypoints.on(skeleton)
    estimates: dict[str, Any] = {name: values.astype(float).round(5) for name, values in keypoints.estimates.items()}
    keypoints = replace(keypoints, xy=keypoints.xy.astype(float).round(3), **estimates)
    return replace(record, keypoints=keypoints, time=record.time and round(record.time, 6))
