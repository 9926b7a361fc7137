"""The rows that a model has had lately, so that none is learnt twice."""

from collections.abc import Sequence
from typing import Self, cast

import numpy as np
from attrs import evolve, frozen

from deccal.core.arrays import Array, Mask, Selection
from deccal.data.batch import Batch
from deccal.data.keys import Hashes, combined
from deccal.data.rows import Rows

WINDOW = 64
"""For how many periods a row is remembered, and so how late an outcome may be."""
MOST_ROWS = 2_000_000  # with more rows than this in the window, it is shorter
SHORTEST_WINDOW = 8


@frozen(eq=False)
class Ledger:
    """Each row's series, origin and time, for all rows from `since` on."""

    times: Array  # sorted
    rows: Hashes  # of the series and the time
    origins: Array  # infinite where none was given
    since: float = -np.inf

    @classmethod
    def of(cls, batch: Batch) -> Self:
        assert batch.time is not None
        origins = np.full(len(batch), np.inf) if batch.origin is None else batch.origin
        return cls(batch.time, _at(batch.tracked, batch.time), origins)

    @classmethod
    def empty(cls) -> Self:
        return cls(np.zeros(0), np.zeros(0, np.uint64), np.zeros(0))

    def __len__(self) -> int:
        return len(self.times)

    def take(self, rows: Selection) -> Self:
        return type(self)(self.times[rows], self.rows[rows], self.origins[rows], self.since)

    @classmethod
    def join(cls, blocks: Sequence[Self]) -> Self:
        both = cls(
            np.concatenate([each.times for each in blocks]),
            np.concatenate([each.rows for each in blocks]),
            np.concatenate([each.origins for each in blocks]),
            blocks[0].since,
        )
        return both if (both.times[1:] >= both.times[:-1]).all() else both.take(np.argsort(both.times, kind="stable"))

    @classmethod
    def over(cls, rows: Rows[Batch], since: float) -> "Ledger":
        """Of the rows from `since` on. Those that share a series, origin and time have one entry."""

        def distinct(parts: Sequence[Ledger]) -> Ledger:
            both = Ledger.join(parts)
            return both.take(np.sort(np.unique(_at(both.rows, both.origins), return_index=True)[1]))

        def entries(block: Batch) -> Ledger:
            return distinct([Ledger.of(block.take(cast(Array, block.time) >= since))])

        return cast(Ledger, rows.fold(entries, distinct)).from_time(since)

    def between(self, first: float, last: float) -> Hashes:
        """The rows of these times, as `among` takes them."""
        own = self.take(slice(np.searchsorted(self.times, first), np.searchsorted(self.times, last, "right")))
        return np.unique(np.r_[own.rows, _at(own.rows, own.origins)])

    def among(self, had: Hashes) -> Mask:
        """Which rows have been had. Where either side gave no origin, the series and the time decide alone."""

        def found(hashes: Hashes) -> Mask:
            return np.asarray(np.searchsorted(had, hashes, side="right") > np.searchsorted(had, hashes))

        alike = found(_at(self.rows, self.origins)) | found(_at(self.rows, np.full(len(self), np.inf)))
        return np.where(np.isinf(self.origins), found(self.rows), alike)

    def from_time(self, since: float) -> Self:
        since = max(since, self.since)
        return evolve(self.take(slice(np.searchsorted(self.times, since), None)), since=since)


def _at(hashes: Hashes, times: Array) -> Hashes:
    return combined(hashes, (times + 0.0).view(np.uint64))  # adding 0 makes −0 and 0 the same bytes


def window_of(rows_a_period: float) -> float:
    """In periods."""
    return float(np.clip(MOST_ROWS // max(rows_a_period, 1), SHORTEST_WINDOW, WINDOW))
