"""The processes that render. They start afresh and never import torch, which can crash beside OpenGL."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from typing import Any, Self, TypeVar

from spac.core.errors import SpacError
from spac.core.prefetching import map_ahead
from spac.core.processes import own_cores

Result = TypeVar("Result")

_THREAD_LIMITS = (
    "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "OPENCV_FOR_THREADS_NUM",
)  # fmt: skip
# With no extra threads, Mesa draws on the worker's own.
_ENVIRONMENT = dict.fromkeys(_THREAD_LIMITS, "1") | {"LP_NUM_THREADS": "0", "PYTHONFAULTHANDLER": ""}
_MOST_BY_DEFAULT = 16
MAX_WORKERS = 256


def default_workers() -> int:
    """This rank's share of the machine's cores."""
    return min(_MOST_BY_DEFAULT, own_cores())


class RenderPool:
    """Single-threaded worker processes, started on first use and again after a crash. Threads may share it."""

    def __init__(self, workers: int | None = None) -> None:
        self.workers = default_workers() if workers is None else workers
        if not 1 <= self.workers <= MAX_WORKERS:
            raise SpacError(f"--workers must be from 1 to {MAX_WORKERS}, not {workers}.")
        self._executor: Any = None
        self._lock = threading.Lock()

    def run(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Call a function in a worker, and wait for its result."""
        with self._running() as executor:
            return executor.submit(function, *arguments).result()

    def map(self, function: Callable[[Any], Result], items: Iterable[Any]) -> Iterator[Result]:
        """Results in order. Workers keep two items each ahead of the reader, and no more."""
        with self._running() as executor:
            yield from map_ahead(executor, function, items, 2 * self.workers)

    def close(self) -> None:
        with self._lock:
            executor, self._executor = self._executor, None
        if executor is not None:
            executor.shutdown(kill_workers=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _running(self) -> Iterator[Any]:
        from loky import ProcessPoolExecutor

        with self._lock:
            executor = self._executor = self._executor or ProcessPoolExecutor(
                self.workers, initializer=_follow_parent, initargs=(os.getpid(),), env=_ENVIRONMENT
            )
        try:
            yield executor
        except BrokenExecutor as error:
            with self._lock:
                if self._executor is executor:
                    self._executor = None
            raise SpacError(
                "A rendering process died, from lack of memory or a fault in the OpenGL driver."
                " Try again, with fewer --workers or a smaller --size."
            ) from error


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and stop if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
