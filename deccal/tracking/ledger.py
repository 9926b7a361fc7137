"""The rows that a model has had lately, so that none is learnt twice."""

from collections.abc import Sequence
from typing import Self, cast

import numpy as np
from attrs import frozen

from deccal.base.arrays import Array, Selection
from deccal.data.cases import Cases
from deccal.data.keys import Hashes, combined
from deccal.data.rows import Rows

WINDOW = 64
"""For how many periods a row is remembered, and so how late an outcome may be."""
MOST_ROWS, SHORTEST_WINDOW = 2_000_000, 8  # with more rows than this in the window, it is shorter


@frozen(eq=False)
class Ledger:
    """A hash of each row's series, origin and time, for all rows from `since` on."""

    times: Array  # sorted
    rows: Hashes
    since: float = -np.inf

    @classmethod
    def of(cls, cases: Cases) -> Self:
        assert cases.time is not None
        rows = cases.tracked
        for times in (cases.time, cases.origin):
            rows = rows if times is None else combined(rows, (times + 0.0).view(np.uint64))
        return cls(cases.time, rows)

    def __len__(self) -> int:
        return len(self.times)

    def take(self, rows: Selection) -> Self:
        return type(self)(self.times[rows], self.rows[rows], self.since)

    @classmethod
    def join(cls, blocks: Sequence[Self]) -> Self:
        both = cls(
            np.concatenate([each.times for each in blocks]),
            np.concatenate([each.rows for each in blocks]),
            blocks[0].since,
        )
        return both if (both.times[1:] >= both.times[:-1]).all() else both.take(np.argsort(both.times, kind="stable"))

    @classmethod
    def over(cls, rows: Rows[Cases], since: float) -> "Ledger":
        """Of the rows from `since` on. Those that share a series, origin and time have one entry."""

        def distinct(parts: Sequence[Ledger]) -> Ledger:
            both = Ledger.join(parts)
            return both.take(np.sort(np.unique(both.rows, return_index=True)[1]))

        def entries(block: Cases) -> Ledger:
            return distinct([Ledger.of(block.take(cast(Array, block.time) >= since))])

        return cast(Ledger, rows.fold(entries, distinct)).from_time(since)

    def between(self, first: float, last: float) -> Hashes:
        """The rows of these times, sorted."""
        return np.sort(self.rows[np.searchsorted(self.times, first) : np.searchsorted(self.times, last, "right")])

    def from_time(self, since: float) -> Self:
        since = max(since, self.since)
        first = np.searchsorted(self.times, since)
        return type(self)(self.times[first:], self.rows[first:], since)


def window_of(rows_a_period: float) -> float:
    """In periods."""
    return float(np.clip(MOST_ROWS // max(rows_a_period, 1), SHORTEST_WINDOW, WINDOW))
