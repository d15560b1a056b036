from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice

from spac.core.prefetching import MAX_BYTES_AHEAD, map_ahead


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
