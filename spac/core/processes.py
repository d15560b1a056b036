"""This process's place among those that accelerate or torchrun started, and its share of the machine."""

import os
from typing import NamedTuple

from spac.core.errors import SpacError


class Rank(NamedTuple):
    number: int  # from 0
    of: int


def process_rank(*, local: bool = False) -> Rank:
    """Among all the processes of a run, or only those on this machine."""
    names = ("LOCAL_RANK", "LOCAL_WORLD_SIZE") if local else ("RANK", "WORLD_SIZE")
    number, count = os.environ.get(names[0], "0"), os.environ.get(names[1], "1")
    if not (number.isdecimal() and count.isdecimal() and int(count) > (0 if local else int(number))):
        raise SpacError(f"{names[0]}={number} and {names[1]}={count} in the environment name no process. Unset them.")
    return Rank(int(number), int(count))


def own_cores() -> int:
    """This process's share of the cores that it may use."""
    from loky import cpu_count

    return max(1, cpu_count() // process_rank(local=True).of)
