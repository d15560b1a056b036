"""Single Parquet files: writing one whole, and reading its labels or one of its pictures."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from spac.core.dataset import Record
from spac.core.errors import SpacError
from spac.core.outputs import file_digest, replacing
from spac.core.skeleton import Skeleton
from spac.formats.parquet.manifest import Contents, Shard
from spac.formats.parquet.rows import ID_LISTS, LABEL_COLUMNS, Row, decode_keypoints, schema_of

# Parquet reads a row group at a time, so small groups make one picture cheap to fetch.
_GROUP_ROWS = 16
_GROUP_IMAGE_BYTES = 500_000
_EMPTY_COLUMNS = ("image", *LABEL_COLUMNS)


@dataclass(frozen=True)
class StoredImage:
    """A picture inside a shard. It holds no open file, so it crosses forks and pickles."""

    shard: Path
    group: int
    row: int
    name: str

    def read_bytes(self) -> bytes:
        with _open(self.shard) as file:
            return file.read_row_group(self.group, ["image"], use_threads=False)[0][self.row]["bytes"].as_py()

    def __str__(self) -> str:
        return f"{self.name} in {self.shard}"


def write_shard(path: Path, rows: Iterable[Row]) -> None:
    """Write rows as they come. The file appears only when it is whole and on the disk."""
    with replacing(path) as partial, partial.open("wb") as file, ExitStack() as stack:
        writer = None
        for group in _row_groups(rows):
            writer = writer or stack.enter_context(_writer(file, schema_of(group[0])))
            writer.write_table(pa.Table.from_pylist(group, writer.schema))
        if writer is None:
            _writer(file, schema_of(_EMPTY_COLUMNS)).close()


def _writer(file: object, schema: pa.Schema) -> pq.ParquetWriter:
    return pq.ParquetWriter(file, schema, compression="none", use_dictionary=False, write_statistics=False)


def _row_groups(rows: Iterable[Row]) -> Iterator[list[Row]]:
    group: list[Row] = []
    for row in rows:
        group.append(row)
        if len(group) == _GROUP_ROWS or sum(len(one["image"]["bytes"]) for one in group) >= _GROUP_IMAGE_BYTES:
            yield group
            group = []
    if group:
        yield group


@contextmanager
def _open(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(path, pre_buffer=False) as file:
            yield file
    except (pa.ArrowException, OSError) as error:
        raise SpacError(f"Cannot read the shard {path}: {error}") from error


def read_rows(path: Path, columns: Sequence[str] | None = None) -> Iterator[Row]:
    """A shard's rows, a group at a time. Columns that it lacks are left out."""
    with _open(path) as file:
        for group in range(file.num_row_groups):
            yield from file.read_row_group(group, columns, use_threads=False).to_pylist()


def read_records(path: Path, skeleton: Skeleton, *, mixed: bool = False) -> list[tuple[int, Record]]:
    """Each picture's index and labels. No pixels are read. `mixed` looks for renders among photos."""
    with _open(path) as file:
        sizes = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
        rows = file.read(LABEL_COLUMNS + ["origin"] * mixed, use_threads=False).to_pylist()
    places = [(group, row) for group, size in enumerate(sizes) for row in range(size)]
    shard = path.absolute()
    return [
        (row["index"], _record(row, StoredImage(shard, *place, row["name"]), skeleton))
        for row, place in zip(rows, places, strict=True)
    ]


def _record(row: Row, image: StoredImage, skeleton: Skeleton) -> Record:
    ids: dict[str, Any] = {name: tuple(map(json.loads, row[name])) for name in ID_LISTS if row[name] is not None}
    return Record(
        id=json.loads(row["id"]),
        name=row["name"],
        image=image,
        keypoints=decode_keypoints(row, skeleton),
        species=tuple(row["species"]),
        size=(row["width"], row["height"]),
        split=row["split"],
        synthetic=json.loads(row.get("origin") or "{}").get("synthetic", False),
        **ids,
    )


def take_stock(folder: Path, shards: Sequence[Shard]) -> Contents:
    """Count what the written shards hold, and digest their bytes."""
    digest, listing, tally = hashlib.sha256(), {}, Counter[str]()
    for shard in shards:
        path = folder / shard.name
        with _open(path) as file:
            rows = file.read(["species", "origin"], use_threads=False).to_pylist()
        digest.update(file_digest(path))
        origins = [json.loads(row.get("origin") or "{}") for row in rows]
        tally["dropped"] += len(shard.indices) - len(rows)
        tally["guarded"] += sum(bool(origin.get("guarded")) for origin in origins)
        tally["repainted"] += sum(origin.get("attempts", 1) > 1 for origin in origins)
        animals = sum(len(row["species"]) for row in rows)
        listing[shard.name] = {"rows": len(rows), "animals": animals, "bytes": path.stat().st_size}
    return Contents(listing, digest.hexdigest()[:32], **tally)
