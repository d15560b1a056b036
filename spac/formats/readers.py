"""Recognise a label file, project folder or Hub id, and read it."""

import logging
from dataclasses import replace
from pathlib import Path

from spac.core.dataset import Dataset
from spac.core.errors import SpacError
from spac.core.places import Places, places_on
from spac.core.skeleton import SKELETONS, Skeleton
from spac.core.sources import hub_hint, is_hub_id
from spac.formats import (
    animal_csv,
    coco,
    cvat,
    deeplabcut,
    deeplabcut_h5,
    label_studio,
    openmonkey,
    projects,
    sleap,
    yolo,
)
from spac.formats.notes import Notes
from spac.formats.parquet.manifest import MANIFEST
from spac.formats.skeleton_files import SkeletonFile
from spac.formats.skeletons import is_nameless
from spac.formats.text_files import parsing, read_json, read_text

log = logging.getLogger(__name__)


_JSON, _YAML, _TABLES = (".json",), (".yaml", ".yml"), (".csv", ".tsv", ".txt")
_KNOWN = "COCO, OpenMonkeyChallenge, DeepLabCut, YOLO pose, SLEAP, CVAT, Label Studio or a SPAC dataset"
_NO_YAML = "A YOLO folder needs its data.yaml."
_ADVICE = {
    ".xlsx": "Save it as CSV.",
    ".xls": "Save it as CSV.",
    ".zip": "Unpack it, and give the folder.",
    ".txt": "For YOLO, give the project's folder or its data.yaml.",
    ".yaml": "A YOLO pose file needs kpt_shape.",
    ".csv": "DeepLabCut's header rows begin with scorer, bodyparts and coords.",
}


def read_dataset(source: str | Path, *, skeleton: str | Path | None = None) -> Dataset:
    """Read labels or predictions in any format, and log what was repaired or left out.

    Args:
        source: a label file, a project folder or a Hub id. Splits come from the files, or else from their names.
        skeleton: a built-in skeleton, a skeleton file or another label file. It gives names and mirror pairs where
            the labels lack them, and renames.

    Returns:
        The records, with coordinates in pixels of the upright pictures, which are read on demand.
        `without_predictions` leaves only what is labelled, and `by_origin` parts the photos from the renders.
    """
    dataset = read_quietly(source, skeleton)
    for note in dataset.notes:
        log.warning(note)
    return dataset


def read_quietly(source: str | Path, skeleton: str | Path | None = None) -> Dataset:
    """`read_dataset`, for a caller that shows the notes itself."""
    notes = Notes()
    given = None if skeleton is None else _skeleton_file(skeleton, notes)
    dataset = _read(source, notes)
    if given:
        with parsing(skeleton):
            dataset = given.applied_to(dataset, notes)
    if is_nameless(dataset.skeleton):
        notes.say("The labels name no keypoints, so they match no other dataset or model. Name them with --skeleton.")
    return replace(dataset, notes=dataset.notes + notes.lines)


def read_skeleton(name_or_path: str | Path) -> Skeleton:
    """A built-in skeleton by name, a skeleton file, or the skeleton of any label file."""
    notes = Notes()
    with parsing(name_or_path):
        skeleton = _skeleton_file(name_or_path, notes).skeleton(notes)
    for note in notes.lines:
        log.warning(note)
    return skeleton


def read_places(name_or_path: str | Path, skeleton: Skeleton) -> Places:
    """Where a skeleton file puts the keypoints of `skeleton` on the body."""
    with parsing(name_or_path):
        file = SkeletonFile.read(Path(name_or_path).expanduser(), Notes())
    return places_on(skeleton, file.places if file else {})


def _skeleton_file(name_or_path: str | Path, notes: Notes) -> SkeletonFile:
    if built_in := isinstance(name_or_path, str) and SKELETONS.get(name_or_path.lower()):
        return SkeletonFile.of(built_in)
    path = Path(name_or_path).expanduser()
    if not path.exists():
        raise SpacError(f"There is no skeleton {name_or_path}. Give a file, or one of: {', '.join(SKELETONS)}.")
    return SkeletonFile.read(path, notes) or SkeletonFile.of(_read(path, Notes()).skeleton)


def _read(source: str | Path, notes: Notes) -> Dataset:
    path = Path(source).expanduser()
    if not path.exists():
        if is_hub_id(source):
            return _read_parquet(source)
        raise SpacError(f"There is no file or folder {source}.{hub_hint(source)}")
    if path.is_dir():
        return _read_folder(path, notes)
    if path.name == MANIFEST:
        return _read_parquet(path.parent)
    if (dataset := _read_file(path, notes)) is not None:
        return projects.with_split_of_name(dataset, path)
    if path.name == deeplabcut.CONFIG and (path.parent / deeplabcut.LABELS).is_dir():
        return _read_folder(path.parent, notes)
    advice = _ADVICE.get(path.suffix.lower(), "Give the label file, or the project's folder.")
    raise SpacError(f"{path} is not {_KNOWN}. {advice}")


def _read_parquet(source: str | Path) -> Dataset:
    from spac.formats.parquet.dataset import read_parquet  # pyarrow is slow to load

    return read_parquet(source)


def _read_file(path: Path, notes: Notes) -> Dataset | None:
    """None for a file that holds no labels that we know."""
    suffix = path.suffix.lower()
    with parsing(path):
        if suffix in _JSON:
            content = read_json(path)
            kinds = (coco, openmonkey, label_studio)
            return next((kind.read(content, path, notes) for kind in kinds if kind.recognises(content)), None)
        if suffix == ".xml":
            return cvat.read(path, notes) if cvat.recognises(path) else None
        if suffix == ".h5":
            return deeplabcut.read(table, notes) if (table := deeplabcut_h5.read(path)) else None
        if suffix in _YAML:
            return yolo.read(path, notes) if yolo.recognises(path) else None
        if suffix in _TABLES:
            glance = read_text(path, errors="replace")
            for kind in (animal_csv, deeplabcut):
                if table := kind.find(path, glance):
                    return kind.read(replace(table, text=read_text(path)) if "\ufffd" in glance else table, notes)
        return sleap.read(path, notes) if suffix == ".slp" else None


def _read_folder(folder: Path, notes: Notes) -> Dataset:
    if (folder / MANIFEST).is_file():
        return _read_parquet(folder)
    if (dataset := projects.read_project(folder, _read_file, notes)) is None:
        raise SpacError(" ".join([f"{folder} holds no labels in {_KNOWN}.", *(notes.lines or [_NO_YAML])]))
    return dataset
