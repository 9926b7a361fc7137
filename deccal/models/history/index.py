"""What tells rows apart, as hashes. It is small enough to gather from a cluster."""

from collections.abc import Sequence
from typing import Self, cast

import numpy as np
from attrs import astuple, frozen

from deccal.core.arrays import Array, Indices, Selection
from deccal.data.batch import Batch
from deccal.data.keys import Hashes, Keys, combined, hashed
from deccal.data.rows import Rows
from deccal.forecasts.inner import means_of

_FORECAST_BITS = 6  # too few to tell what a forecast was


@frozen(eq=False)
class Index:
    """Of n rows. Every array is (n,)."""

    row: Indices
    time: Array
    origin: Array
    """NaN where none was given."""
    place: Hashes
    """Of the series and the time."""
    id: Hashes
    """0 where none was given."""
    forecast: Hashes
    contents: Hashes
    """Of the forecast, the outcome, the weight and the context."""

    @classmethod
    def of(cls, batch: Batch) -> Self:
        count = len(batch)
        time = cast(Array, batch.time)
        means = batch.forecast.probabilities() if batch.forecast.classes else means_of(batch.forecast)
        forecast = _with_numbers(np.ones(count, np.uint64), means)
        is_censored = np.zeros(count) if batch.censored is None else ~np.isnan(batch.censored)
        contents = _with_numbers(forecast, np.column_stack([batch.outcomes, batch.weights, is_censored]))
        for name in sorted(batch.context):
            column = batch.context[name]
            if column.dtype == object:
                contents = combined(contents, hashed(cast(Keys, column)))
            else:
                contents = _with_numbers(contents, cast(Array, column)[:, None])
        origin = np.full(count, np.nan) if batch.origin is None else batch.origin
        ids = np.zeros(count, np.uint64) if batch.id is None else hashed(batch.id)
        return cls(batch.row, time, origin, at_times(batch.tracked, time), ids, forecast, contents)

    @classmethod
    def over(cls, rows: Rows[Batch]) -> "Index | None":
        """None if there are no rows."""
        return rows.fold(Index.of, Index.join)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(astuple(each, recurse=False) for each in parts), strict=True)))

    def __len__(self) -> int:
        return len(self.row)

    def take(self, rows: Selection) -> Self:
        return type(self)(*(each[rows] for each in astuple(self, recurse=False)))

    @property
    def are_distinct(self) -> bool:
        """Whether no two rows share their series, time and origin."""
        return len(np.unique(at_times(self.place, np.nan_to_num(self.origin, nan=np.inf)))) == len(self)

    def keys(self, has_series: bool, whole: bool = True) -> Hashes:
        """Each row's identity but for its origin. Without series, the forecast is part of it, in full if `whole`."""
        if has_series:
            return self.place
        return combined(self.place, self.forecast if whole else self.forecast >> np.uint64(64 - _FORECAST_BITS))


def at_times(hashes: Hashes, times: Array) -> Hashes:
    return combined(hashes, (times + 0.0).view(np.uint64))  # adding 0 makes −0 and 0 the same bytes


def _with_numbers(hashes: Hashes, table: Array) -> Hashes:
    """Single precision, so that a number is the same after a trip through a text file."""
    with np.errstate(over="ignore"):
        rounded = np.nan_to_num(table + 0.0, nan=np.inf, posinf=np.inf).astype(np.float32)
    for column in rounded.view(np.uint32).T:
        hashes = combined(hashes ^ (hashes >> np.uint64(29)), column.astype(np.uint64))
    return combined(hashes, hashes >> np.uint64(32))
