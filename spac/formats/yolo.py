"""YOLO pose: a YAML file, and a text file of fractions for each picture."""

from collections.abc import Iterator
from dataclasses import dataclass
from os.path import normpath, relpath
from pathlib import Path
from typing import Any

import numpy as np

from spac.core.arrays import Array
from spac.core.dataset import Dataset, Record
from spac.core.errors import SpacError
from spac.core.folders import find_files
from spac.core.images import IMAGE_SUFFIXES, find_images, read_header
from spac.core.keypoints import VISIBLE
from spac.core.skeleton import Skeleton
from spac.core.splits import TEST, TRAIN, VALIDATION, split_in, split_role
from spac.formats.annotations import UNKNOWN_SPECIES, AnnotatedPicture, Annotation, assemble
from spac.formats.notes import Notes
from spac.formats.picture_copies import copy_pictures, file_name, note_losses
from spac.formats.picture_paths import forward_slashes, locate
from spac.formats.skeletons import build_skeleton, pairs_in, placeholder_names, union_of
from spac.formats.text_files import JsonList, read_json, read_text, read_yaml, write_yaml

# Our exports list their pictures here, since YOLO has no place for order, sizes or other split names.
PICTURE_LIST = "pictures.json"
MIN_CONFIDENCE = 0.5  # under which Ultralytics itself takes a point to be absent
_FOLDERS = {TRAIN: "train", VALIDATION: "val", TEST: "test"}


def recognises(path: Path) -> bool:
    """By its text, since a folder may hold other YAML files that only their own tools can parse."""
    return "kpt_shape" in read_text(path, errors="replace")


def read(path: Path, notes: Notes) -> Dataset:
    config, home = read_yaml(path), path.absolute().parent
    classes = _Classes.read(config, notes)
    listed = {item["file"]: item for item in read_json(home / PICTURE_LIST)} if (home / PICTURE_LIST).is_file() else {}
    absent = {label_file(home / name): home / name for name in listed}
    found: dict[Path, str | None] = {}
    keys = [key for key, value in config.items() if isinstance(key, str) and value and _is_split(key, value)]
    for key in sorted(keys, key=lambda key: list(_FOLDERS).index(split_role(key))):
        for place in config[key] if isinstance(config[key], list) else [config[key]]:
            for image in _images(
                forward_slashes(place), forward_slashes(config.get("path") or "."), home, absent, notes
            ):
                if found.setdefault(image, split_in(key)) != split_in(key) and not listed:
                    notes.count("Pictures that stand in two splits, read only in the first", image.name)
    pictures = []
    for image, split in found.items():
        name = forward_slashes(relpath(image, home))
        about = listed.get(name, {"split": split})
        if size := _size(image, about):
            animals = list(classes.animals(label_file(image), size, notes))
            pictures.append(AnnotatedPicture(name, image, animals, size=size, split=about["split"]))
        else:
            notes.count("Missing or unreadable pictures, left out since YOLO labels need the picture's size", name)
    if not pictures:
        raise SpacError(f"None of the pictures that {path} points to can be read. {' '.join(notes.lines[-1:])}")
    _note_unlisted(home, set(found), notes)
    order = {name: index for index, name in enumerate(listed)}
    pictures.sort(key=lambda picture: order.get(picture.name, len(order)))
    return assemble(classes.skeleton, pictures, notes)


def _is_split(key: str, value: Any) -> bool:
    """CVAT lists each subset under its own name, such as Train or default."""
    return bool(key.isalpha() and split_in(key)) or value == f"{key}.txt"


def _note_unlisted(home: Path, images: set[Path], notes: Notes) -> None:
    """Name what lies in the project, but in none of its splits."""
    known = {normpath(path) for image in images for path in (image, label_file(image))}
    others = [path for path in find_files(home, depth=4, report=notes.say) if normpath(path) not in known]
    for path in others:
        name = path.relative_to(home).as_posix()
        notes.count("Pictures in none of the YAML file's splits, left out", name, path.suffix.lower() in IMAGE_SUFFIXES)
    labels = (path.relative_to(home) for path in others if path.suffix == ".txt" and path.name != "classes.txt")
    notes.name("Label files in none of the YAML file's splits", [path for path in labels if "labels" in path.parts])


