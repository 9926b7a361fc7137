"""The mean of a per-row figure and its standard error, allowing for weights, groups and time.

Rows are summed into a bounded number of buckets, so that the sums add over blocks.
"""

import numpy as np
from attrs import frozen

from deccal.base.arrays import Array, Mask, State
from deccal.data.cases import Cases

_BUCKETS = 4096
_PERIODS = 512


@frozen
class Estimate:
    """A mean, its standard error, and the degrees of freedom of its t distribution."""

    value: float
    error: float
    freedom: int

    def margin(self, level: float) -> float:
        """How many units the quantile at `level` lies above the mean."""
        from scipy.special import stdtrit

        return float(stdtrit(self.freedom, level) * self.error) if self.freedom else np.inf

    @property
    def interval(self) -> tuple[float, float]:
        """At 95%."""
        return self.value - self.margin(0.975), self.value + self.margin(0.975)

    @property
    def p_value(self) -> float:
        """Against a mean of at most zero."""
        from scipy.special import stdtr

        if not self.freedom or not self.error:
            return 0.0 if self.freedom and self.value > 0 else 1.0
        return float(stdtr(self.freedom, -self.value / self.error))


@frozen(eq=False)
class Buckets:
    periods: Array | None  # the first time of each period

    @classmethod
    def over(cls, time: Array | None) -> "Buckets":
        """Periods of about equal numbers of rows, from a sample of the times."""
        if time is None:
            return cls(None)
        return cls(np.unique(np.quantile(time, np.arange(_PERIODS) / _PERIODS, method="lower")))

    def sums(self, cases: Cases, figures: Array, name: str, among: Mask | bool = True) -> State:
        """Each bucket's weight and weighted figures, (n, f): (f + 1, buckets) under `name`."""
        columns = np.c_[np.ones(len(cases)), figures].T * (cases.weights * among)
        sums = dict[str, Array]()
        if cases.time is not None and self.periods is not None:
            period = np.searchsorted(self.periods[1:], cases.time, side="right")
            sums[f"{name} in time"] = np.array([np.bincount(period, each, len(self.periods)) for each in columns])
        if cases.groups is not None or not sums:
            bucket = ((cases.row if cases.groups is None else cases.groups) % _BUCKETS).astype(np.intp)
            sums[name] = np.array([np.bincount(bucket, each, _BUCKETS) for each in columns], np.float64)
        return sums


def estimates(sums: State, name: str) -> list[Estimate]:
    """One for each figure, or none if no row was summed. With both groups and time, the less certain of the two."""
    ways = []
    for key, variance in ((name, _clustered), (f"{name} in time", _serial)):
        if key in sums and sums[key][0].any():
            filled = sums[key][:, sums[key][0] > 0]
            shares, totals = filled[0] / filled[0].sum(), filled[1:] / filled[0].sum()
            means = totals.sum(axis=1)
            variances, freedom = variance(totals - means[:, None] * shares, shares)
            ways.append([Estimate(float(m), float(np.sqrt(v)), freedom) for m, v in zip(means, variances, strict=True)])
    return [max(each, key=lambda estimate: estimate.margin(0.975)) for each in zip(*ways, strict=True)]


def estimate(cases: Cases, figure: Array) -> Estimate:
    """For rows that are all at hand."""
    return estimates(Buckets.over(cases.time).sums(cases, figure, "figure"), "figure")[0]


def _clustered(residuals: Array, shares: Array) -> tuple[Array, int]:
    """The sandwich variance, corrected for each bucket's pull on the mean."""
    if len(shares) < 2:
        return np.zeros(len(residuals)), 0
    effective = 1 / np.sum(shares**2)
    return (residuals**2 / np.maximum(1 - shares, 1e-12)).sum(axis=1), max(1, round(effective) - 1)


def _serial(residuals: Array, shares: Array) -> tuple[Array, int]:
    """The long-run variance, from the slowest few cosine waves of the residuals."""
    count = len(shares)
    terms = min(count - 1, max(4, int(0.2 * count ** (2 / 3))))
    if not terms:
        return np.zeros(len(residuals)), 0
    waves = np.sqrt(2) * np.cos(np.pi * np.outer(np.arange(count) + 0.5, np.arange(1, terms + 1)) / count)
    return ((residuals @ waves) ** 2).mean(axis=1), terms
