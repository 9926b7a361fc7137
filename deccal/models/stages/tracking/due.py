"""Rows whose outcomes have come, and the steps in which a tracker gets them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import Self, cast

import numpy as np
from attrs import evolve, frozen

from deccal.core.arrays import Array, Indices, rows_at_once
from deccal.data.batch import Batch
from deccal.data.censoring import chances_of
from deccal.data.keys import Hashes
from deccal.data.timeline import Timeline
from deccal.protocols import Atoms

Made = tuple[Indices, Atoms, Atoms]
"""Some rows of a block: their rising positions, their fitted forecast and their raw one."""
Forecasts = Callable[[Batch], Iterable[Made]]

_COARSE_STEPS = 100
_STEP_CELLS = 2**15  # pairs of a time and a series in one step, unless one time has more
_FEW_ROWS = 2048  # smaller steps are forecast several at once, since a fit is slow to begin on each


@frozen(eq=False)
class Due:
    """Just what a tracker needs of a block of rows. A step may be a single row, so this is quick to cut."""

    time: Array
    origin: Array
    series: Hashes
    weights: Array
    outcomes: Array
    censored: Array | None
    """(n, 2): the least that each outcome can be, or NaN; and a uniform number with which to draw it."""
    made: Sequence[Made]

    @classmethod
    def of(cls, batch: Batch, forecasts: Forecasts) -> Self:
        censored = None
        if batch.censored is not None:
            # A row's place in its table depends on how the rows were batched, and its series does not.
            named = batch if batch.series is None else evolve(batch, row=batch.tracked.view(np.intp))
            censored = np.c_[batch.censored, chances_of(named)]
        columns = cast(Array, batch.time), cast(Array, batch.origin), batch.tracked, batch.weights, batch.outcomes
        return cls(*columns, censored, list(forecasts(batch)))

    def span(self, rows: slice) -> Self:
        made = []
        for positions, fitted, raw in self.made:
            own = slice(*np.searchsorted(positions, [rows.start, rows.stop]))
            if own.stop > own.start:
                made.append((positions[own] - rows.start, fitted.take(own), raw.take(own)))
        columns = self.time[rows], self.origin[rows], self.series[rows], self.weights[rows], self.outcomes[rows]
        return type(self)(*columns, None if self.censored is None else self.censored[rows], made)


def steps_of(timeline: Timeline, series: int, single_times: int, dimensions: int = 1) -> Iterator[list[slice]]:
    """The rows of each step, once they are in order of time. Steps that are forecast at once come in one list.

    Each of the latest `single_times` times is a step, so that it does not matter how they were batched. Earlier times
    share a few steps, which end where a later row was issued.
    """
    times = timeline.times
    starts = timeline.starts
    coarse = max(0, len(times) - single_times)
    issued = np.unique(np.searchsorted(times, timeline.origins, side="right"))
    issued = issued[issued < coarse]
    cells = np.cumsum(np.minimum(timeline.counts[:coarse], series)) // _STEP_CELLS
    ends = np.r_[
        0,
        issued[::-1][:: len(issued) // _COARSE_STEPS + 1],
        np.flatnonzero(np.diff(cells)) + 1,
        coarse : len(times) + 1,
    ]
    steps = [slice(*each) for each in pairwise(starts[np.unique(ends)].tolist())]

    few = rows_at_once(_FEW_ROWS, dimensions)

    def company(step: slice) -> object:
        return (step.start,) if step.stop - step.start > few else step.start // few

    return (list(group) for _, group in groupby(steps, company))
