"""What every writer shares: pictures under safe names in the output folder, and notes on what is lost."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path, PurePosixPath

from tqdm import tqdm

from spac.core.dataset import Dataset, Record
from spac.core.errors import SpacError
from spac.core.images import IMAGE_SUFFIXES, read_header
from spac.formats.notes import Notes
from spac.formats.picture_paths import fold
from spac.formats.privacy import is_plain, suffix_of, without_folders, without_metadata

_UNSAFE = re.compile(r'[\x00-\x1f<>:;"|?*/\\\ud800-\udfff]')
_MAX_NAME_BYTES = 200


def safe_part(text: str) -> str:
    """Text as one file or folder name that every system takes."""
    part = _UNSAFE.sub("_", text).strip(". ")
    return part.encode()[-_MAX_NAME_BYTES:].decode(errors="ignore") or "_"


def safe_name(name: str) -> str:
    """A relative path that cannot leave its folder. Of an absolute or climbing path only the file name is kept."""
    parts = PurePosixPath(name).parts or ("picture",)
    if name.startswith(("/", "~/")) or parts[0].endswith(":") or ".." in parts:
        parts = parts[-1:]
    return "/".join(map(safe_part, parts))


def file_name(record: Record) -> str:
    """A record's name for formats that keep all pictures in one folder. A video's frames keep the video's name."""
    *folders, name = safe_name(record.name).split("/")
    return f"{folders[-1]}_{name}" if folders and PurePosixPath(name).stem.isdigit() and "." in folders[-1] else name


def copy_pictures(dataset: Dataset, out: Path, place: Callable[[Record], str], notes: Notes) -> list[Record]:
    """Copy the pictures to `out`, one at a time, each to the path that `place` gives.

    The records come back with those paths as names, and with their sizes. Stems are unique, as YOLO needs.
    """
    taken: set[str] = set()
    copied = []
    for index, record in enumerate(tqdm(dataset.records, desc="Writing", unit="picture", disable=None, delay=1), 1):
        name = PurePosixPath(place(record))
        size: tuple[int, int] | None
        try:
            name, content, size = _copy(record, name, notes)
        except SpacError:
            notes.count("Missing or unreadable pictures, which were not copied", record.name)
            content, size = None, record.size
        while fold(str(name.with_suffix(""))) in taken:
            name = name.with_stem(f"{name.stem}_{index}")
        taken.add(fold(str(name.with_suffix(""))))
        if not PurePosixPath(record.name).stem.endswith(name.stem) and name.name != record.name.rpartition("/")[2]:
            notes.count("Pictures renamed to be distinct and safe as file names", f"{record.name} to {name}")
        if content is not None:
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (out / name).write_bytes(content)
        copied.append(replace(record, name=str(name), size=size, video=record.video and without_folders(record.video)))
    return copied


def by_file(records: Sequence[Record], file_of: Callable[[Record], str], notes: Notes) -> dict[str, list[Record]]:
    """The records that go in each label file."""
    files: dict[str, list[Record]] = {}
    for file, run in groupby(records, file_of):
        if file in files:
            notes.say("The order of the pictures is kept within each label file, but not between files.")
        files.setdefault(file, []).extend(run)
    return files


def split_file(record: Record) -> str:
    return f"{safe_part(record.split or 'annotations')}.json"


def note_losses(records: Sequence[Record], format_name: str, notes: Notes, *, tracks: bool = True) -> None:
    """Say what labels in any format but COCO cannot hold."""
    for record in records:
        if tracks and record.track_ids:
            notes.count(f"Animals whose track ids {format_name} cannot hold", record.name, len(record.keypoints))
    if any(record.id != number for number, record in enumerate(records, 1)):
        notes.say(f"{format_name} cannot hold picture and animal ids.")


def _copy(record: Record, name: PurePosixPath, notes: Notes) -> tuple[PurePosixPath, bytes, tuple[int, int]]:
    """The picture without metadata, its size, and `name` with the suffix that fits it."""
    content, size = without_metadata(record.image, synthetic=record.synthetic)
    if isinstance(record.image, Path) and not is_plain(read_header(record.image)):
        notes.count("Pictures that were rotated, or not plain JPEG, PNG or WebP, saved again as RGB", record.name)
    suffix, given = suffix_of(content), name.suffix.lower().replace(".jpeg", ".jpg")
    if given != suffix:
        name = name.with_suffix(suffix) if given in IMAGE_SUFFIXES else name.with_name(name.name + suffix)
    return name, content, size
