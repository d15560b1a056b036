"""The time and peak memory of a command, with those of its worker processes.

python -m spac.benchmarks.cost COMMAND...
"""

import subprocess
import sys
import time
from contextlib import suppress

import psutil


def cost(command: list[str]) -> tuple[float, float, float]:
    """Seconds, CPU seconds, and the most megabytes held at once. Processes are sampled twenty times a second."""
    start, peak = time.perf_counter(), 0
    used: dict[int, float] = {}
    with psutil.Popen(command, stdout=sys.stderr) as parent:
        while parent.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [parent, *parent.children(recursive=True)]
                used |= {one.pid: sum(one.cpu_times()[:2]) for one in family}
                peak = max(peak, sum(one.memory_info().rss for one in family))
                time.sleep(0.05)
    if parent.returncode:
        raise subprocess.CalledProcessError(parent.returncode, command)
    return time.perf_counter() - start, sum(used.values()), peak / 1e6


if __name__ == "__main__":
    print("{:.1f} s, {:.1f} CPU s, {:.0f} MB".format(*cost(sys.argv[1:])))
