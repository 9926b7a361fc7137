"""Which rows are searched for a witness, and which are kept to measure it."""

import numpy as np
from attrs import evolve, frozen
from numpy.random import Generator
from numpy.typing import NDArray

from deccal.base.arrays import Indices, Mask
from deccal.data.cases import Cases
from deccal.evidence.heldout import apart, partition

_SEARCH_ROWS = 10_000
_PAUSE = (0.45, 0.5)  # with time, the rows between these are skipped, so that dependence fades


@frozen(eq=False)
class Split:
    rows: Indices  # those searched
    groups: NDArray[np.uint64] | None  # of those rows
    begin: float | None  # the first measured time

    @classmethod
    def of(cls, sample: Cases, rng: Generator) -> "Split | None":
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
        split = cls(sample.row[chosen], None if sample.groups is None else sample.groups[chosen], begin)
        return split if len(chosen) > 1 and split.measured(sample).sum() > 1 else None

    def searched(self, cases: Cases) -> Mask:
        return np.isin(cases.row, self.rows)

    def measured(self, cases: Cases) -> Mask:
        fresh = ~self.searched(cases)
        if cases.groups is not None and self.groups is not None:
            fresh &= ~np.isin(cases.groups, self.groups)
        if cases.time is not None and self.begin is not None:
            fresh &= cases.time >= self.begin
        return fresh


def _too_few_times(sample: Cases, rng: Generator) -> bool:
    if sample.time is None:
        return False
    split = Split.of(evolve(sample, groups=None), rng)
    return split is None or not np.ptp(sample.time[split.measured(sample)])


def _too_few_groups(sample: Cases, rng: Generator) -> bool:
    return sample.groups is not None and bool((sample.groups == sample.groups[0]).all())


def _timeless(cases: Cases) -> Cases:
    return evolve(cases, time=None)


def _ungrouped(cases: Cases) -> Cases:
    return evolve(cases, groups=None)


DEGENERATE = (("times", _too_few_times, _timeless), ("groups", _too_few_groups, _ungrouped))
"""Where rows cannot show how times or groups differ, they can still be audited as they are: a name, a test, and how."""
