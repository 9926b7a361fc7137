"""Rows whose outcomes have come, and the steps in which a tracker gets them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import Self

import numpy as np
from attrs import frozen

from deccal.base.arrays import Indices, Selection
from deccal.data.cases import Cases
from deccal.data.rows import Rows
from deccal.data.timeline import Timeline
from deccal.protocols import Atoms

Made = tuple[Indices, Atoms, Atoms]
"""Some rows of a block: their positions, their fitted forecast and their raw one."""
Forecasts = Callable[[Cases], Iterable[Made]]

_MOST_STEPS = 100
_FEW_ROWS = 1024  # smaller steps are forecast several at once, since a fit is slow to begin on each


@frozen(eq=False)
class Due:
    cases: Cases
    made: Sequence[Made] | None = None
    """Their forecasts, if those were made ahead."""

    def __len__(self) -> int:
        return len(self.cases)

    def take(self, rows: Selection) -> Self:
        if self.made is None:
            return type(self)(self.cases.take(rows))
        taken, places = self.cases.take(rows), np.full(len(self), -1)
        places[rows] = np.arange(len(taken))
        found = ((places[own], places[own] >= 0, fitted, raw) for own, fitted, raw in self.made)
        made = [(at[kept], fitted.take(kept), raw.take(kept)) for at, kept, fitted, raw in found if kept.any()]
        return type(self)(taken, made)

    @classmethod
    def join(cls, blocks: Sequence[Self]) -> Self:
        return cls(Cases.stack([each.cases for each in blocks]))


def steps_of(rows: Rows[Cases], timeline: Timeline, forecasts: Forecasts) -> Iterator[tuple[slice, Rows[Due]]]:
    """Each step's stretch of the timeline, and its rows. `rows` are in order of time.

    A step ends wherever a later row was issued, so that one call for many periods is like a call for each.
    """
    times, starts = timeline.times, timeline.starts
    ends = np.unique(np.r_[np.searchsorted(times, timeline.origins, side="right"), len(times)])
    ends = ends[ends > 0][::-1][:: -(-len(ends) // _MOST_STEPS)][::-1]

    def company(step: tuple[int, int]) -> object:
        return step if starts[step[1]] - starts[step[0]] > _FEW_ROWS else int(starts[step[0]]) // _FEW_ROWS

    for _, group in groupby(pairwise([0, *ends.tolist()]), company):
        steps = list(group)
        first, own = starts[steps[0][0]], rows.span(slice(starts[steps[0][0]], starts[steps[-1][1]]))
        if len(steps) == 1:
            yield slice(*steps[0]), own.update(Due)
            continue
        due = own.update(lambda block: Due(block, list(forecasts(block))))
        for begin, end in steps:
            yield slice(begin, end), due.span(slice(starts[begin] - first, starts[end] - first))
