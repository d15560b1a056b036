"""The photos and videos that a user's paths stand for."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from spac.core.errors import SpacError
from spac.core.folders import natural_order
from spac.core.images import IMAGE_SUFFIXES
from spac.formats.parquet.manifest import MANIFEST
from spac.inference.video import VIDEO_SUFFIXES, is_video

log = logging.getLogger(__name__)


OVERLAY_MARK = ".spac-overlays"  # an empty file in each folder of overlays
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


def is_labels(source: str | Path) -> bool:
    """Whether this is for `read_dataset`: a label file, a dataset or project folder, or a Hub id."""
    path = Path(source)
    if path.is_dir():
        return any((path / name).is_file() for name in (MANIFEST, "data.yaml"))
    return path.suffix.lower() not in _MEDIA_SUFFIXES


def find_media(sources: Sequence[str | Path]) -> list[MediaFile]:
    """Each file once, in the order given. Folders are searched to any depth."""
    if labels := [source for source in sources if Path(source).suffix.lower() in _LABEL_SUFFIXES]:
        raise SpacError(f"{labels[0]} looks like a label file, which must be the only input.")
    paths = [Path(os.path.normpath(Path(source).absolute())) for source in sources]
    root = os.path.commonpath([path if path.is_dir() else path.parent for path in paths])
    found = dict.fromkeys(file for path in paths for file in (_search(path) if path.is_dir() else [path]))
    if not found:
        raise SpacError(f"There is no photo or video in {', '.join(map(str, sources))}.")
    return [MediaFile(path, path.relative_to(root).as_posix()) for path in found]


def _search(folder: Path) -> list[Path]:
    """Hidden files and earlier overlays are passed over."""
    files: list[Path] = []
    for parent, folders, names in os.walk(folder, onerror=lambda error: log.warning("Not searched: %s", error)):
        folders[:] = [name for name in folders if name[0] != "." and not Path(parent, name, OVERLAY_MARK).exists()]
        files += [Path(parent, name) for name in names if name[0] != "."]
    if others := [path for path in files if path.suffix.lower() not in _MEDIA_SUFFIXES]:
        log.info("Files that are neither photos nor videos, passed over: %d, such as %s", len(others), others[0].name)
    return sorted(set(files) - set(others), key=natural_order)
