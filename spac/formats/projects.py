"""Project folders: which of their files hold the labels, and how several files become one dataset."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from spac.core.dataset import Dataset, Record
from spac.core.errors import SpacError
from spac.core.folders import RUN_FILE, find_files
from spac.core.splits import TEST, TRAIN, VALIDATION, split_in, split_role
from spac.formats import cvat, deeplabcut, yolo
from spac.formats.notes import Notes
from spac.formats.skeletons import union_of

_DEPTH = 3  # labels that lie deeper are named, but not read
_FOLD = re.compile(r"[-_]?(split|fold)[-_]?\d+", re.IGNORECASE)
# The first kind that a folder holds is its labels. A DeepLabCut project also holds predictions, for one.
_KINDS = (r".*\.ya?ml", r"CollectedData.*\.(csv|h5)", r".*\.json", r".*\.xml", r".*\.slp", r".*\.([ct]sv|h5)")
_DEEPLABCUT_COPIES = ("dlc-models", "evaluation-results", "training-datasets")

FileReader = Callable[[Path, Notes], Dataset | None]


def read_project(folder: Path, read_file: FileReader, notes: Notes) -> Dataset | None:
    """The folder's labels, or its predictions if it has no labels. Each other file that may hold labels is named."""
    files = _label_files(folder, notes)
    chosen: dict[Path, Dataset] = {}
    its_notes, reasons = Notes(), dict[Path, str]()
    for group in _groups(files, folder):
        said, parts = Notes(), {}
        # Once there is something to fall back on, a damaged file elsewhere is only named.
        try:
            parts = _read_group(group, read_file, said, reasons)
        except SpacError:
            if not chosen:
                raise
        if parts and (not chosen or any(map(_has_labels, parts.values()))):
            chosen, its_notes = parts, said
            if any(map(_has_labels, parts.values())):
                break
    notes.include(its_notes)
    passed: dict[str, list[Path]] = {}
    for path in files:
        if path not in chosen:
            reason = reasons.get(path, "Other files passed over, which can be read by name")
            passed.setdefault(reason, []).append(path.relative_to(folder))
    for reason, paths in passed.items():
        notes.name(reason, paths)
    return _merge(chosen, folder, notes) if chosen else None


def _label_files(folder: Path, notes: Notes) -> list[Path]:
    """The files that may hold labels. An .h5 file with a CSV file beside it is the same table again."""
    found = find_files(folder, skip=_is_training_output, report=notes.say)
    files = [
        path for path in found if _kind(path) is not None and path.name not in (yolo.PICTURE_LIST, cvat.LABEL_SETUP)
    ]
    twins = {path.with_suffix(".h5") for path in files if path.suffix == ".csv"}
    return [path for path in files if path not in twins and (_kind(path) or yolo.recognises(path))]


def _is_training_output(folder: Path) -> bool:
    return folder.name.startswith(_DEEPLABCUT_COPIES) or (folder / RUN_FILE).exists()


def _kind(path: Path) -> int | None:
    return next((rank for rank, kind in enumerate(_KINDS) if re.fullmatch(kind, path.name, re.IGNORECASE)), None)


def _groups(files: list[Path], folder: Path) -> Iterator[list[Path]]:
    """Files that are read together: the shallowest first, then the likeliest kind. Training files lead each group."""
    groups: dict[tuple[int, int], list[Path]] = {}
    for path in files:
        *folders, _ = path.relative_to(folder).parts
        if len(folders) <= _DEPTH:
            level = -1 if folders[:-1] == [deeplabcut.LABELS] else len(folders)
            groups.setdefault((level, _kind(path) or 0), []).append(path)

    def order(path: Path) -> int:
        split = _split_of(path, folder)
        return (TRAIN, VALIDATION, TEST, None).index(split and split_role(split))

    return (sorted(groups[key], key=order) for key in sorted(groups))


