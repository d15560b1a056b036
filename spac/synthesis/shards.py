"""Writing a dataset shard by shard, so that a run can be stopped, resumed and shared among ranks."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice, tee
from pathlib import Path

from filelock import FileLock
from tqdm import tqdm

from spac.core.errors import SpacError
from spac.core.sample import Sample
from spac.core.skeleton import Skeleton
from spac.formats.cards import UNFINISHED_CARD, dataset_card
from spac.formats.parquet import StoredDataset
from spac.formats.parquet_folder import (
    CARD,
    LOCK,
    MANIFEST,
    PARTIAL,
    PREVIEW,
    Manifest,
    Shard,
    require_unused,
    write_whole,
)
from spac.formats.parquet_rows import Row, decode_sample, encode_appearance
from spac.formats.parquet_shards import take_stock, write_shard
from spac.synthesis.preview import preview_jpeg, preview_records

log = logging.getLogger(__name__)

RowMaker = Callable[[Iterator[int]], Iterable[Row | None]]
Paint = Callable[[Iterable[Sample]], Iterable[Sample | None]]

PAINTED_SHARD_ROWS = 32  # painting is slow, so a stopped run should lose little


def write_shards(out: str | Path, manifest: Manifest, shards: Sequence[Shard], make_rows: RowMaker) -> Path:
    """Write this rank's missing shards. Whichever rank finds them all in place finishes the folder.

    `make_rows` gives a row for each index in order, or None to drop it. It is called only if there is work left,
    and nothing is written until its first row has come.
    """
    out, manifest = Path(out), replace(manifest, contents=None)
    earlier = _earlier_run(out, manifest)
    missing = {shard.name for shard in shards if not _is_written(out, shard, earlier)}
    if earlier and earlier.contents and not missing:
        log.info("%s is already finished.", out)
        return out
    rank, ranks = rank_and_count()
    if pending := [shard for shard in shards[rank::ranks] if shard.name in missing]:
        if earlier and len(missing) < len(shards):
            log.info("Carrying on: %d of %d shards are already written.", len(shards) - len(missing), len(shards))
        _write_pending(out, manifest, pending, make_rows)
    if all((out / shard.name).is_file() for shard in shards):
        _finish(out, manifest, shards)
    else:
        log.info("Rank %d of %d has done its share. The last rank to end finishes %s.", rank, ranks, out)
    return out


def painted_rows(paint: Paint, rows: Iterable[Row], skeleton: Skeleton) -> Iterator[Row | None]:
    """Rows after painting, with None for each dropped one. Only the picture and its origin are encoded again."""
    originals, to_paint = tee(rows)
    for row, sample in zip(originals, paint(decode_sample(row, skeleton) for row in to_paint), strict=True):
        yield None if sample is None else row | encode_appearance(sample)


def rank_and_count() -> tuple[int, int]:
    """From the variables that accelerate and torchrun set."""
    rank, ranks = os.environ.get("RANK", "0"), os.environ.get("WORLD_SIZE", "1")
    if not (rank.isdecimal() and ranks.isdecimal() and int(rank) < int(ranks)):
        raise SpacError(f"RANK={rank} and WORLD_SIZE={ranks} in the environment do not name a process. Unset them.")
    return int(rank), int(ranks)


def _earlier_run(out: Path, manifest: Manifest) -> Manifest | None:
    """The manifest that the same settings left in `out`. Any other contents are refused."""
    try:
        require_unused(out)
    except SpacError:
        if not (out / MANIFEST).is_file():
            raise
    else:
        return None
    earlier = Manifest.read(out)
    if differences := earlier.differences(manifest):
        named = ", ".join(differences[:5]) + (" and more" if differences[5:] else "")
        raise SpacError(f"{out} was made with other settings ({named}). Choose another --out, or delete it.")
    return earlier


def _is_written(out: Path, shard: Shard, earlier: Manifest | None) -> bool:
    path = out / shard.name
    listed = earlier.contents.shards.get(shard.name) if earlier and earlier.contents else None
    return path.is_file() and (listed is None or path.stat().st_size == listed["bytes"])


def _write_pending(out: Path, manifest: Manifest, pending: Sequence[Shard], make_rows: RowMaker) -> None:
    made = iter(make_rows(index for shard in pending for index in shard.indices))
    rows = chain([next(made)], made)
    _claim(out, manifest)
    total, quiet = sum(len(shard.indices) for shard in pending), rank_and_count()[0] > 0
    with tqdm(total=total, desc="Making", unit="picture", smoothing=0.02, mininterval=1, disable=quiet) as progress:
        for shard in pending:
            try:
                write_shard(out / shard.name, _kept_rows(shard, rows, progress))
            except OSError as error:
                # A second run of the same command may have written this shard, and tidied our scratch file away.
                if not (isinstance(error, FileNotFoundError) and (out / shard.name).is_file()):
                    raise SpacError(
                        f"Cannot write {out / shard.name}: {error.strerror or error}."
                        " Finished shards are kept, and the same command carries on from them."
                    ) from error


def _kept_rows(shard: Shard, rows: Iterator[Row | None], progress: tqdm) -> Iterator[Row]:
    for _, row in zip(shard.indices, islice(rows, len(shard.indices)), strict=True):
        progress.update()
        if row is not None:
            yield row | {"split": shard.split}


def _claim(out: Path, manifest: Manifest) -> None:
    """Mark the folder as unfinished, unless a run with other settings has got there first."""
    out.mkdir(parents=True, exist_ok=True)
    with FileLock(out / LOCK):
        _earlier_run(out, manifest)
        manifest.write(out)
        write_whole(out / CARD, UNFINISHED_CARD)


def _finish(out: Path, manifest: Manifest, shards: Sequence[Shard]) -> None:
    with FileLock(out / LOCK):
        contents = take_stock(out, shards)
        if not contents.rows:
            raise SpacError(
                f"All {contents.dropped} pictures were dropped. Delete {out}, and try other style settings."
            )
        finished = replace(manifest, contents=contents)
        write_whole(out / PREVIEW, preview_jpeg(preview_records(StoredDataset(out, finished, contents))))
        write_whole(out / CARD, dataset_card(finished, preview=True))
        finished.write(out)
        for leftover in out.rglob(f".*{PARTIAL}"):
            with suppress(OSError):
                leftover.unlink()
    if contents.dropped:
        log.warning("%d of %d pictures were dropped by painting.", contents.dropped, contents.dropped + contents.rows)
