import numpy as np
import pytest

import deccal
from deccal.data.reading import read_batch
from deccal.data.rows import InMemory
from deccal.engine.rounds import Embedded
from deccal.evaluation.evidence.folds import folds_of
from deccal.evaluation.evidence.uncertainty import estimate


def cases(n, **keywords):
    return read_batch(deccal.Point(np.zeros(n)), np.zeros(n), **keywords)


def test_with_time_later_rows_are_held_out_and_no_time_is_split(rng):
    time = rng.integers(0, 20, 400)
    folds = folds_of(cases(400, time=time), rng)
    assert len(folds) == 3
    assert all(time[fold.train].max() < time[fold.test].min() for fold in folds)
    assert all(np.isin(time, time[fold.test]).sum() == len(fold.test) for fold in folds)


@pytest.mark.parametrize("timed", [False, True])
def test_no_group_is_on_both_sides_of_a_fold(rng, timed):
    groups = rng.integers(0, 30, 400)
    folds = folds_of(cases(400, groups=groups, time=np.arange(400) if timed else None), rng)
    assert len(folds) >= 3
    assert not any(set(groups[fold.train]) & set(groups[fold.test]) for fold in folds)


def test_standard_errors_equal_the_textbook_ones(rng):
    figure, groups = rng.normal(size=200), np.repeat(np.arange(10), 20)
    assert estimate(cases(200), figure).error == pytest.approx(figure.std(ddof=1) / np.sqrt(200))
    clustered, means = estimate(cases(200, groups=groups), figure), figure.reshape(10, 20).mean(axis=1)
    assert (clustered.error, clustered.freedom) == (pytest.approx(means.std(ddof=1) / np.sqrt(10)), 9)


def test_rows_sum_and_draw_alike_however_they_are_cut(rng):
    whole = Embedded(rng.normal(size=(30, 2)), np.zeros((30, 1)), np.zeros((30, 0)), np.arange(30.0))
    cut = InMemory.of(whole.take(slice(*ends)) for ends in ((0, 7), (7, 7), (7, 30)))
    total = cut.total(lambda block: {"sum": block.predicted.sum(axis=0)})
    np.testing.assert_allclose(total["sum"], whole.predicted.sum(axis=0))
    draws = [rows.draw(9, np.random.default_rng(1)).weights for rows in (cut, InMemory.of([whole]))]
    np.testing.assert_array_equal(*draws)
    assert cut.update(lambda block: block.take(slice(0))).draw(5, rng) is None
