"""Writing a dataset shard by shard, so that a run can be stopped, resumed and shared among ranks."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from filelock import FileLock
from tqdm import tqdm

from spac.core.errors import SpacError
from spac.core.outputs import LOCK, remove_partials, require_free, write_whole
from spac.core.processes import process_rank
from spac.formats.parquet.card import UNFINISHED_CARD, dataset_card
from spac.formats.parquet.dataset import StoredDataset
from spac.formats.parquet.manifest import CARD, MANIFEST, PREVIEW, Manifest, Shard, plan_shards
from spac.formats.parquet.rows import Row
from spac.formats.parquet.shards import take_stock, write_shard
from spac.synthesis.preview import preview_jpeg, preview_records

log = logging.getLogger(__name__)

_PICTURES_PER_VALIDATION = 8


def plan_splits(species: Iterable[str], rows: int) -> list[Shard]:
    """Shards for the pictures of these species, in order. The last eighth of each species is for validation.

    Neighbouring pictures share a body, so this keeps nearly all of validation's bodies out of training.
    """
    indices = defaultdict[str, list[int]](list)
    for index, name in enumerate(species):
        indices[name].append(index)
    groups = {}
    for name, own in indices.items():
        cut = len(own) - (len(own) + _PICTURES_PER_VALIDATION // 2) // _PICTURES_PER_VALIDATION
        groups[name, "train"], groups[name, "validation"] = own[:cut], own[cut:]
    return plan_shards(groups, rows)


def earlier_run(out: Path, manifest: Manifest, name: str = MANIFEST) -> Manifest | None:
    """The manifest that the same settings left in the folder under this name. Any other contents are refused."""
    require_free(out, name)
    if not (out / name).is_file():
        return None
    earlier = Manifest.read(out, name)
    if differences := earlier.differences(manifest):
        named = ", ".join(differences[:5]) + (" and more" if differences[5:] else "")
        raise SpacError(f"{out} was made with other settings ({named}). Choose another --out, or delete it.")
    return earlier


class DatasetWriter:
    """One rank's part of a dataset: `write` a row for each of its `indices`, and then `finish`."""

    def __init__(self, out: str | Path, manifest: Manifest, shards: Sequence[Shard]) -> None:
        self.out, self._manifest, self._shards = Path(out), replace(manifest, contents=None), shards
        self._rank, earlier = process_rank(), earlier_run(self.out, self._manifest)
        missing = {shard.name for shard in shards if not self._is_written(shard, earlier)}
        self._was_finished = bool(earlier and earlier.contents and not missing)
        self._pending = [shard for shard in shards[self._rank.number :: self._rank.of] if shard.name in missing]
        self.indices = [index for shard in self._pending for index in shard.indices]
        if self._pending and earlier and len(missing) < len(shards):
            log.info("Carrying on: %d of %d shards are already written.", len(shards) - len(missing), len(shards))

    def write(self, rows: Iterable[Row | None]) -> None:
        """None drops a picture. Nothing is written until the first row has come."""
        if not self._pending:
            return
        rows = iter(rows)
        rows = chain([next(rows)], rows)
        self._claim()
        total, quiet = len(self.indices), self._rank.number > 0
        with tqdm(total=total, desc="Making", unit="picture", smoothing=0.02, mininterval=1, disable=quiet) as progress:
            for shard in self._pending:
                self._write_shard(self.out / shard.name, _kept_rows(shard, rows, progress))

    def finish(self) -> Path:
        """Whichever rank finds every shard in place writes the preview, the card and the manifest."""
        if self._was_finished:
            log.info("%s is already finished.", self.out)
        elif all((self.out / shard.name).is_file() for shard in self._shards):
            with FileLock(self.out / LOCK):
                self._describe()
                remove_partials(self.out)
        else:
            log.info("Rank %d of %d has done its share. The last rank to end finishes %s.", *self._rank, self.out)
        return self.out

    def _is_written(self, shard: Shard, earlier: Manifest | None) -> bool:
        path = self.out / shard.name
        listed = earlier.contents.shards.get(shard.name) if earlier and earlier.contents else None
        return path.is_file() and (listed is None or path.stat().st_size == listed["bytes"])

    def _claim(self) -> None:
        """Mark the folder as unfinished, unless a run with other settings has got there first."""
        self.out.mkdir(parents=True, exist_ok=True)
        with FileLock(self.out / LOCK):
            earlier_run(self.out, self._manifest)
            self._manifest.write(self.out)
            write_whole(self.out / CARD, UNFINISHED_CARD)

    def _write_shard(self, path: Path, rows: Iterable[Row]) -> None:
        try:
            write_shard(path, rows)
        except OSError as error:
            # A second run of the same command may have written this shard, and tidied our scratch file away.
            if not (isinstance(error, FileNotFoundError) and path.is_file()):
                raise SpacError(
                    f"Cannot write {path}: {error.strerror or error}."
                    " Finished shards are kept, and the same command carries on from them."
                ) from error

    def _describe(self) -> None:
        out, contents = self.out, take_stock(self.out, self._shards)
        if not contents.rows:
            raise SpacError(
                f"All {contents.dropped} pictures were dropped. Delete {out}, and try other style settings."
            )
        finished = replace(self._manifest, contents=contents)
        write_whole(out / PREVIEW, preview_jpeg(preview_records(StoredDataset(out, finished, contents))))
        write_whole(out / CARD, dataset_card(finished, preview=True))
        finished.write(out)
        if contents.dropped:
            total = contents.dropped + contents.rows
            log.warning("%d of %d pictures were dropped by painting.", contents.dropped, total)


def _kept_rows(shard: Shard, rows: Iterator[Row | None], progress: tqdm) -> Iterator[Row]:
    for _, row in zip(shard.indices, islice(rows, len(shard.indices)), strict=True):
        progress.update()
        if row is not None:
            yield row | {"split": shard.split}