def _read_group(
    group: list[Path], read_file: FileReader, notes: Notes, reasons: dict[Path, str]
) -> dict[Path, Dataset]:
    """The files that count. `reasons` gains why each of the others does not."""
    folds: dict[tuple[Path, str], Path] = {}
    scorers = set(deeplabcut.one_scorer(group))
    parts = {}
    for path in group:
        # AP-10K divides the same photos in three ways. Reading them all would put test photos in training.
        if folds.setdefault((path.parent, _FOLD.sub("", path.name)), path) != path:
            reasons[path] = "Files passed over because they split the same photos another way"
        elif path not in scorers:
            reasons[path] = "Files passed over because they label the same video again, as another scorer or round"
        elif (part := read_file(path, notes)) is None:
            reasons[path] = "Files passed over because they hold no labels in a known format"
        else:
            parts[path] = part
    labels = {path: part for path, part in parts.items() if _has_labels(part)}
    labelled = {str(record.image) for part in labels.values() for record in part.records}
    for path, part in parts.items():
        if path in labels:
            continue
        if part.predicted_animals:
            reasons[path] = "Files of predictions passed over"
        elif labelled.intersection(str(record.image) for record in part.records):
            reasons[path] = "Files passed over because they list the same pictures again, without keypoints"
    return {path: part for path, part in parts.items() if not (labels and path in reasons)}


def _has_labels(dataset: Dataset) -> bool:
    return any(record.keypoints.labelled[~record.keypoints.predicted].any() for record in dataset.records)


def _merge(parts: dict[Path, Dataset], folder: Path, notes: Notes) -> Dataset:
    """The files' records in turn, on the union of their keypoints, with splits taken from the files' names."""
    with_points = [part for part in parts.values() if any(one.keypoints.labelled.any() for one in part.records)]
    skeleton = union_of(part.skeleton for part in with_points or parts.values())
    if any(set(part.skeleton.keys) != set(skeleton.keys) for part in with_points):
        notes.say(f"The files have different keypoints, which were joined by name into {len(skeleton)}.")
    records: list[Record] = []
    animal_count = 0
    for path, part in parts.items():
        split = _split_of(path, folder)
        same_skeleton = part.skeleton == skeleton
        counted = all(record.id == number and not record.category_ids for number, record in enumerate(part.records, 1))
        for record in part.records:
            keypoints = record.keypoints if same_skeleton else record.keypoints.on(skeleton)
            record = replace(record, split=record.split or split, keypoints=keypoints)
            if counted:  # the ids are ours, not the file's, so they may run on
                ids = range(animal_count + 1, animal_count + len(record.species) + 1)
                record = replace(record, id=len(records) + 1, animal_ids=tuple(ids))
            records.append(record)
            animal_count += len(record.species)
    return Dataset(skeleton, tuple(records))


def with_split_of_name(dataset: Dataset, path: Path) -> Dataset:
    """A file that is read alone takes its split from its name, unless it states splits.

    The word must begin or end the name, or set the file apart from a neighbour: field-test-okapi.json is no test split.
    """
    if dataset.splits or _names_no_split(path):
        return dataset
    words, folder = _words(path), path.absolute().parent
    split = split_in(" ".join(words[:1] + words[-1:]))
    if not split and split_in(path.stem):
        rest = _other_words(path)
        if any(_other_words(one) == rest and _words(one) != words for one in folder.glob(f"*{path.suffix}")):
            split = split_in(path.stem)
    if not split and folder.name.isalpha() and path.name.startswith("_annotations"):  # Roboflow's
        split = split_in(folder.name)
    return replace(dataset, records=tuple(replace(one, split=split) for one in dataset.records)) if split else dataset


def _words(path: Path) -> list[str]:
    return re.findall("[a-z]+", _FOLD.sub("", path.stem).lower())


def _other_words(path: Path) -> list[str]:
    return [word for word in _words(path) if not split_in(word)]


def _names_no_split(path: Path) -> bool:
    """YOLO states its splits, and in DeepLabCut a video or a person may well be called "test" or "Val"."""
    return _kind(path) == 0 or deeplabcut.is_in_project(path)


def _split_of(path: Path, folder: Path) -> str | None:
    names = reversed(path.relative_to(folder).with_suffix("").parts)
    return None if _names_no_split(path) else next(filter(None, map(split_in, names)), None)
