"""Faults in the pictures: missing, unreadable, of the wrong size, or in two splits."""

import hashlib
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from spac.checking.report import Problem
from spac.core.arrays import Array
from spac.core.dataset import Record
from spac.core.errors import SpacError
from spac.core.images import LoadedPicture, read_header, read_thumbnail
from spac.core.prefetching import read_ahead
from spac.core.splits import TRAIN, split_role

_THUMBNAIL = 16
_LOOKALIKES_KEPT = 16  # for each band of the hash and split, so that a still camera's frames cost linear time
COPY_RESEMBLANCE = 0.995
_MAX_POSE_GAP = 0.03  # of the picture's sides


@dataclass(frozen=True, slots=True)
class Inspection:
    """What one picture turned out to be."""

    size: tuple[int, int] | None = None
    failure: str | None = None
    missing: bool = False
    digest: bytes | None = None
    thumbnail: Array | None = None  # (16, 16) uint8 grey


def inspect_all(records: Sequence[Record]) -> list[Inspection]:
    """Decode every picture, a few at a time."""
    found = read_ahead(inspect, records, threads=8)
    return list(tqdm(found, total=len(records), desc="Checking", unit="picture", disable=None, delay=1))


def picture_problems(records: Sequence[Record], inspections: Sequence[Inspection]) -> Iterator[Problem]:
    missing, unreadable, resized = [], [], []
    for index, (record, seen) in enumerate(zip(records, inspections, strict=True)):
        if seen.missing:
            missing.append((index, record.name))
        elif seen.failure:
            unreadable.append((index, seen.failure.rstrip(".")))
        elif record.size and seen.size and tuple(record.size) != seen.size:
            (width, height), (said_width, said_height) = seen.size, record.size
            resized.append((index, f"{record.name} is {width}x{height}, not {said_width}x{said_height}"))
    copies, lookalikes = _duplicates(records, inspections)
    problems = (
        Problem("missing", "Missing pictures", "Put them beside the label file, or in images/ there.", missing, True),
        Problem("unreadable", "Unreadable pictures", "Copy them again from the originals.", unreadable, True),
        Problem("size", "Pictures whose size disagrees with the labels", "Restore the originals.", resized, True),
        Problem("duplicate", "Duplicates across splits", "They flatter scores: keep each in one split.", copies, True),
        Problem("lookalike", "Near duplicates across splits", "They flatter scores: split by source.", lookalikes),
    )
    return (problem for problem in problems if problem.pictures)


def inspect(record: Record) -> Inspection:
    try:
        # A file is refused by its header before all of it is read, whereas other sources are slow to read twice.
        source = (
            record.image if isinstance(record.image, Path) else LoadedPicture(record.image.read_bytes(), record.name)
        )
        size = read_header(source).size
        grey = read_thumbnail(source, (_THUMBNAIL, _THUMBNAIL)).mean(axis=2).astype(np.uint8)
        return Inspection(size, digest=hashlib.sha256(source.read_bytes()).digest(), thumbnail=grey)
    except (SpacError, OSError) as error:
        missing = isinstance(error, FileNotFoundError) or isinstance(error.__cause__, FileNotFoundError)
        return Inspection(failure=str(error), missing=missing)


def _duplicates(
    records: Sequence[Record], inspections: Sequence[Inspection]
) -> tuple[list[tuple[int, str]], list[tuple[int, str]]]:
    """Copies, and resized or recompressed ones. Held-out splits come first, so the training copy is the one named."""
    copies: list[tuple[int, str]] = []
    lookalikes: list[tuple[int, str]] = []
    if len({record.split for record in records}) < 2:
        return copies, lookalikes
    first: dict[object, int] = {}
    buckets: defaultdict[object, dict[str | None, deque[int]]] = defaultdict(dict)
    for index in sorted(range(len(records)), key=lambda index: split_role(records[index].split) == TRAIN):
        record, seen = records[index], inspections[index]
        original = records[first.setdefault(seen.digest or str(record.image), index)]
        if original.split != record.split:
            copies.append((index, f"{record.name} in {record.split} is {original.name} in {original.split}"))
            continue
        bands = [buckets[band] for band in _hash_bands(seen.thumbnail)]
        others = {other for band in bands for split in band if split != record.split for other in band[split]}
        for other in sorted(others):
            if look_alike(record, seen, records[other], inspections[other]):
                twin = records[other]
                lookalikes.append((index, f"{record.name} in {record.split} resembles {twin.name} in {twin.split}"))
                break
        for band in bands:
            band.setdefault(record.split, deque(maxlen=_LOOKALIKES_KEPT)).append(index)
    return sorted(copies), sorted(lookalikes)


def _hash_bands(thumbnail: Array | None) -> list[tuple[int, bytes]]:
    """A coarse hash in four parts. Copies that differ in a few bits still share a part."""
    if thumbnail is None:
        return []
    blocks = thumbnail.reshape(8, 2, 8, 2).mean(axis=(1, 3))
    bits = (blocks > np.roll(blocks, 1, axis=1)).reshape(4, 16)
    return [(band, np.packbits(bits[band]).tobytes()) for band in range(4)]


def appearance(seen: Inspection) -> Array:
    """A (256,) vector whose product with another picture's is their correlation. A blank or missing one has zeros."""
    if seen.thumbnail is None:
        return np.zeros(_THUMBNAIL**2, np.float32)
    centred = (seen.thumbnail - seen.thumbnail.mean()).ravel().astype(np.float32)
    return centred / (np.linalg.norm(centred) or 1)


def look_alike(a: Record, seen_a: Inspection, b: Record, seen_b: Inspection) -> bool:
    """A fixed camera makes all its photos alike, so the animals must also stand alike."""
    if len(a.keypoints) != len(b.keypoints) or appearance(seen_a) @ appearance(seen_b) <= COPY_RESEMBLANCE:
        return False
    gaps = abs(a.keypoints.xy / np.array(seen_a.size) - b.keypoints.xy / np.array(seen_b.size))
    gaps = gaps[np.isfinite(gaps)]
    return not gaps.size or bool(gaps.mean() < _MAX_POSE_GAP)
