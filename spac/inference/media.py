"""The photos and videos that a user's paths stand for."""

import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np

from spac.core.dataset import Dataset, Record
from spac.core.errors import SpacError
from spac.core.folders import find_files
from spac.core.images import IMAGE_SUFFIXES
from spac.core.keypoints import Keypoints
from spac.core.outputs import has_stamp
from spac.core.skeleton import AP10K
from spac.formats import read_dataset
from spac.formats.parquet.manifest import MANIFEST
from spac.inference.video import VIDEO_SUFFIXES, is_video

log = logging.getLogger(__name__)

OVERLAY = "overlay"  # the job that each overlay is stamped with
_YOLO = "data.yaml"
_LABEL_SUFFIXES = (".json", ".csv", ".yaml", ".yml", ".slp")
_MEDIA_SUFFIXES = IMAGE_SUFFIXES | VIDEO_SUFFIXES


@dataclass(frozen=True)
class MediaFile:
    """A photo or a video."""

    path: Path
    name: str  # from the deepest folder that holds every input, so two cameras' IMG_0001.JPG differ

    @property
    def is_video(self) -> bool:
        return is_video(self.path)


@dataclass(eq=False)
class Input:
    """A photo, a video, or one picture of a label file."""

    record: Record
    place: str  # its path, or else the label file's path and its name there
    is_video: bool = False
    is_listed: bool = False  # in a label file, whose id it keeps
    keeps_boxes: bool = False
    problem: str = ""  # why it cannot be read

    def fail(self, error: SpacError) -> None:
        self.problem = str(error)
        log.warning("%s", error)


def read_inputs(
    sources: Sequence[str | Path], split: str | None, skeleton: str | Path | None, keep_boxes: bool
) -> list[Input]:
    """The pictures of one label file, with their boxes if it has any and they are to be kept, or else `find_media`."""
    if not sources:
        raise SpacError("Give at least one photo, folder, video or label file.")
    if len(sources) == 1 and is_labels(sources[0]):
        dataset = read_dataset(sources[0], skeleton=skeleton)
        _name_unlisted(Path(sources[0]), dataset)
        records = dataset.records if split is None else dataset.split(split).records
        keeps = keep_boxes and any(len(record.keypoints) for record in records)
        places = (one.image if isinstance(one.image, Path) else f"{sources[0]}/{one.name}" for one in records)
        return [Input(one, str(place), False, True, keeps) for one, place in zip(records, places, strict=True)]
    if split is not None or skeleton is not None:
        raise SpacError("--split and --skeleton apply to a label file, not to photos or videos.")
    nobody = Keypoints.unlabelled(AP10K, np.empty((0, 4)))
    return [
        Input(Record(0, file.name, file.path, nobody, (), ()), str(file.path), file.is_video)
        for file in find_media(sources)
    ]


def is_labels(source: str | Path) -> bool:
    """Whether this is for `read_dataset`: a label file, a dataset or project folder, or a Hub id."""
    path = Path(source)
    if path.is_dir():
        return any((path / name).is_file() for name in (MANIFEST, _YOLO))
    return path.suffix.lower() not in _MEDIA_SUFFIXES


def find_media(sources: Sequence[str | Path]) -> list[MediaFile]:
    """Each file once, in the order given. Folders are searched to any depth, but not for earlier overlays."""
    if labels := [source for source in sources if Path(source).suffix.lower() in _LABEL_SUFFIXES]:
        raise SpacError(f"{labels[0]} looks like a label file, which must be the only input.")
    paths = [Path(os.path.normpath(Path(source).absolute())) for source in sources]
    root = os.path.commonpath([path if path.is_dir() else path.parent for path in paths])
    found = dict.fromkeys(file for path in paths for file in (_search(path) if path.is_dir() else [path]))
    if not found:
        raise SpacError(f"There is no photo or video in {', '.join(map(str, sources))}.")
    return [MediaFile(path, path.relative_to(root).as_posix()) for path in found]


def free_names(wanted: Iterable[tuple[str, str]]) -> list[str]:
    """Distinct relative paths from names and new suffixes. A label file's names may point anywhere, so `..` goes."""
    names, taken = [], set()
    for name, suffix in wanted:
        parts = [part.replace(":", "") for part in PurePosixPath(name).parts if part.strip("./")]
        stem = PurePosixPath(*parts or ["picture"]).with_suffix("")
        free, copies = f"{stem}{suffix}", 1
        while free.lower() in taken:
            copies += 1
            free = f"{stem}-{copies}{suffix}"
        taken.add(free.lower())
        names.append(free)
    return names


def _search(folder: Path) -> list[Path]:
    files = find_files(folder)
    if others := [path for path in files if path.suffix.lower() not in _MEDIA_SUFFIXES]:
        log.info("Files that are neither photos nor videos, passed over: %d, such as %s", len(others), others[0].name)
    media = {path: has_stamp(path, OVERLAY) for path in files if path.suffix.lower() in _MEDIA_SUFFIXES}
    if drawn := [path for path, is_overlay in media.items() if is_overlay]:
        log.info("Earlier overlays, passed over: %d, such as %s", len(drawn), drawn[0])
    return [path for path, is_overlay in media.items() if not is_overlay]


def _name_unlisted(source: Path, dataset: Dataset) -> None:
    """A YOLO project's folder may hold more than its labels cover."""
    if not (source / _YOLO).is_file():
        return
    listed = {record.image.resolve() for record in dataset.records if isinstance(record.image, Path)}
    media = (path for path in find_files(source) if path.suffix.lower() in _MEDIA_SUFFIXES)
    if unlisted := [path for path in media if path.resolve() not in listed and not has_stamp(path, OVERLAY)]:
        log.warning(
            "Photos and videos that %s does not list, and that are not predicted: %d, such as %s. "
            "To predict them, give them or their own folder as the input.",
            source / _YOLO, len(unlisted), unlisted[0],
        )  # fmt: skip
