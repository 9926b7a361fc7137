"""Tails for a histogram of few rows, which allow for what those rows did not show.

A new value falls beyond the i-th largest of n with the chance i / (n + 1), so some chance lies beyond them all. How far
is read from the outermost rows, as a generalised Pareto tail (Pickands, 1975), averaged over the posterior of its
shape and scale. Further in, where rows are many, the histogram keeps its own shape.
"""

from functools import cache
from typing import Self

import numpy as np
from attrs import frozen

from deccal.core.arrays import Array, effective_rows, softmax
from deccal.core.support import infer_support

# A shape of -1 is a uniform tail with an end, 0 an exponential one, and 0.5 the first with no variance.
_SHAPES = np.array([-1, -0.8, -0.6, -0.45, -0.3, -0.2, -0.1, 1e-6, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6])
_SHAPE_PRIOR = np.array([25, 3, 3, 3, 5, 8, 13, 17, 16, 11, 6, 2.5, 0.8, 0.2])
_LOG_MEANS = np.linspace(-1.2, 1.5, 28)  # of the true mean excess, over that seen
# The slope offsets some of what an uncertain scale adds to the expected excess.
_LOG_MEAN_PRIOR = -(_LOG_MEANS**2) / 2 - _LOG_MEANS / 2
_EXCESSES = np.r_[np.linspace(0, 3, 25), np.geomspace(3.3, 3000, 47)]  # in mean excesses
_TAIL_SHARE = 0.5  # the most of its rows that a tail is fitted to
_TAIL_ROOTS = 3.0  # and the most, in square roots of their number
_OUTERMOST = 12.0  # rows, whose own fit bounds that of a tail with over twice as many
_MOST_EVIDENCE = 150.0  # rows, since no tail is exactly Pareto
_MODEL_ROWS = 10.0  # where so many rows lie further out, they count as much as the fitted tail
_LEAST_VARIANCE = 0.25  # of a count of rows
_POOLED_ROWS = 0.5  # what the mean excess of all histograms is worth to each
_ROWS_BEYOND = np.array([4, 3, 2.2, 1.6, 1.2, 0.9, 0.65, 0.45, 0.3, 0.2, 0.12, 0.07, 0.04, 0.02, 8e-3, 3e-3, 1e-3])
_LEAST_LOG = -60.0  # far smaller odds would be subnormal numbers, which are slow
_TINY = 1e-12


def tail_grid(grid: Array, values: Array, weights: Array) -> Array:
    """A grid for `with_tails`: with more points among the outermost values, and beyond them.

    An end on which the values pile up is a bound, and gets none. Values that have a common step keep it.

    Args:
        grid: Rising points that cover the values, (k,).
        values: (n,).
        weights: (n,), on any scale.

    Returns:
        Rising points, among which are those of `grid`.

    Example:
        >>> values = np.random.default_rng(0).normal(size=50)
        >>> bool(tail_grid(np.sort(values), values, np.ones(50)).max() > values.max())
        True
    """
    if len(grid) < 2:
        return grid
    support = infer_support(values[:, None])
    step = support.step[0]
    places = np.searchsorted(_edges(grid), values)
    masses = np.bincount(places, weights, len(grid))[None] / weights.sum()
    rows = np.array([effective_rows(weights)])
    added = [np.zeros(0)]
    if support.upper[0] != values.max():
        added.append(_far_points(grid, masses, rows, step))
    if support.lower[0] != values.min():
        added.append(-_far_points(-grid[::-1], masses[:, ::-1], rows, step))
    points = np.unique(np.concatenate(added))
    # A point that differs from another by rounding alone would make a cell of no width.
    is_new = np.abs(points[:, None] - grid).min(axis=1) > 1e-9 * np.ptp(grid)
    return np.union1d(grid, points[is_new])


def with_tails(grid: Array, masses: Array, rows: Array) -> Array:
    """From histograms of past values to the distributions of new ones. Their tails share a shape, but not a scale.

    Args:
        grid: (k,), from `tail_grid`. What would lie beyond an end lies on it.
        masses: (j, k): j histograms, each of which sums to 1.
        rows: (j,): the effective number of rows in each.

    Returns:
        (j, k), with rows that sum to 1.

    Example:
        >>> values = np.random.default_rng(0).normal(size=50)
        >>> grid = tail_grid(np.sort(values), values, np.ones(50))
        >>> masses = with_tails(grid, np.isin(grid, values)[None] / 50, np.array([50.0]))
        >>> bool(0.005 < masses[0, grid > values.max()].sum() < 0.04)
        True
    """
    if len(grid) < 2:
        return masses
    counts = masses * rows[:, None]
    upper = _change(grid, counts)
    lower = _change(-grid[::-1], counts[:, ::-1])[:, ::-1]
    found = (counts + upper + lower).clip(0)
    return np.asarray(found / found.sum(axis=1, keepdims=True))


