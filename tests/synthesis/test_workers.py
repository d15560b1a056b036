import os
import signal
import subprocess
import sys
from itertools import count

import pytest

from spac.core.errors import SpacError
from spac.synthesis.workers import RenderPool


@pytest.fixture(scope="module")
def pool():
    with RenderPool(2) as pool:
        yield pool


def test_results_keep_their_order_and_prefetch_is_bounded(pool):
    numbers = count()
    results = pool.map(str, numbers)
    assert [next(results) for _ in range(10)] == [str(number) for number in range(10)]
    assert next(numbers) == 10 + 2 * pool.workers


def test_workers_have_one_thread_and_none_of_our_modules(pool):
    assert pool.run(lambda: (os.environ["OPENBLAS_NUM_THREADS"], {"torch", "pytest"} & set(sys.modules))) == (
        "1",
        set(),
    )


def test_a_workers_message_reaches_the_caller(pool):
    def refuse():
        raise SpacError("Install libegl1.")

    with pytest.raises(SpacError, match=r"^Install libegl1\.$"):
        pool.run(refuse)


def test_a_crash_is_one_line_and_the_pool_recovers(capfd):
    with RenderPool(1) as pool:
        with pytest.raises(SpacError, match="rendering process died"):
            pool.run(lambda: os.kill(os.getpid(), signal.SIGSEGV))
        assert pool.run(abs, -1) == 1
    assert capfd.readouterr().err == ""


def test_workers_end_with_a_killed_parent():
    script = "import os, spac.synthesis.workers as w; p = w.RenderPool(1); p.run(abs, 1); os.kill(os.getpid(), 9)"
    # A surviving worker would hold the output pipes open, and this would time out.
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120).returncode == -9