def label_file(image: Path) -> Path:
    file = _label_folder(image.parent) / f"{image.stem}.txt"
    return file.with_suffix(".TXT") if not file.exists() and file.with_suffix(".TXT").exists() else file


def _label_folder(folder: Path) -> Path:
    """The last "images" in a path becomes "labels"."""
    head, found, tail = f"{folder.as_posix()}/".rpartition("/images/")
    return Path(f"{head}/labels/{tail}") if found else folder


def _images(place: str, root: str, home: Path, absent: dict[Path, Path], notes: Notes) -> list[Path]:
    """The pictures of a folder or a list file, and a stand-in for each label file that has none."""
    parts = place.split("/")
    # Roboflow's "../train/images" means "train/images", and absolute paths go stale when a project moves.
    tails = [home.joinpath(*parts[gone:]) for gone in range(1, len(parts)) if ".." not in parts[gone:]]
    whole = [home / place, home / root / place]
    tries = tails[:1] + whole + tails if parts[0] == ".." else whole + tails if len(parts) > 2 else whole
    source = next((path for path in tries if path.exists() or _label_folder(path).is_dir()), None)
    if source is None:
        notes.count("Folders that the YAML file names, but which are missing", place)
        return []
    if source.is_file():
        return locate([forward_slashes(line) for line in read_text(source).splitlines() if line.strip()], source)
    images = find_images(source) if source.is_dir() else []
    folder, claimed = _label_folder(source), {label_file(image) for image in images}
    files = find_files(folder, report=notes.say) if folder.is_dir() else []
    orphans = [file for file in files if file.suffix == ".txt" and file not in claimed and file.name != "classes.txt"]
    stand_ins = [absent.get(file) or source / file.relative_to(folder).with_suffix(".jpg") for file in orphans]
    return sorted(images + stand_ins)


def _size(image: Path, about: dict[str, Any]) -> tuple[int, int] | None:
    try:
        return read_header(image).size
    except SpacError:
        return (int(about["width"]), int(about["height"])) if "width" in about else None


