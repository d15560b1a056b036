"""Project folders: which of their files hold the labels, and how several files become one dataset."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from spac.core.dataset import Dataset, Record
from spac.core.folders import natural_order
from spac.core.splits import split_in
from spac.formats.notes import Notes
from spac.formats.skeletons import union_of

_DEPTH = 3
_SPLIT_ORDER = ("train", "validation", "dev", "test", None)
_FOLD = re.compile(r"[-_]?(split|fold)[-_]?\d+", re.IGNORECASE)
# The first kind that a folder holds is its labels. A DeepLabCut project also holds predictions, for one.
_KINDS = (r".*\.ya?ml", r"CollectedData.*\.csv", r".*\.json", r".*\.slp", r".*\.[ct]sv")


def candidates(folder: Path) -> Iterator[list[Path]]:
    """Groups of files that may hold a folder's labels: the shallowest first, then the likeliest kind."""
    levels: list[list[Path]] = [[] for _ in range(_DEPTH + 1)]
    for parent, folders, files in os.walk(folder):
        depth = len(Path(parent).relative_to(folder).parts)
        folders[:] = [name for name in folders if depth < _DEPTH and not _passed_over(name)]
        named = (name for name in files if re.fullmatch("|".join(_KINDS), name, re.IGNORECASE))
        levels[depth] += [Path(parent, name) for name in named if not name.startswith(".")]
    if (folder / "labeled-data").is_dir():
        levels.insert(0, [path for path in levels[2] if path.parents[1].name == "labeled-data"])
    for level in levels:
        for kind in _KINDS:
            group = [path for path in level if re.fullmatch(kind, path.name, re.IGNORECASE)]
            yield sorted(group, key=lambda path: (_SPLIT_ORDER.index(_split_of(path, folder)), natural_order(path)))


def one_fold(paths: list[Path], notes: Notes) -> list[Path]:
    """AP-10K divides the same photos in three ways. Reading them all would put test photos in training."""
    first: dict[tuple[Path, str], Path] = {}
    for path in paths:
        if first.setdefault((path.parent, _FOLD.sub("", path.name)), path) != path:
            notes.count("Files passed over because they split the same photos another way", path.name)
    return list(first.values())


def merge(parts: dict[Path, Dataset], folder: Path, notes: Notes) -> Dataset:
    """The files' records in turn, on the union of their keypoints, with splits taken from the files' names."""
    labels = {path: part for path, part in parts.items() if not _predicted(part)} or parts
    for path in parts:
        notes.count("Files of predictions passed over", path.name, path not in labels)
    with_points = [part for part in labels.values() if any(one.keypoints.labelled.any() for one in part.records)]
    skeleton = union_of(part.skeleton for part in with_points or labels.values())
    if any(set(part.skeleton.keys) != set(skeleton.keys) for part in with_points):
        notes.say(f"The files have different keypoints, which were joined by name into {len(skeleton)}.")
    records: list[Record] = []
    animal_count = 0
    for path, part in labels.items():
        # In YOLO and DeepLabCut the path names no split, and a video or a person may well be called "test" or "Val".
        split = None if re.fullmatch("|".join(_KINDS[:2]), path.name) else _split_of(path, folder)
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
    if dataset.splits or re.fullmatch("|".join(_KINDS[:2]), path.name):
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


def _passed_over(name: str) -> bool:
    """Hidden folders, and those in which DeepLabCut keeps copies of its labels."""
    return name.startswith((".", "__MACOSX", "dlc-models", "evaluation-results")) or name == "training-datasets"


def _split_of(path: Path, folder: Path) -> str | None:
    relative = path.relative_to(folder)
    return next(filter(None, map(split_in, reversed(relative.with_suffix("").parts))), None)


def _predicted(dataset: Dataset) -> bool:
    """Labels with some proposals among them are still labels."""
    return bool(dataset.predicted_animals) and not any(
        record.keypoints.labelled[~record.keypoints.predicted].any() for record in dataset.records
    )
