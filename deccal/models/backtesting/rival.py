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
_CELLS, _NARROWEST = 2**24, 100  # very many rows from one origin take fewer errors each, but at least these


@frozen(eq=False)
class Rival:
    """The latest errors, in the order in which they came. It learns each outcome when the model does."""

    series: Hashes  # (k,), sorted
    errors: Array  # (k, d)
    pooled: Array  # (·, d)
    lowest: Array  # (d,): of the outcomes

    @classmethod
    def of(cls, cases: Batch) -> Self:
        errors = cases.outcomes - _centres(cases)
        return cls.join([cls(_series(cases), errors, errors, cases.outcomes.min(axis=0))])

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        series = np.concatenate([each.series for each in parts])
        series = series[order := np.argsort(series, kind="stable")]
        kept = np.r_[series[_LATEST:] != series[:-_LATEST], np.ones(min(_LATEST, len(series)), bool)]
        return cls(
            series[kept],
            np.concatenate([each.errors for each in parts])[order[kept]],
            np.concatenate([each.pooled for each in parts])[-_LATEST:],
            np.min([each.lowest for each in parts], axis=0),
        )

    def forecast(self, cases: Batch, together: int) -> Forecast:
        """Of some of the `together` rows that are from one origin."""
        begins, ends = (np.searchsorted(self.series, _series(cases), side) for side in ("left", "right"))
        is_own, width = ends - begins >= _FEWEST, max(_NARROWEST, _CELLS // (together * len(self.lowest)))
        counts = np.where(is_own, ends - begins, len(self.pooled)).clip(max=width)[:, None]
        back = np.arange(counts.max())
        own, pooled = self.errors[(ends[:, None] - 1 - back).clip(0)], self.pooled[::-1][back % len(self.pooled)]
        errors = np.where((back < counts)[..., None], np.where(is_own[:, None, None], own, pooled), np.nan)
        return Samples(np.maximum(_centres(cases)[:, None] + errors, np.where(self.lowest >= 0, 0, -np.inf)))


def name_of(rival: Rival | None) -> str:
    """For classes there is none, and the raw forecast stands in."""
    if rival is None:
        return "the raw forecast"
    whose = "its" if rival.series[0] == rival.series[-1] else "each series' own"
    return f"the raw forecast plus {whose} past errors"


def labels_of(cases: Batch) -> Keys | None:
    """What a backtest calls each row's series."""
    return cases.by if cases.series is None else cases.series


def _series(cases: Batch) -> Hashes:
    return series_ids(labels_of(cases), None, len(cases))


def _centres(cases: Batch) -> Array:
    return quantiles_of(cases.forecast, np.array([0.5]))[:, 0]
