"""Writing files safely: whole or not at all, by one run at a time, and never over anything of the user's."""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from spac.core.errors import SpacError

LOCK, PARTIAL = ".lock", ".partial"
_CLUTTER = {LOCK, ".DS_Store", ".directory", "Thumbs.db", "desktop.ini", "lost+found"}


def require_free(folder: Path, marker: str | None = None) -> None:
    """Refuse a file, or a folder that holds anything, unless its file `marker` shows that the same verb made it."""
    if folder.is_file():
        raise SpacError(f"{folder} is a file. Choose a new or empty folder.")
    names = {path.name for path in folder.glob("*") if path.suffix != PARTIAL}
    if names - _CLUTTER and marker not in names:
        raise SpacError(f"{folder} already holds something else. Choose a new or empty folder.")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make the folder, and keep other runs out of it."""
    from filelock import FileLock, Timeout

    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / LOCK).acquire(timeout=0)
    except Timeout as error:
        raise SpacError(f"Another run is writing to {folder}. Wait for it, or choose another --out.") from error
    with lock:
        remove_partials(folder)
        yield


def remove_partials(folder: Path) -> None:
    """Delete the scratch files of a run that was killed while it wrote."""
    for leftover in folder.rglob(f".*{PARTIAL}"):
        leftover.unlink(missing_ok=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch file that takes the place of `path` once it is whole and on the disk. Folders are made."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}{PARTIAL}")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_whole(path: Path, content: str | bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)


def file_digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
