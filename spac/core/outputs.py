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
_STAMP = "\n<!-- spac {:.32} -->\n"
_STAMP_BYTES = len(_STAMP.format("0" * 32))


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


def stamped(content: bytes, job: str) -> bytes:
    """`content` with a last line that shows which job wrote it, and that nobody has changed it since.

    Readers of JPEG, PNG, PDF, SVG and Markdown all pass over that line.
    """
    digest = hashlib.sha256(job.encode(errors="replace") + b"\0" + content).hexdigest()
    return content + _STAMP.format(digest).encode()


def is_stamped(content: bytes, job: str) -> bool:
    return content == stamped(content[:-_STAMP_BYTES], job)


def is_replaceable(path: Path, job: str) -> bool:
    return not path.exists() or (path.is_file() and is_stamped(path.read_bytes(), job))


def require_replaceable(path: Path, job: str) -> None:
    """Refuse to write over anything but this job's own, unchanged file."""
    if not is_replaceable(path, job):
        raise SpacError(f"{path} already holds something else. Choose another --out, or delete it.")


def write_stamped(path: Path, content: bytes, job: str) -> None:
    """Write a file that only a rerun of the same job may replace."""
    require_replaceable(path, job)
    write_whole(path, stamped(content, job))
