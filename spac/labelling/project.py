"""A labelling project: one COCO file beside its pictures. Annotations with `keypoint_scores` are proposals."""

import json
import threading
import uuid
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple, Protocol

from spac.core.errors import SpacError
from spac.core.images import IMAGE_SUFFIXES, ImageSource
from spac.core.keypoints import UNLABELLED
from spac.core.outputs import locked, require_free, write_whole
from spac.core.skeleton import Skeleton
from spac.formats.annotations import UNKNOWN_SPECIES
from spac.formats.coco import skeleton_of
from spac.formats.notes import Notes
from spac.formats.picture_copies import safe_name, safe_part
from spac.formats.privacy import suffix_of, without_metadata
from spac.formats.text_files import parsing, read_json

LABELS_FILE, PICTURE_FOLDER = "labels.json", "images"
SETTLED = 1.0  # the score of a point that a person has decided on
LOWEST_SCORE, HIGHEST_SCORE = 0.001, 0.999  # of a model's points; 0 asks for a proposal
IMPORTED = "imported"  # an image's field, true where its proposals came from a file of predictions

Box = tuple[float, float, float, float]  # left, top, width, height
Json = dict[str, Any]

_MARK = "spac_project"


class PictureSource(ImageSource, Hashable, Protocol):
    """One by which features can be looked up."""


class Point(NamedTuple):
    """One keypoint of one animal, in pixels of the upright picture."""

    x: float
    y: float
    visibility: int
    score: float


OPEN, ABSENT = Point(0, 0, UNLABELLED, 0.0), Point(0, 0, UNLABELLED, SETTLED)


@dataclass
class Instance:
    """One animal in one picture."""

    box: Box
    # By canonical name. Those that have left the skeleton stay, so that editing it destroys no label.
    points: dict[str, Point] = field(default_factory=dict)
    species: str = UNKNOWN_SPECIES
    extras: Json = field(default_factory=dict)  # the annotation's other fields


@dataclass
class Entry:
    """One picture of a project."""

    name: str  # its path in the project
    size: tuple[int, int]
    instances: dict[int, Instance] = field(default_factory=dict)  # by annotation id
    accepted: bool = False
    extras: Json = field(default_factory=dict)  # the image's other fields, such as its split and source
    deleted: dict[int, Instance] = field(default_factory=dict)  # not saved: undoing brings back their species and ids

    @property
    def waits(self) -> bool:
        """Whether it holds proposals."""
        return bool(self.instances) and not self.accepted

    def point(self, instance: Instance, key: str) -> Point:
        return instance.points.get(key, ABSENT if self.accepted else OPEN)


