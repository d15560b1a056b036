"""Writing files safely: whole or not at all, by one run at a time, and never over anything of the user's."""

import glob
import hashlib
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from spac.core.errors import SpacError

LOCK, PARTIAL = ".lock", ".partial"
_CLUTTER = {LOCK, ".DS_Store", ".directory", "Thumbs.db", "desktop.ini", "lost+found"}
_BLOCK = 2**20
_STAMP = "\n<!-- spac {:.32} -->\n"
STAMP_BYTES = len(_STAMP.format("0" * 32))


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


def remove_partials_of(path: Path) -> None:
    """`remove_partials` for one file, in a folder where other runs may be writing."""
    for leftover in path.parent.glob(f"{glob.escape(_scratch_prefix(path))}*{PARTIAL}"):
        leftover.unlink(missing_ok=True)


def _scratch_prefix(path: Path) -> str:
    return f".{path.name.lstrip('.')[:40]}."


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch file that takes the place of `path` once it is whole and on the disk. Folders are made."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{_scratch_prefix(path)}{uuid.uuid4().hex}{PARTIAL}")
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
    return content + _stamp([content], job)


def is_stamped(content: bytes, job: str) -> bool:
    return content == stamped(content[:-STAMP_BYTES], job)


def is_replaceable(path: Path, job: str) -> bool:
    return not path.exists() or (path.is_file() and is_stamped(path.read_bytes(), job))


def stamp_file(path: Path, job: str) -> None:
    """`stamped`, in place, for a file that may not fit in memory."""
    stamp = _stamp_of(path, path.stat().st_size, job)
    with path.open("ab") as file:
        file.write(stamp)


def has_stamp(path: Path, job: str) -> bool:
    """`is_stamped` for a file. One with no stamp at all is told from its last bytes, and an unreadable one has none."""
    try:
        with path.open("rb") as file:
            length, stamp = file.seek(-STAMP_BYTES, os.SEEK_END), file.read()
        return stamp.startswith(_STAMP[:10].encode()) and stamp == _stamp_of(path, length, job)
    except OSError:
        return False


def _stamp_of(path: Path, length: int, job: str) -> bytes:
    with path.open("rb") as file:
        return _stamp((file.read(min(_BLOCK, length - start)) for start in range(0, length, _BLOCK)), job)


def _stamp(blocks: Iterable[bytes], job: str) -> bytes:
    digest = hashlib.sha256(job.encode(errors="replace") + b"\0")
    for block in blocks:
        digest.update(block)
    return _STAMP.format(digest.hexdigest()).encode()


def require_replaceable(path: Path, job: str) -> None:
    """Refuse to write over anything but this job's own, unchanged file."""
    if not is_replaceable(path, job):
        raise SpacError(f"{path} already holds something else. Choose another --out, or delete it.")


def write_stamped(path: Path, content: bytes, job: str) -> None:
    """Write a file that only a rerun of the same job may replace."""
    require_replaceable(path, job)
    write_whole(path, stamped(content, job))
