"""How high each series' outcomes were seen, where some were censored. Above that, a forecast's tail is assumed."""

from collections.abc import Sequence
from typing import Self, cast

import numpy as np
from attrs import frozen

from deccal.core.arrays import Array, Mask, Selection, any_along, first
from deccal.core.errors import ROW, ROWS, TOTAL, warn
from deccal.data.batch import Batch
from deccal.data.keyed import Keyed, keyed
from deccal.data.keys import Hashes, series_ids
from deccal.data.rows import Rows
from deccal.forecasts.inner import means_of
from deccal.models.stages.series.short import FEWEST_SERIES_ROWS

_DIGITS = 2  # one row is often highest by all measures, which in full would tell its forecast and outcome
_NEUTRAL = np.array([0, 0, 1])  # from which each measure is rounded


@frozen(eq=False)
class Sightings:
    """Stock may have been a fixed amount, or the forecast plus a margin, or a multiple of it: so three measures."""

    series: Hashes  # sorted
    highest: Array  # (series, 2, 3): of exact outcomes and of censored ones, by each measure, rounded up

    @classmethod
    def of(cls, batch: Batch) -> Self:
        least = np.full(len(batch), np.nan) if batch.censored is None else batch.censored
        measures = _measures(np.where(np.isnan(least), batch.outcomes[:, 0], least), batch.forecast.mean())
        measures = _NEUTRAL + _rounded_up(measures - _NEUTRAL)
        sides = np.c_[np.isnan(least), ~np.isnan(least)][..., None]
        return cls.join([cls(_ids(batch), np.where(sides, measures[:, None], -np.inf))])

    @classmethod
    def over(cls, rows: Rows[Batch]) -> "Sightings":
        return cast(Sightings, rows.fold(Sightings.of, Sightings.join))

    @classmethod
    def for_fit(cls, rows: Rows[Batch]) -> "Sightings":
        """Short series are pooled, and then count as new ones."""
        found = cls.over(rows)
        counts = keyed(rows, lambda block: Keyed.of([_ids(block)], np.ones((len(block), 1)))).sums[:, 0]
        return cls.join([cls(found.series * (counts >= FEWEST_SERIES_ROWS), found.highest)])

    def __len__(self) -> int:
        return len(self.series)

    def take(self, rows: Selection) -> Self:
        return type(self)(self.series[rows], self.highest[rows])

    @classmethod
    def join(cls, blocks: Sequence[Self]) -> Self:
        series, place = np.unique(np.concatenate([each.series for each in blocks]), return_inverse=True)
        highest = np.full((len(series), 2, 3), -np.inf)
        np.maximum.at(highest, place, np.concatenate([each.highest for each in blocks]))
        return cls(series, highest)

    def unseen(self, series: Hashes, orders: Array, means: Array) -> Mask:
        """Which orders lie above all exact outcomes of their series, by a measure on which a stock-out hid the rest."""
        place = np.searchsorted(self.series, series).clip(max=len(self) - 1)
        exact, censored = np.where(
            (self.series[place] == series)[:, None, None], self.highest[place], self.highest.max(axis=0)
        ).swapaxes(0, 1)
        return any_along((censored >= exact) & np.isfinite(censored) & (_measures(orders, means) > exact))


def warn_of_assumed_tail(sightings: Sightings, batch: Batch, orders: Array) -> None:
    """Of amounts to stock, (n,), that lie beyond all that was seen uncensored."""
    unseen = sightings.unseen(batch.tracked, orders, means_of(batch.forecast)[:, 0])
    if unseen.any():
        warn(
            f"The order lies beyond all that was ever seen uncensored in {ROWS} of {TOTAL}, the first in {ROW}. "
            "Those rest on an assumed tail; stocking more now and then would show the true one.",
            first(unseen),
            code="assumed-tail",
            count=int(unseen.sum()),
            total=len(batch),
        )


def _ids(batch: Batch) -> Hashes:
    return series_ids(batch.series, batch.by, len(batch))


def _rounded_up(values: Array) -> Array:
    """To `_DIGITS` significant digits. A value that has no more stays at least itself."""
    sizes = np.where(np.isfinite(values) & (values != 0), np.abs(values), 1)
    step = 10.0 ** (np.floor(np.log10(sizes)).clip(-300) + 1 - _DIGITS)
    return np.asarray(np.maximum(np.ceil(np.round(values / step, 9)) * step, values))


def _measures(amounts: Array, means: Array) -> Array:
    ratios = np.divide(amounts, means, out=np.full(len(means), -np.inf), where=means > 0)
    return cast(Array, np.c_[amounts, amounts - means, ratios])