class Project:
    """The labels in memory. Threads read them under `lock`, and change them inside `changing`."""

    def __init__(self, folder: Path, skeleton: Skeleton) -> None:
        """Read the project in `folder`, or begin one on `skeleton`, which is written at its first change."""
        self.folder, self.skeleton = folder, skeleton
        self.id, self.entries = uuid.uuid4().hex, dict[int, Entry]()
        self.lock = threading.RLock()
        self.version: str | None = None  # of the file, as it was last read or written
        self._catch_up()

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Afterwards the change is on the disk, whole, or is undone."""
        with self.lock:
            self._catch_up()
            try:
                yield
                path, content = self.folder / LABELS_FILE, json.dumps(self._to_coco(), allow_nan=False).encode()
                if self.version is None or not path.exists() or content != path.read_bytes():
                    write_whole(path, content)
                    self.version = self._file_version()
            except BaseException:
                self.version = None
                self._catch_up()
                raise

    def entry(self, id: int) -> Entry:
        if id not in self.entries:
            raise SpacError("That picture is no longer in the project.")
        return self.entries[id]

    def path(self, entry: Entry) -> Path:
        return self.folder / safe_name(entry.name)

    def add(self, image: ImageSource, name: str, extras: Json) -> int:
        """Copy a picture in, upright and without its metadata, and give its id. Call it inside `changing`."""
        content, size = without_metadata(image)
        if self.version is None:  # so that the folder is known as a project even if we are stopped here
            write_whole(self.folder / LABELS_FILE, json.dumps(self._to_coco()))
        id, given = max(self.entries, default=0) + 1, PurePosixPath(safe_name(name))
        stem = safe_part(str(given.with_suffix("") if given.suffix.lower() in IMAGE_SUFFIXES else given))
        entry = Entry(f"{PICTURE_FOLDER}/{stem}{suffix_of(content)}", size, extras=extras)
        while self.path(entry).exists():
            stem += f"_{id}"
            entry.name = f"{PICTURE_FOLDER}/{stem}{suffix_of(content)}"
        write_whole(self.path(entry), content)
        self.entries[id] = entry
        return id

    @property
    def species(self) -> str:
        """What a new animal is called: the same as the last one."""
        names = [instance.species for entry in self.entries.values() for instance in entry.instances.values()]
        return names[-1] if names else UNKNOWN_SPECIES

    def instance_ids(self) -> set[int]:
        return {id for entry in self.entries.values() for id in entry.instances}

    def _file_version(self) -> str | None:
        path = self.folder / LABELS_FILE
        return f"{(stat := path.stat()).st_ino}-{stat.st_mtime_ns}-{stat.st_size}" if path.is_file() else None

    def _catch_up(self) -> None:
        """Read the file if it is not as we left it, so that a change made by hand is kept."""
        if (version := self._file_version()) in (None, self.version):
            return
        with parsing(path := self.folder / LABELS_FILE):
            content = read_json(path)
            if not (isinstance(content, dict) and _MARK in content.get("info", ())):
                raise SpacError(f"{path} is not a SPAC project. To correct it, give it as the input, with a new --out.")
            self._from_coco(content)
        self.version = version

    def _from_coco(self, content: Json) -> None:
        skeleton = skeleton_of(content["categories"][0], Notes())
        species = {category["id"]: category["name"] for category in content["categories"]}
        entries = {}
        for image in content["images"]:
            id, size = int(image.pop("id")), (int(image.pop("width")), int(image.pop("height")))
            entries[id] = Entry(image.pop("file_name"), size, accepted=True, extras=image)
        for annotation in content["annotations"]:
            entry, id = entries[annotation.pop("image_id")], int(annotation.pop("id"))
            entry.accepted &= "keypoint_scores" not in annotation
            entry.instances[id] = _instance(annotation, skeleton, species)
        self.id, self.skeleton, self.entries = str(content["info"][_MARK]), skeleton, entries

    def _to_coco(self) -> Json:
        images, annotations, categories = [], [], dict[str, int]()
        for id, entry in self.entries.items():
            images.append({"id": id, "file_name": entry.name, "width": entry.size[0], "height": entry.size[1]})
            images[-1] |= entry.extras
            for number, instance in entry.instances.items():
                category = categories.setdefault(instance.species, len(categories) + 1)
                ids = {"id": number, "image_id": id, "category_id": category}
                annotations.append(ids | _annotation(entry, instance, self.skeleton))
        shared = {
            "supercategory": "animal",
            "keypoints": self.skeleton.names,
            "skeleton": [(a + 1, b + 1) for a, b in self.skeleton.edges],
            "flip_pairs": self.skeleton.mirror_pairs,
            "sigmas": self.skeleton.sigmas,
        }
        return {
            "info": {"description": "A SPAC labelling project", _MARK: self.id},
            "licenses": [],
            "categories": [
                {"id": id, "name": name} | shared for name, id in (categories or {UNKNOWN_SPECIES: 1}).items()
            ],
            "images": images,
            "annotations": annotations,
        }


def is_project(path: Path) -> bool:
    """Whether this is a project's folder or its label file, told from that file's first bytes."""
    if not (file := path / LABELS_FILE if path.is_dir() else path).is_file():
        return False
    with file.open("rb") as stream:
        return _MARK.encode() in stream.read(256)


@contextmanager
def opened(folder: Path, skeleton: Skeleton) -> Iterator[Project]:
    """The project in a folder, which no other run may change meanwhile. A new one begins on `skeleton`."""
    require_free(folder, LABELS_FILE)
    project = Project(folder, skeleton)  # refuses another tool's labels before the lock is left among them
    with locked(folder):
        yield project


def _instance(annotation: Json, skeleton: Skeleton, species: dict[int, str]) -> Instance:
    flat, scores = annotation.pop("keypoints"), annotation.pop("keypoint_scores", [SETTLED] * len(skeleton))
    points = {key: Point(*values, SETTLED) for key, values in annotation.pop("former_keypoints", {}).items()}  # type: ignore[call-arg]
    for key, x, y, flag, score in zip(skeleton.keys, flat[::3], flat[1::3], flat[2::3], scores, strict=True):
        points[key] = Point(float(x), float(y), int(flag), float(score))
    left, top, width, height = map(float, annotation.pop("bbox"))
    for derived in ("area", "iscrowd", "num_keypoints", "score"):
        annotation.pop(derived, None)
    return Instance((left, top, width, height), points, species[annotation.pop("category_id")], annotation)


def _annotation(entry: Entry, instance: Instance, skeleton: Skeleton) -> Json:
    points = [entry.point(instance, key) for key in skeleton.keys]
    placed = [point for point in points if point.visibility]
    annotation = {
        "bbox": instance.box,
        "area": round(instance.box[2] * instance.box[3], 2),
        "iscrowd": 0,
        "num_keypoints": len(placed),
        "keypoints": [value for point in points for value in point[:3]],
    }
    if not entry.accepted:
        mean = sum(point.score for point in placed) / max(1, len(placed))
        annotation |= {"keypoint_scores": [point.score for point in points], "score": round(mean, 3)}
    former = {
        key: point[:3]
        for key, point in instance.points.items()
        if key not in skeleton.keys and point.visibility and point.score == SETTLED
    }
    return annotation | ({"former_keypoints": former} if former else {}) | instance.extras
