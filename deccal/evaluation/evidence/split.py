"""Which rows are searched for a witness, and which are kept to measure it."""

import numpy as np
from attrs import evolve, frozen
from numpy.random import Generator
from numpy.typing import NDArray

from deccal.core.arrays import Indices, Mask
from deccal.data.batch import Batch
from deccal.data.keys import MIXER, hashed
from deccal.evaluation.evidence.folds import apart, partition

_SEARCH_ROWS = 10_000
_PAUSE = (0.45, 0.5)  # with time, the rows between these are skipped, so that dependence fades
_LONG_PAUSE = (0.4, 0.55)  # over thousands of series, a little dependence adds up


@frozen(eq=False)
class Split:
    rows: Indices  # those searched
    groups: NDArray[np.uint64] | None  # of those rows
    begin: float | None  # the first measured time
    last: float | None  # the last searched time. A row forecast before it shares errors with the searched rows

    @classmethod
    def of(cls, sample: Batch, rng: Generator) -> "Split | None":
        """None if the rows cannot be split."""
        begin = None
        if sample.time is None:
            halves = partition(sample, rng, 2)
            chosen = halves[0].train if halves else np.zeros(0, np.intp)
        else:
            end, begin = np.quantile(sample.time, _PAUSE, method="higher")
            if end == sample.time.min() < sample.time.max():
                end = begin = sample.time[sample.time > end].min()
            chosen = np.flatnonzero(apart(sample, sample.time < end, sample.time >= begin, rng)[0])
        if len(chosen) > _SEARCH_ROWS:
            chosen = np.sort(rng.choice(chosen, _SEARCH_ROWS, replace=False))
        last = None if sample.time is None else sample.time[chosen].max(initial=-np.inf)
        split = cls(sample.row[chosen], None if sample.groups is None else sample.groups[chosen], begin, last)
        if sample.time is not None and len(np.unique(sample.time[split.measured(sample)])) < 2:
            split = evolve(split, last=None)  # too few origins: time alone must keep the rows apart
        return split if len(chosen) > 1 and split.measured(sample).sum() > 1 else None

    def searched(self, batch: Batch) -> Mask:
        return np.isin(batch.row, self.rows)

    def measured(self, batch: Batch) -> Mask:
        fresh = ~self.searched(batch)
        if batch.groups is not None and self.groups is not None:
            fresh &= ~np.isin(batch.groups, self.groups)
        if batch.time is not None and self.begin is not None:
            fresh &= batch.time >= self.begin
        if batch.origin is not None and self.last is not None:
            fresh &= batch.origin >= self.last
        return fresh


@frozen
class Halves:
    """A split of any number of rows that needs no list of them, for what is learnt by sums."""

    last: float  # the last time that is learnt from
    begin: float  # the first that is tested

    @classmethod
    def of(cls, sample: Batch) -> "Halves":
        if sample.time is None:
            return cls(np.inf, np.inf)
        end, begin = np.quantile(sample.time, _LONG_PAUSE, method="higher")
        last = sample.time[sample.time < end].max(initial=sample.time.min())
        return cls(last, max(begin, np.nextafter(last, np.inf)))

    def learnt(self, batch: Batch) -> Mask:
        return _half(batch, 0) & (True if batch.time is None else batch.time <= self.last)

    def tested(self, batch: Batch) -> Mask:
        later = True if batch.time is None else batch.time >= self.begin
        return _half(batch, 1) & later & (True if batch.origin is None else batch.origin >= self.last)


def _half(batch: Batch, which: int) -> Mask:
    """One half of the groups or else of the rows, as if at random. All rows, if time alone divides them."""
    if batch.groups is None and batch.time is not None:
        return np.ones(len(batch), bool)
    mixed = (batch.row.astype(np.uint64) if batch.groups is None else batch.groups) * MIXER
    return np.asarray((mixed ^ mixed >> np.uint64(32)) * MIXER >> np.uint64(63) == which)


def _too_few_times(sample: Batch, rng: Generator) -> bool:
    if sample.time is None:
        return False
    split = Split.of(evolve(sample, groups=None), rng)
    return split is None or not np.ptp(sample.time[split.measured(sample)])


def _too_few_groups(sample: Batch, rng: Generator) -> bool:
    return sample.groups is not None and bool((sample.groups == sample.groups[0]).all())


def _timeless(batch: Batch) -> Batch:
    """Without time, the rows of one series are what is known to be related."""
    groups = hashed(batch.series) if batch.groups is None and batch.series is not None else batch.groups
    return evolve(batch, time=None, origin=None, groups=groups)


def _ungrouped(batch: Batch) -> Batch:
    return evolve(batch, groups=None)


DEGENERATE = (("times", _too_few_times, _timeless), ("groups", _too_few_groups, _ungrouped))
"""Where rows cannot show how times or groups differ, they can still be audited as they are: a name, a test, and how."""
