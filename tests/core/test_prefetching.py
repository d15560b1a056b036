import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count, islice

import pytest

from spac.core.prefetching import MAX_BYTES_AHEAD, made_ahead, map_ahead


def test_results_come_in_order_and_little_is_read_ahead():
    endless = count()
    with ThreadPoolExecutor(2) as pool:
        assert list(islice(map_ahead(pool, str, endless, 2), 3)) == ["0", "1", "2"]
        assert list(map_ahead(pool, str, [7], 2)) == ["7"]
    assert next(endless) == 5


def test_large_items_are_never_started_together():
    started = []
    with ThreadPoolExecutor(2) as pool:
        for item in map_ahead(pool, lambda item: started.append(item) or item, range(4), 8, lambda _: MAX_BYTES_AHEAD):
            assert started == list(range(item + 1))


def test_a_thread_makes_items_a_bounded_way_ahead_and_stops_with_its_reader():
    assert [list(made_ahead(iter(items), 3, len)) for items in ([], ["", "a", ""])] == [[], ["", "a", ""]]
    for size, most in ((0, 6), (MAX_BYTES_AHEAD, 3)):
        endless, threads = count(), threading.active_count()
        with closing(made_ahead(endless, 3, lambda _, size=size: size)) as made:
            assert list(islice(made, 3)) == [0, 1, 2]
        assert next(endless) <= most and threading.active_count() == threads


def test_a_fault_arrives_after_the_items_before_it():
    made = made_ahead((1 // n for n in (1, -1, 0, 1)), 8, lambda _: 0)
    assert list(islice(made, 2)) == [1, -1]
    with pytest.raises(ZeroDivisionError):
        next(made)
