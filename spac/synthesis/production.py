"""From a function that makes one sample to a finished dataset, whatever the function draws."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, groupby
from pathlib import Path

from spac.core.sample import Sample
from spac.formats.parquet_folder import SHARD_ROWS, Manifest, Shard, plan_shards
from spac.formats.parquet_rows import Row, encode_sample
from spac.synthesis.shards import Paint, painted_rows, write_shards
from spac.synthesis.workers import RenderPool

_PICTURES_PER_VALIDATION = 8


def plan_splits(species: Iterable[str], rows: int = SHARD_ROWS) -> list[Shard]:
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


def produce(
    out: str | Path,
    manifest: Manifest,
    shards: list[Shard],
    make_sample: Callable[[int], Sample],
    *,
    block: int,
    workers: int | None = None,
    load_painter: Callable[[int], Paint] | None = None,
) -> Path:
    """Make and encode samples in worker processes, `block` neighbours at a time, and paint them in this one.

    `load_painter` is told how many pictures are left for it.
    """

    def make_rows(indices: Iterator[int]) -> Iterable[Row | None]:
        wanted = list(indices)
        blocks = (list(neighbours) for _, neighbours in groupby(wanted, lambda index: index // block))
        rows = chain.from_iterable(pool.map(partial(_make_block, make_sample), blocks))
        return painted_rows(load_painter(len(wanted)), rows, manifest.skeleton) if load_painter else rows

    with RenderPool(workers) as pool:
        return write_shards(out, manifest, shards, make_rows)


def _make_block(make_sample: Callable[[int], Sample], indices: list[int]) -> list[Row]:
    return [encode_sample(make_sample(index)) for index in indices]