@frozen(eq=False)
class _Tails:
    """The upper tails of j histograms."""

    threshold: Array  # (j,): an edge between two points of the grid
    count: Array  # (j,): the rows beyond it
    unit: Array  # (j,): their mean excess
    survival: Array  # (j, len(_EXCESSES)): the chance that a new excess is larger

    @classmethod
    def of(cls, grid: Array, counts: Array, limit: float = np.inf) -> Self | None:
        """From (j, k) counts of rows, of which at most `limit` are in a tail. None if each histogram ends in a pile."""
        edges = _edges(grid)
        beyond = _beyond(counts)
        rows = counts.sum(axis=1, keepdims=True)
        most = np.minimum(_TAIL_SHARE * rows, _TAIL_ROOTS * np.sqrt(rows)).clip(max=limit)
        first = np.minimum((beyond > most + 1e-9).sum(axis=1), len(edges) - 1)
        threshold = edges[first]
        inside = counts * ((grid > threshold[:, None]) & (beyond[:, -1:] <= most + 1e-9))
        count = inside.sum(axis=1)
        if count.sum() < _TINY:
            return None
        totals = (inside * (grid - threshold[:, None])).sum(axis=1)
        unit = (totals + _POOLED_ROWS * totals.sum() / count.sum()) / (count + _POOLED_ROWS)
        # Each point's rows are spread over its cell, so that a tie is no evidence of an end.
        ends = np.r_[edges, 2 * grid[-1] - edges[-1]]
        marks = threshold[:, None] + unit[:, None] * _EXCESSES
        left = np.c_[_beyond(inside), np.zeros(len(count))]
        binned = -np.diff([np.interp(own, ends, each) for own, each in zip(marks, left, strict=True)], axis=1)
        return cls(threshold, count, unit, _predictive(binned))

    def rows_beyond(self, points: Array) -> Array:
        """How many of n + 1 rows are expected beyond each of (m,) points past the threshold: (j, m)."""
        excesses = (points - self.threshold[:, None]) / self.unit[:, None]
        logs = np.log(self.survival + _TINY)
        found = np.exp([np.interp(own, _EXCESSES, each) for own, each in zip(excesses, logs, strict=True)])
        return np.asarray((self.count[:, None] + 0.5) * found)


def _change(grid: Array, counts: Array) -> Array:
    """What the upper tail adds to (j, k) counts of rows: half a row in all, and the rest moved within the tail."""
    tails = _Tails.of(grid, counts)
    if tails is None:
        return np.zeros_like(counts)
    edges = _edges(grid)
    seen = _beyond(counts)
    own = seen + 0.5 * seen.clip(max=1)
    fitted = tails.rows_beyond(edges)
    outermost = _Tails.of(grid, counts, _OUTERMOST) if tails.count.max() > 2 * _OUTERMOST else None
    if outermost is not None:  # a far cluster makes a tail look heavy, though it may end soon after
        is_far = edges > outermost.threshold[:, None]
        fitted = np.where(is_far, np.minimum(fitted, 2 * outermost.rows_beyond(edges)), fitted)
    # The rows have their way where they are many, and where they contradict the fit, as a few far spikes do.
    doubt = seen + (own - fitted) ** 2 / (fitted + _LEAST_VARIANCE)
    blended = own + (fitted - own) * _MODEL_ROWS / (_MODEL_ROWS + doubt)
    wanted = np.minimum.accumulate(np.where(edges > tails.threshold[:, None], blended, seen + 0.5), axis=1)
    return np.asarray(-np.diff(wanted - seen, prepend=0.5, append=0, axis=1))


def _far_points(grid: Array, masses: Array, rows: Array, step: float) -> Array:
    """Those beyond which one histogram's fitted upper tail expects `_ROWS_BEYOND`."""
    tails = _Tails.of(grid, masses * rows)
    if tails is None:
        return np.zeros(0)
    shares = _ROWS_BEYOND / (tails.count[0] + 0.5)
    excesses = np.interp(-np.log(shares[shares < 1]), -np.log(tails.survival[0] + _TINY), _EXCESSES)
    points = tails.threshold[0] + tails.unit[0] * excesses
    return np.asarray(np.ceil(points / step) * step if step else points)


def _predictive(binned: Array) -> Array:
    """From counts of excesses between `_EXCESSES`, (j, m - 1), to the posterior mean of their survival: (j, m)."""
    survival, log_chances = _tables()
    binned = binned * np.minimum(1, _MOST_EVIDENCE / (binned.sum(axis=1, keepdims=True) + _TINY))
    logs = (binned @ log_chances).reshape(len(binned), len(_SHAPES), -1) + _LOG_MEAN_PRIOR
    peaks = logs.max(axis=2, keepdims=True)
    odds = np.exp((logs - peaks).clip(_LEAST_LOG))
    totals = odds.sum(axis=2, keepdims=True)
    evidence = (peaks + np.log(totals)).sum(axis=0)[:, 0] * min(1, _MOST_EVIDENCE / (binned.sum() + _TINY))
    posterior = odds / totals * softmax(evidence + np.log(_SHAPE_PRIOR), floor=_LEAST_LOG)[:, None]
    return np.asarray(posterior.reshape(len(binned), -1) @ survival)


@cache
def _tables() -> tuple[Array, Array]:
    """For each of p pairs of a shape and a mean: the survival at `_EXCESSES`, (p, m), and log chances, (m - 1, p)."""
    shapes = _SHAPES[:, None, None]
    scales = (1 - shapes) * np.exp(_LOG_MEANS)[:, None]
    survival = ((1 + shapes * _EXCESSES / scales).clip(0) ** (-1 / shapes)).reshape(-1, len(_EXCESSES))
    return survival, np.log(_TINY - np.diff(survival, axis=1)).T.copy()


def _edges(grid: Array) -> Array:
    return (grid[1:] + grid[:-1]) / 2


def _beyond(counts: Array) -> Array:
    """The rows beyond each edge: (j, k) to (j, k - 1)."""
    return np.cumsum(counts[:, :0:-1], axis=1)[:, ::-1]
