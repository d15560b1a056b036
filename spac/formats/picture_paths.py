"""Where the pictures that a label file names are on this machine."""

import os
import posixpath
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from spac.core.splits import split_in

_UPLOAD_PREFIX = re.compile("^[0-9a-f]{8}(-|__)")  # Label Studio puts it before the name of each upload


def forward_slashes(name: object) -> str:
    return str(name).strip().replace("\\", "/")


def fold(name: str) -> str:
    """A file name as Windows and macOS compare it."""
    return unicodedata.normalize("NFC", name).casefold()


def locate(names: Sequence[str], label_file: Path) -> list[Path]:
    """A path for each name. A picture that is nowhere gets the path that it would have beside the labels.

    Folders that all the names begin with may be absent, as when a project has moved. Other folders must match,
    since every video has an img001.png.
    """
    home = Path(os.path.normpath(label_file.absolute())).parent
    folders = {posixpath.dirname(name) for name in names}
    shared = len(os.path.commonprefix([folder.split("/") for folder in folders]))  # noqa: RUF071 - on lists of parts
    search = _Search(_roots(home, label_file.stem))
    places = {folder: search.places(folder, shared) for folder in folders}
    paths = []
    for name in names:
        folder, file = posixpath.split(name)
        spellings = dict.fromkeys((file, _UPLOAD_PREFIX.sub("", file)))
        found = (place / entry for one in spellings for place in places[folder] if (entry := search.entry(place, one)))
        paths.append(next(found, None) or home / name)
    return paths


def _roots(home: Path, stem: str) -> list[Path]:
    """The folders that tools count picture paths from, likeliest first."""
    bases = [base / inner for base in (home, home.parent) for inner in ("", "images", "data")]
    split = split_in(stem)
    of_split = [
        folder for base in bases for entry in _entries(base)
        if (split and split_in(entry) == split) or stem.endswith(f"_{entry}")  # CVAT's person_keypoints_SUBSET
        for folder in (base / entry, base / entry / "images")
    ]  # fmt: skip
    return [root for root in (home, *of_split, home / stem, *bases, home.parent.parent) if root.is_dir()]


def _entries(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(folder))  # noqa: PTH208 - names alone are much quicker than paths
    except (OSError, ValueError):
        return []


class _Search:
    """Looks names up whatever their case and accent encoding, and lists each folder once."""

    def __init__(self, roots: list[Path]) -> None:
        self._roots = list(dict.fromkeys(roots))
        self._listings: dict[Path, dict[str, str]] = {}

    def entry(self, folder: Path, name: str) -> str | None:
        if folder not in self._listings:
            entries = _entries(folder)
            self._listings[folder] = {fold(entry): entry for entry in entries} | {entry: entry for entry in entries}
        return self._listings[folder].get(name) or self._listings[folder].get(fold(name))

    def places(self, folder: str, droppable: int) -> list[Path]:
        """The existing folders that `folder` may mean, with up to `droppable` of its leading parts gone."""
        parts = folder.split("/")
        tries = (self._descend(root, parts[gone:]) for gone in range(droppable + 1) for root in self._roots)
        exact = [Path(folder)] if Path(folder).is_absolute() else []
        return list(dict.fromkeys([*exact, *filter(None, tries)]))

    def _descend(self, folder: Path, parts: list[str]) -> Path | None:
        for part in parts:
            entry = part if part in ("", ".", "..") else self.entry(folder, part)
            if entry is None:
                return None
            folder /= entry
        return folder
