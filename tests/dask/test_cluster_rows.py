"""Rows on a cluster behave as rows in memory do."""

import sys
import threading
import time

import numpy as np
import pytest

import deccal
from deccal.core.errors import warn
from deccal.dask.rows import OnCluster
from deccal.dask.tasks import TaskBlocks, sent
from deccal.data.rows import InMemory, count
from deccal.engine.rounds import Embedded

pytestmark = pytest.mark.slow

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
    def updates():
        found = client.run(lambda dask_worker: [key for key in dask_worker.data if "update" in str(key)])
        return [key for keys in found.values() for key in keys]

    def held():
        return sum(key not in of_other_tests for key in updates())

    of_other_tests = set(updates())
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


def blocks_of(rows):
    return rows.fold(lambda each: [each.weights.tolist()], lambda parts: [each for part in parts for each in part])


@pytest.mark.parametrize("task_rows", [2, 30, 1000])  # three stages of moves, one, and none
def test_a_sort_is_stable_and_spans_follow_it(both, monkeypatch, task_rows):
    monkeypatch.setattr("deccal.dask.sorting.TASK_ROWS", task_rows)
    wanted = sorted(range(sum(map(sum, SIZES))), key=lambda number: -number % 7)
    for rows in both:
        ordered = rows.sort(lambda each: -each.weights % 7, Embedded.join)
        assert np.concatenate(blocks_of(ordered)).tolist() == wanted
        assert np.concatenate(blocks_of(ordered.span(slice(20, 101)))).tolist() == wanted[20:101]
        assert blocks_of(ordered.span(slice(5, 5))) is None


def test_rows_of_one_key_can_be_kept_in_one_block(both, monkeypatch):
    monkeypatch.setattr("deccal.data.rows.BLOCK_ROWS", 10)
    for rows in both:
        blocks = blocks_of(rows.sort(lambda each: each.weights % 23, Embedded.join, together=True))
        keys = [key for each in blocks for key in {number % 23 for number in each}]
        assert len(blocks) > 10
        assert sorted(keys) == list(range(23))


def test_what_a_task_has_used_can_still_go_to_another_worker(client):
    cache = {}

    def caching():
        cache["lock"] = threading.Lock()  # which cannot be pickled
        return len(cache)

    work = sent(client, caching)
    for worker in client.scheduler_info()["workers"]:
        used = client.submit(lambda each: each.value(), work, workers=[worker], pure=False)
        assert used.result(timeout=60) == 1


def test_results_are_fetched_in_order_and_none_for_an_empty_part(both):
    fetched = both[0].fetch(lambda blocks: list(map(len, blocks)))
    assert next(fetched) == SIZES[0]
    assert list(fetched) == SIZES[2:]


def test_warnings_reach_the_driver(both):
    def warning(each):
        if 0 in each.weights:
            warn("The first row.", code="first")
        return {}

    with pytest.warns(deccal.DeccalWarning, match="The first row") as caught:
        both[0].total(warning)
    assert [each.message.code for each in caught] == ["first"]
