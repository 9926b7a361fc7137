"""The times and origins that some rows have, and how many rows each has."""

from collections.abc import Sequence
from typing import Self, cast

import numpy as np
from attrs import frozen

from deccal.core import limits
from deccal.core.arrays import Array, Indices
from deccal.data.batch import Batch
from deccal.data.keyed import Keyed
from deccal.data.rows import Rows


@frozen(eq=False)
class Timeline:
    """It grows with the distinct times, and not with the rows."""

    _times: Keyed  # each one's rows; and its least origin and first row
    origins: Array
    """Distinct, and rising as the times are."""

    @classmethod
    def of(cls, time: Array, origin: Array, row: Indices) -> Self:
        return cls.join([cls(Keyed.of([time], np.ones((len(time), 1)), np.c_[origin, row]), origin)])

    @classmethod
    def over(cls, rows: Rows[Batch]) -> "Timeline | None":
        """None if there are no rows."""
        return rows.fold(lambda block: Timeline.of(cast(Array, block.time), origins_of(block), block.row), cls.join)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        times = Keyed.join([each._times for each in parts])
        origins = np.unique(np.concatenate([each.origins for each in parts]))
        remedy = "Round them to the period that matters, such as the hour."
        limits.require_at_most(max(len(times), len(origins)), limits.TIMES, "distinct times or origins", remedy)
        return cls(times, origins)

    @property
    def times(self) -> Array:
        return self._times.keys[0]

    @property
    def counts(self) -> Indices:
        return self._times.sums[:, 0].astype(np.intp)

    @property
    def starts(self) -> Indices:
        """Where each time's rows begin once all are in order, and then where they end: (times + 1,)."""
        return np.concatenate([[0], np.cumsum(self.counts)])

    @property
    def lag(self) -> float:
        """The longest that a time lies after its row's origin."""
        return float((self.times - self._times.least[:, 0]).max())

    def sample(self, most: int) -> Array:
        """The times of so many rows, evenly spread, or of all if they are fewer."""
        total = int(self.counts.sum())
        rows = np.arange(min(most, total)) * total // min(most, total)
        return self.times[np.searchsorted(self.starts[1:], rows, side="right")]

    def first_row(self, place: int) -> int:
        """The first row whose time is the one at `place`, or a later one."""
        return int(self._times.least[place:, 1].min())


def origins_of(batch: Batch, last: float | None = None) -> Array:
    """A row without an origin gets `last`, or just before its own time if that is earlier."""
    just_before = np.nextafter(cast(Array, batch.time), -np.inf)
    return np.minimum(just_before, np.inf if last is None else last) if batch.origin is None else batch.origin


def span_of(rows: Rows[Batch]) -> tuple[float, float] | None:
    """The first time and the last, if any row has one."""

    def ends(times: Sequence[Array]) -> Array:
        every = np.concatenate(times)
        return np.array([np.fmin.reduce(every), np.fmax.reduce(every)])

    found = rows.fold(lambda block: ends([cast(Array, block.time)]), ends)
    return None if found is None or np.isnan(found[0]) else (float(found[0]), float(found[1]))


def in_order(rows: Rows[Batch]) -> Rows[Batch]:
    return rows.sort(lambda block: cast(Array, block.time), Batch.stack)
