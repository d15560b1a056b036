"""Work that runs a bounded way ahead of its reader."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import chain, count, islice, takewhile
from pathlib import Path
from typing import TypeVar

from spac.core.dataset import Record
from spac.core.errors import SpacError
from spac.core.images import read_header

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_BYTES_AHEAD = 200_000_000


def map_ahead(
    executor: Executor,
    function: Callable[[Item], Result],
    items: Iterable[Item],
    ahead: int,
    bytes_of: Callable[[Item], int] = lambda item: 0,
) -> Iterator[Result]:
    """Results in order. Unlike `Executor.map`, it starts at most `ahead` items beyond the one being read.

    The started items also stay within `MAX_BYTES_AHEAD` by `bytes_of`. One that is larger runs alone.
    """
    pending = deque[tuple[Future[Result], int]]()
    for item in items:
        needed = bytes_of(item)
        while pending and needed + sum(held for _, held in pending) > MAX_BYTES_AHEAD:
            yield pending.popleft()[0].result()
        pending.append((executor.submit(function, item), needed))
        if len(pending) > ahead:
            yield pending.popleft()[0].result()
    while pending:
        yield pending.popleft()[0].result()


def read_ahead(function: Callable[[Record], Result], records: Iterable[Record], threads: int = 4) -> Iterator[Result]:
    """The results of a function that decodes each record's picture, in order, on up to `threads` threads."""
    threads = min(threads, os.cpu_count() or 1)
    with ThreadPoolExecutor(threads) as pool:
        yield from map_ahead(pool, function, records, 2 * threads, _decoded_bytes)


def made_ahead(items: Iterator[Item], ahead: int, bytes_of: Callable[[Item], int]) -> Iterator[Item]:
    """The same items, of which a thread makes up to `ahead` early. The first tells how large they are."""
    yield from (first := list(islice(items, 1)))
    size, pool = sum(map(bytes_of, first)), ThreadPoolExecutor(1)
    try:
        later = map_ahead(pool, lambda _: list(islice(items, 1)), count(), ahead, lambda _: size)
        yield from chain.from_iterable(takewhile(bool, later))
    finally:
        pool.shutdown(cancel_futures=True)


def _decoded_bytes(record: Record) -> int:
    width, height = record.size or (0, 0)
    if isinstance(record.image, Path):  # other sources are slow to read twice
        with suppress(SpacError):  # whoever decodes it reports that
            width, height = read_header(record.image).size
    return 3 * width * height
