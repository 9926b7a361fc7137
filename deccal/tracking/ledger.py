"""The rows that a model has had lately, so that none is learnt twice."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from attrs import frozen

from deccal.base.arrays import Array, Mask, Selection
from deccal.data.cases import Cases
from deccal.data.keys import Hashes, combined, series_ids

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
        rows = series_ids(cases.series, cases.by, len(cases))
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

    def has(self, new: "Ledger") -> Mask:
        known = self.rows[
            np.searchsorted(self.times, new.times.min()) : np.searchsorted(self.times, new.times.max(), "right")
        ]
        return np.isin(new.rows, known)

    def from_time(self, since: float) -> Self:
        since = max(since, self.since)
        first = np.searchsorted(self.times, since)
        return type(self)(self.times[first:], self.rows[first:], since)


def window_of(rows_a_period: float) -> float:
    """In periods."""
    return float(np.clip(MOST_ROWS // max(rows_a_period, 1), SHORTEST_WINDOW, WINDOW))