@dataclass(frozen=True)
class _Classes:
    """The species and keypoints that the lines of a label file speak of."""

    skeleton: Skeleton
    shape: tuple[int, int]  # points in a line, and numbers for each
    species: dict[int, str]
    columns: dict[int, list[int]]

    @classmethod
    def read(cls, config: dict[str, Any], notes: Notes) -> "_Classes":
        count, depth = map(int, config["kpt_shape"])
        if count < 1 or depth not in (2, 3):
            raise SpacError(f"kpt_shape is {config['kpt_shape']}, but it must be [keypoints, 2] or [keypoints, 3].")
        species = _by_class(config.get("names") or ())
        given = config.get("kpt_names") or config.get("node_names") or placeholder_names(count)
        names = _by_class(given) if isinstance(given, dict) else {0: given}
        if any(len(own) != count for own in names.values()):
            raise SpacError(f"The YAML file's keypoint names do not number {count}, as its kpt_shape says.")
        pairs = pairs_in(config.get("flip_idx") or (), notes)
        edges, sigmas = config.get("skeleton") or (), config.get("kpt_oks_sigmas")
        skeletons = {id: build_skeleton(own, notes, edges, pairs, sigmas) for id, own in names.items()}
        skeleton = union_of(skeletons.values())
        columns = {id: own.shared_with(skeleton)[1] for id, own in skeletons.items()}
        return cls(
            skeleton, (count, depth), {id: str(name) for id, name in species.items() if name is not None}, columns
        )

    def animals(self, file: Path, size: tuple[int, int], notes: Notes) -> Iterator[Annotation]:
        for number, line in enumerate(read_text(file).splitlines() if file.is_file() else (), 1):
            if not line.strip():
                continue
            place = f"line {number} of {file.name}"
            try:
                yield self._animal(np.array(line.split(), float), size, place, notes)
            except (ValueError, OverflowError):
                notes.count("Lines left out because they are not a class, a box and kpt_shape's numbers", place)

    def _animal(self, values: Array, size: tuple[int, int], place: str, notes: Notes) -> Annotation:
        count, depth = self.shape
        id, (x, y, width, height) = int(values[0]), values[1:5]
        given, extra = np.split(values[5:], [count * depth])  # the extra numbers are a confidence, a track, or both
        if len(extra) > 2:
            raise ValueError
        points = np.zeros((len(self.skeleton), 3))
        if len(given):
            points[self.columns.get(id, slice(count)), :depth] = given.reshape(count, depth)
        placed, third = points[:, :2].any(axis=1) & (points[:, :2] != -1).any(axis=1), points[:, 2]
        confident = len(extra) == 2 or (len(extra) == 1 and 0 < extra[0] <= 1 and VISIBLE not in third)
        scores = None
        if confident or ((third > 0) & (third < 1)).any():
            scores = third if depth == 3 else placed * extra[0]
            flags = VISIBLE * placed * (third >= MIN_CONFIDENCE if depth == 3 else True)
            notes.count("Animals read as predictions, since they have confidences and not visibility flags", place)
            reason = f"Predicted points with a confidence under {MIN_CONFIDENCE}, read as unlabelled"
            notes.count(reason, place, ((scores > 0) & (flags == 0)).sum())
        else:
            flags = third if depth == 3 else VISIBLE * placed
            reason = "Points with coordinates but visibility 0, read as unlabelled"
            notes.count(reason, place, (placed & (flags == 0)).sum())
        notes.count("Animals whose class has no name", place, id not in self.species)
        box = np.array([x - width / 2, y - height / 2, width, height]) * (*size, *size)
        track = int(extra[-1]) if len(extra) > confident else None
        return Annotation(points[:, :2] * size, flags, box, self.species.get(id, UNKNOWN_SPECIES), scores, track=track)


def _by_class(values: Any) -> dict[int, Any]:
    if isinstance(values, str):
        raise ValueError(f"{values!r} stands where a list of names belongs")
    return {int(id): value for id, value in (values.items() if isinstance(values, dict) else enumerate(values))}


def write(dataset: Dataset, out: Path, notes: Notes) -> None:
    note_losses(dataset.records, "YOLO", notes)
    records = copy_pictures(dataset, out, lambda record: f"{_split_folder(record)}/images/{file_name(record)}", notes)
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
    write_yaml(_config(dataset, {_split_folder(record) for record, _ in sized}, species, notes), out / "data.yaml")


def _split_folder(record: Record) -> str:
    return _FOLDERS[split_role(record.split)]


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
    predicted = keypoints.predicted
    reason = "Predicted animals, written as YOLO writes predictions, which Ultralytics does not train on"
    notes.count(reason, record.name, predicted.sum())
    third = keypoints.visibility
    if keypoints.scores is not None:
        third = np.where(predicted[:, None], keypoints.scores, third)
    points = np.where(inside[..., None], np.dstack([xy, third]), 0)
    for row, species in enumerate(record.species):
        if (high[row] <= low[row]).any():
            notes.count("Animals left out because they lie wholly outside the frame", record.name)
            continue
        values = np.concatenate([(low[row] + high[row]) / 2, high[row] - low[row], points[row].ravel()])
        if predicted[row]:
            values = np.append(values, points[row, :, 2].sum() / max(1, inside[row].sum()))
        yield f"{classes[species]} {' '.join(f'{value:.10g}' for value in values.tolist())}\n"


def _config(dataset: Dataset, folders: set[str], species: list[str], notes: Notes) -> dict[str, Any]:
    skeleton = dataset.skeleton
    config: dict[str, Any] = {}
    for split in _FOLDERS.values():
        if split in folders:
            config[split] = f"{split}/images"
        elif split != TEST:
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
        "kpt_oks_sigmas": list(map(float, skeleton.sigmas)),
        "skeleton": [list(edge) for edge in skeleton.edges],
    }
