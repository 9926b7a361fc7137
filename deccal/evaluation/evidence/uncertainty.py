"""The mean of a per-row figure and its standard error, allowing for weights, groups and time.

Rows are summed into a bounded number of buckets, so that the sums add over blocks.
"""

from collections.abc import Iterator

import numpy as np
from attrs import frozen
from numpy.random import Generator

from deccal.core.arrays import Array, Indices, Mask, State
from deccal.data.batch import Batch

_BUCKETS = 4096
_PERIODS = 512
_COARSE = 64  # buckets, where each holds a long vector
_SIMULATED = 4000
_SKEW_MARGIN = 4.0  # a sample that missed its long tail also understates its skewness


@frozen
class Estimate:
    """A mean, its standard error, and the degrees of freedom of its t distribution."""

    value: float
    error: float
    freedom: int

    def margin(self, level: float) -> float:
        """How far the quantile at `level` lies above the mean."""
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

    def sums(self, batch: Batch, figures: Array, name: str, among: Mask | bool = True) -> State:
        """Each bucket's weight and weighted figures, (n, f): (f + 1, buckets) under `name`."""
        columns = np.c_[np.ones(len(batch)), figures].T * (batch.weights * among)
        return {
            key: np.array([np.bincount(bucket, each, count) for each in columns], np.float64)
            for key, bucket, count in self._places(batch, name, _BUCKETS)
        }

    def cell_sums(self, batch: Batch, figures: Array, cell: Indices, cells: int, name: str) -> State:
        """As `sums`, in fewer buckets, for (n, f) figures that count in their row's cell alone: (cells · f + 1, ·)."""
        from scipy.sparse import csr_array

        sums = {}
        for key, bucket, count in self._places(batch, name, _COARSE):
            spread = csr_array(
                (batch.weights, (bucket * cells + cell, np.arange(len(batch)))), (count * cells, len(batch))
            )
            sums[key] = np.c_[
                np.bincount(bucket, batch.weights, count), np.asarray(spread @ figures).reshape(count, -1)
            ].T
        return sums

    @property
    def waves(self) -> int:
        """How many cosine waves these periods can spare."""
        return _waves(0 if self.periods is None else len(self.periods))

    def _places(self, batch: Batch, name: str, most: int) -> Iterator[tuple[str, Indices, int]]:
        """For each way in which rows are related: a key, each row's bucket, and how many buckets there are."""
        timed = batch.time is not None and self.periods is not None
        if batch.time is not None and self.periods is not None:
            period = np.searchsorted(self.periods[1:], batch.time, side="right")
            count = min(len(self.periods), most)
            yield f"{name} in time", period * count // len(self.periods), count
        if batch.groups is not None or not timed:
            yield name, ((batch.row if batch.groups is None else batch.groups) % most).astype(np.intp), most


@frozen(eq=False)
class Noise:
    """Means of f figures and how they err together, allowing for one way in which rows are related."""

    means: Array  # (f,)
    root: Array  # (f, ·): the means' covariance is root · rootᵀ
    freedom: int
    residuals: Array  # (f, buckets): each bucket's part in the error

    @property
    def errors(self) -> Array:
        return np.asarray(np.linalg.norm(self.root, axis=1))


def noises(sums: State, name: str, waves: int | None = None) -> Iterator[Noise]:
    """One for groups or independent rows, one for time, or both. `waves` is for periods that were merged."""
    for key in (name, f"{name} in time"):
        if key in sums and sums[key][0].any():
            filled = sums[key][:, sums[key][0] > 0]
            shares = filled[0] / filled[0].sum()
            totals = filled[1:] / filled[0].sum()
            means = totals.sum(axis=1)
            residuals = totals - means[:, None] * shares
            if len(shares) < 2:
                yield Noise(means, np.zeros_like(residuals), 0, residuals)
            elif key == name:
                yield Noise(means, *_clustered(residuals, shares), residuals)
            else:
                yield Noise(means, *_serial(residuals, waves or _waves(len(shares))), residuals)


