"""What people do instead: add each series' own past errors to the raw forecast."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from attrs import frozen

from deccal.core.arrays import Array
from deccal.data.batch import Batch
from deccal.data.keys import Hashes, Keys, series_ids
from deccal.forecasts.ensembles import Samples
from deccal.forecasts.forecast import Forecast
from deccal.forecasts.inner import quantiles_of

_LATEST = 1000  # errors of each series
_FEWEST = 5  # with fewer, a series takes the errors of all
_CELLS = 2**24  # in the forecasts of one origin, so that very many rows take fewer errors each
_NARROWEST = 100  # but at least these


@frozen(eq=False)
class Rival:
    """The latest errors, in the order in which they came. It learns each outcome when the model does.

    Its forecast for a row is the samples `median(raw forecast) + e`, for each recent error `e` of the row's series.
    They are cut off at 0 if no outcome has been negative.
    """

    series: Hashes  # (k,), sorted
    errors: Array  # (k, d)
    pooled: Array  # (·, d)
    lowest: Array  # (d,): of the outcomes

    @classmethod
    def of(cls, batch: Batch) -> Self:
        errors = batch.outcomes - _medians(batch)
        return cls.join([cls(series_of(batch), errors, errors, batch.outcomes.min(axis=0))])

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        series = np.concatenate([each.series for each in parts])
        order = np.argsort(series, kind="stable")
        series = series[order]
        # An error goes if its series has `_LATEST` later ones.
        kept = np.r_[series[_LATEST:] != series[:-_LATEST], np.ones(min(_LATEST, len(series)), bool)]
        return cls(
            series[kept],
            np.concatenate([each.errors for each in parts])[order[kept]],
            np.concatenate([each.pooled for each in parts])[-_LATEST:],
            np.min([each.lowest for each in parts], axis=0),
        )

    def forecast(self, batch: Batch, together: int) -> Forecast:
        """Of some of the `together` rows that are from one origin."""
        series = series_of(batch)
        begins = np.searchsorted(self.series, series, "left")
        ends = np.searchsorted(self.series, series, "right")
        has_own = ends - begins >= _FEWEST
        width = max(_NARROWEST, _CELLS // (together * len(self.lowest)))
        counts = np.where(has_own, ends - begins, len(self.pooled)).clip(max=width)[:, None]  # (n, 1)
        age = np.arange(counts.max())  # (m,): 0 for the latest error
        own = self.errors[(ends[:, None] - 1 - age).clip(0)]  # (n, m, d)
        pooled = self.pooled[::-1][age % len(self.pooled)]  # (m, d)
        errors = np.where(has_own[:, None, None], own, pooled)
        errors = np.where((age < counts)[..., None], errors, np.nan)
        floor = np.where(self.lowest >= 0, 0, -np.inf)
        return Samples(np.maximum(_medians(batch)[:, None] + errors, floor))


def name_of(rival: Rival | None) -> str:
    """For classes there is none, and the raw forecast stands in."""
    if rival is None:
        return "the raw forecast"
    whose = "its" if rival.series[0] == rival.series[-1] else "each series' own"
    return f"the raw forecast plus {whose} past errors"


def labels_of(batch: Batch) -> Keys | None:
    """What a backtest calls each row's series."""
    return batch.by if batch.series is None else batch.series


def series_of(batch: Batch) -> Hashes:
    """A hash of each row's `labels_of`."""
    return series_ids(labels_of(batch), None, len(batch))


def _medians(batch: Batch) -> Array:
    return quantiles_of(batch.forecast, np.array([0.5]))[:, 0]
