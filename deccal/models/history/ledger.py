"""Hashes of the rows that a model has had lately, so that none is learnt twice even without its history."""

from typing import Self

import numpy as np
from attrs import evolve, frozen

from deccal.core.arrays import Array, Mask, Selection
from deccal.data.keys import Hashes
from deccal.models.history.index import Index, at_times

_FEWEST_ROWS = 8  # a hash of fewer could be undone by trying all rows, so the times that have fewer share one


@frozen(eq=False)
class Ledger:
    """An entry for each row from `since` on. Rows that nothing identifies have one for all of a time in a batch."""

    times: Array  # sorted
    rows: Hashes
    origins: Array  # infinite where none was given
    since: float = -np.inf

    @classmethod
    def empty(cls) -> Self:
        return cls(np.zeros(0), np.zeros(0, np.uint64), np.zeros(0))

    def __len__(self) -> int:
        return len(self.times)

    def take(self, rows: Selection) -> Self:
        return type(self)(self.times[rows], self.rows[rows], self.origins[rows], self.since)

    def with_rows(self, index: Index, has_series: bool, is_identified: bool) -> Self:
        hashes, origins = _entries(index, has_series, is_identified)
        latest_first = np.argsort(-index.time, kind="stable")  # an entry for several times lasts as the latest does
        distinct = latest_first[np.unique(at_times(hashes, origins)[latest_first], return_index=True)[1]]
        times = np.r_[self.times, index.time[distinct]]
        both = type(self)(times, np.r_[self.rows, hashes[distinct]], np.r_[self.origins, origins[distinct]], self.since)
        return both.take(np.argsort(times, kind="stable"))

    def has(self, index: Index, has_series: bool, is_identified: bool) -> Mask:
        """Which rows have been had. Where either side gave no origin, the rest of the identity decides alone."""
        own = self if index.id.any() else self.take((self.times >= index.time.min()) & (self.times <= index.time.max()))
        exact = at_times(own.rows, own.origins)

        def found(hashes: Hashes, origins: Array) -> Mask:
            alike = np.isin(at_times(hashes, origins), exact) | np.isin(hashes, own.rows[np.isinf(own.origins)])
            return np.where(np.isinf(origins), np.isin(hashes, own.rows), alike)

        # Entries of the series and the time alone are those of a model from before there were histories.
        by_place = found(index.place, np.nan_to_num(index.origin, nan=np.inf))
        return np.asarray(by_place | found(*_entries(index, has_series, is_identified)))

    def times_of(self, ids: Hashes) -> Array:
        """At which the rows with these ids were given."""
        return self.times[np.isin(self.rows, ids)]

    def from_time(self, since: float) -> Self:
        since = max(since, self.since)
        return evolve(self.take(slice(np.searchsorted(self.times, since), None)), since=since)


def _entries(index: Index, has_series: bool, is_identified: bool) -> tuple[Hashes, Array]:
    """Each row's hash and origin in a ledger."""
    no_origins = np.full(len(index), np.inf)
    if is_identified:
        hashes = index.keys(has_series, whole=False)
        origins = np.nan_to_num(index.origin, nan=np.inf)
    else:
        _, time, counts = np.unique(index.time, return_inverse=True, return_counts=True)
        group = np.where(counts[time] < _FEWEST_ROWS, len(counts), time)
        sums = np.zeros(len(counts) + 1, np.uint64)
        np.add.at(sums, group, index.contents ^ index.place)
        hashes = sums[group]
        origins = no_origins
    has_id = index.id > 0
    return np.where(has_id, index.id, hashes), np.where(has_id, no_origins, origins)