def estimates(sums: State, name: str) -> list[Estimate]:
    """One for each figure, or none if no row was summed. With both groups and time, the less certain of the two."""
    ways = [
        [Estimate(float(mean), float(error), way.freedom) for mean, error in zip(way.means, way.errors, strict=True)]
        for way in noises(sums, name)
    ]
    return [max(each, key=lambda estimate: estimate.margin(0.975)) for each in zip(*ways, strict=True)]


def estimate(batch: Batch, figure: Array) -> Estimate:
    """For rows that are all at hand."""
    return estimates(Buckets.over(batch.time).sums(batch, figure, "figure"), "figure")[0]


def band(sums: State, name: str, least_errors: Array, rng: Generator) -> Array:
    """Intervals that hold for all f figures at once, at 95%: (f, 2). No standard error is below `least_errors`.

    The level of each comes from the largest of correlated normal errors. A sample that missed its long tail has too
    small a mean and too small an error, so that side is lengthened by the t statistic's Cornish-Fisher term
    (Johnson, "Modified t tests and confidence intervals for asymmetrical populations", 1978). The other side stays.
    """
    from scipy.special import ndtr, stdtrit

    ends = []
    for way in noises(sums, name):
        if not way.freedom:
            return np.tile([-np.inf, np.inf], (len(way.means), 1))
        critical = stdtrit(way.freedom, ndtr(_largest_normal(_unit_rows(way.root), rng)))
        longer = _SKEW_MARGIN * (_unit_rows(way.residuals) ** 3).sum(axis=1) * (2 * critical**2 + 1) / 6
        reach = np.c_[-critical + longer.clip(max=0), critical + longer.clip(min=0)]
        ends.append(way.means[:, None] + reach * np.maximum(way.errors, least_errors)[:, None])
    return np.column_stack([np.min(ends, axis=0)[:, 0], np.max(ends, axis=0)[:, 1]])


def _unit_rows(rows: Array) -> Array:
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1e-300))


def _largest_normal(root: Array, rng: Generator) -> float:
    """The 95% quantile of the largest |z| among standard normals whose correlation is root · rootᵀ."""
    from scipy.special import ndtri

    sizes, axes = np.linalg.eigh(root @ root.T)
    drawn = rng.normal(size=(_SIMULATED, len(root))) @ (axes * np.sqrt(sizes.clip(min=0))) @ axes.T
    return float(np.clip(np.quantile(np.abs(drawn).max(axis=1), 0.95), ndtri(0.975), ndtri(1 - 0.025 / len(root))))


def _clustered(residuals: Array, shares: Array) -> tuple[Array, int]:
    """The sandwich variance, corrected for each bucket's pull on the mean, as HC2 (MacKinnon and White, 1985).

    The variance is Σ r² / (1 − w) over buckets with residual r and share w of the weight, with 1 / Σ w² − 1 degrees
    of freedom. Returns its root, (f, buckets), and those.
    """
    effective = 1 / np.sum(shares**2)
    return np.asarray(residuals / np.sqrt(np.maximum(1 - shares, 1e-12))), max(1, round(effective) - 1)


def _waves(periods: int) -> int:
    return max(4, int(0.2 * periods ** (2 / 3)))


def _serial(residuals: Array, waves: int) -> tuple[Array, int]:
    """The long-run variance, from the slowest few cosine waves of the residuals (Lazarus et al., 2018).

    Over T periods it is the mean over j = 1..ν of 2 (Σₜ rₜ cos(π j (t − ½) / T))², with ν degrees of freedom.
    Returns its root, (f, ν), and ν.
    """
    count = residuals.shape[1]
    terms = min(count - 1, waves)
    cosines = np.cos(np.pi * np.outer(np.arange(count) + 0.5, np.arange(1, terms + 1)) / count)
    return np.asarray(residuals @ cosines * np.sqrt(2 / terms)), terms
