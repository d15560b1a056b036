"""The one way that folders are searched."""

import logging
import math
import os
import re
from collections import deque
from collections.abc import Callable
from pathlib import Path

log = logging.getLogger(__name__)

RUN_FILE = "spac-run.json"  # in a folder from the moment that training starts
COPY_MARK = ".spac-copy"  # holds how many levels up a folder's original lies, and so names no path


def find_files(
    folder: Path,
    *,
    skip: Callable[[Path], bool] | None = None,
    depth: float = math.inf,
    report: Callable[[str], None] = log.warning,
) -> list[Path]:
    """The files in a folder and below it, with 2 before 10. Hidden files and folders are passed over.

    Links are followed. A folder that can be reached in several ways is searched once, under its own name if it has one.
    A converted copy is passed over if its original lies in `folder` too.

    Args:
        folder: where to start. The paths that come back begin with it.
        skip: true for a subfolder that is not to be searched.
        depth: how many levels of subfolders are searched.
        report: takes one sentence for each such copy, unreadable folder, and link that leads nowhere or back up.
    """
    files: list[Path] = []
    seen: set[Path] = set()
    waiting, start = deque([(folder, 0)]), folder.resolve()
    while waiting:
        parent, level = waiting.popleft()
        if (real := parent.resolve()) in seen:
            continue
        seen.add(real)
        if real in start.parents:
            report(f"{parent} was not searched: it is a link to a folder that holds {folder}.")
            continue
        try:
            if level and level >= _levels_to_original(parent):
                report(f"{parent} was not searched: it is a converted copy. Name it by itself to use it.")
                continue
            with os.scandir(parent) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            report(f"{parent} was not searched: {error.strerror}.")
            continue
        for entry in entries:
            path, linked = parent / entry.name, entry.is_symlink()
            if entry.name.startswith(".") or entry.name == "__MACOSX":
                continue
            if linked and not os.path.exists(path):  # noqa: PTH110 - unlike Path.exists, it never raises
                report(f"{path} was passed over: it is a link to nothing that can be read.")
            elif entry.is_file():
                files.append(path)
            elif entry.is_dir() and level < depth and not (skip and skip(path)):
                (waiting.append if linked else waiting.appendleft)((path, level + 1))
    return sorted(files, key=natural_order)


def mark_as_copy(folder: Path, original: Path) -> None:
    """Keep `find_files` from finding both a folder and the file or folder that it was made from."""
    for levels, above in enumerate(folder.resolve().parents, 1):
        if original.resolve().is_relative_to(above):
            (folder / COPY_MARK).write_text(str(levels))
            return


def _levels_to_original(folder: Path) -> float:
    try:
        return int((folder / COPY_MARK).read_bytes())
    except (FileNotFoundError, ValueError):
        return math.inf


def natural_order(path: Path) -> list[str | int]:
    """A sort key that compares runs of digits as numbers."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", path.as_posix()))]
