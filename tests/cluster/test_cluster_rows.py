"""Rows on a cluster behave as rows in memory do."""

import sys
import threading
import time

import numpy as np
import pytest

import deccal
from deccal.dask.rows import OnCluster, TaskBlocks
from deccal.data.rows import InMemory, count
from deccal.engine.rounds import Embedded

SIZES = [[5, 3], [], [1], *([[7, 2]] * 20)]  # more parts than one task sums


def block(first, size):
    numbers = np.arange(first, first + size, dtype=float)
    return Embedded(np.zeros((size, 100)), numbers[:, None], np.empty((size, 0)), numbers)


@pytest.fixture
def both(client):
    starts = iter(np.cumsum([0, *(size for part in SIZES for size in part)]))
    parts = [[block(next(starts), size) for size in part] for part in SIZES]
    futures = client.map(TaskBlocks, parts, pure=False)
    return OnCluster(client, futures), InMemory.of(each for part in parts for each in part)


def test_sums_and_draws_match(both):
    for n in (1, 40, 1000):
        found = []
        for rows in both:
            kept = rows.update(lambda each: each.take(each.weights % 9 > 2))
            total = kept.total(lambda each: {"sum": each.weights.sum(), "least": 1 / np.array(len(each))})
            found.append((total["sum"], count(rows), kept.draw(n, np.random.default_rng(0)).weights.tolist()))
        assert found[0] == found[1]


def test_no_rows(both):
    none = both[0].update(lambda each: each.take(slice(0)))
    assert none.draw(5, np.random.default_rng(0)) is None
    assert count(none) == 0


def test_earlier_rows_are_released(client, both):
    def held():
        return sum(client.run(lambda dask_worker: sum("update" in str(key) for key in dask_worker.data)).values())

    rows = both[0]
    for _ in range(4):
        rows = rows.update(lambda each: each)
        count(rows)
    for _ in range(300):  # a release is a message that nothing waits for
        if held() <= 2 * len(SIZES) - 1:
            break
        time.sleep(0.1)
    assert len(SIZES) <= held() < 2 * len(SIZES)


def test_dask_is_told_the_size_of_a_part():
    assert sys.getsizeof(TaskBlocks([block(0, 1000)] * 2)) == pytest.approx(2 * 1000 * 102 * 8, rel=0.01)


def test_what_cannot_be_sent_is_refused(both):
    lock = threading.Lock()
    with pytest.raises(deccal.InputError, match="cannot be sent to the workers"):
        both[0].total(lambda each: {"locked": np.array(lock.locked())})
