"""A tail that is learnt from how far outcomes passed their forecasts' thresholds, each in its own forecast's scale."""

from typing import Self

import numpy as np
from attrs import frozen

from deccal.core.arrays import Array, Mask, bracket, effective_weights, weighted_quantiles
from deccal.core.tails import tail_grid, with_tails
from deccal.models.stages.tails.side import End, Side

_LEVEL_ROOTS = 2.0  # a tail holds so many square roots of the rows,
_LEVEL_RANGE = (0.05, 0.2)  # within these shares of them
_FEWEST_EXCESSES = 2
_OWN_EXCESSES = 16.0  # what the forecast's own tail is still worth, since a sample that shows a fault overstates it
_POOLED_SCALES = np.array([0.001, 0.03, 0.1, 0.3, 1, 3])  # candidates for what is added to a spread, in typical ones
_GRID_LEVELS = np.r_[np.arange(18) / 20, 1 - np.geomspace(0.1, 0.002, 12), 1]
_PRIOR_ROWS = 0.5
_SWEEPS = 20
_MOST_CHANCE = 0.45  # so that the two tails leave room for the median


@frozen(eq=False)
class TailRepair:
    end: End
    level: float
    """The tail begins at the quantile that leaves this chance."""
    share: float
    """How much of each row's own tail is replaced."""
    rates: Array
    """(2,): the tail's new chance is these times its own chance, and times what ties have kept from it."""
    pooled_scale: float
    """A row's scale is its spread plus this."""
    excesses: Array
    """(j,), rising, in scales."""
    masses: Array
    """(j,), which sum to 1."""

    @classmethod
    def of(cls, end: End, side: Side, outcomes: Array, weights: Array, log_odds: float) -> Self | None:
        """From the side's (n,) outcomes, and the log odds that its tail is thin. None if too few lay in their tails."""
        weights = effective_weights(weights)
        level = float(np.clip(_LEVEL_ROOTS / np.sqrt(weights.sum()), *_LEVEL_RANGE))
        tail = side.tail(level)
        excesses = (outcomes - tail.begins).clip(0)
        passed = excesses > 0
        if passed.sum() < _FEWEST_EXCESSES:
            return None
        # Infinite odds are those of an ensemble, which has no tail of its own to keep.
        own = _OWN_EXCESSES if np.isfinite(log_odds) else 0.0
        share = float(passed.sum() / (passed.sum() + own) / (1 + np.exp(-log_odds)))
        pooled_scale = _pooled_scale(tail.spread, excesses, weights)
        scales = tail.spread + pooled_scale
        rates = _rates(np.c_[tail.chance, tail.tied], passed, weights)
        # A row's loss grows with its scale. Weighted so, promised and realised losses agree in total.
        return cls(
            end, level, share, rates, pooled_scale, *_predictive(excesses / scales, weights * scales, weights.sum())
        )

    def of_rows(self, side: Side) -> tuple[Array, Array, Array]:
        """What each row's atoms keep of their weights, (n, k); and new atoms of the side with their weights, (n, j)."""
        tail = side.tail(self.level)
        chance = np.minimum(np.c_[tail.chance, tail.tied] @ self.rates, _MOST_CHANCE)
        body = 1 + self.share * (tail.chance - chance) / (1 - tail.chance)
        values = tail.begins[:, None] + np.outer(tail.spread + self.pooled_scale, self.excesses)
        return np.where(tail.atoms, 1 - self.share, body[:, None]), values, self.share * np.outer(chance, self.masses)


def _pooled_scale(spreads: Array, excesses: Array, weights: Array) -> float:
    """A spread may be noisy, or zero. What is added makes the excesses likeliest, under a heavy-tailed Lomax law."""
    passed = excesses > 0
    typical = np.median(spreads[spreads > 0]) if spreads.any() else excesses[passed].mean()
    scales = spreads[passed, None] + typical * _POOLED_SCALES
    scales *= 3 * weighted_quantiles(excesses[passed, None] / scales, weights[passed], [0.5])
    losses = weights[passed] @ (np.log(scales) + 3.5 * np.log1p(excesses[passed, None] / scales))
    return float(typical * _POOLED_SCALES[losses.argmin()])


def _rates(exposures: Array, passed: Mask, weights: Array) -> Array:
    """A Poisson regression on (n, 2) exposures, by EM. The first rate is shrunk to 1 by its standard error."""
    expected = weights @ exposures
    rates = np.ones(2)
    for _ in range(_SWEEPS):
        parts = exposures[passed] * rates + 1e-300
        seen = weights[passed] @ (parts / parts.sum(axis=1, keepdims=True))
        rates = (seen + _PRIOR_ROWS) / (expected + 1)
    surprise = (rates[0] - 1) ** 2 * expected[0]
    rates[0] = 1 + (rates[0] - 1) * (1 - 1 / max(surprise, 1))
    return np.asarray(rates)


def _predictive(excesses: Array, weights: Array, rows: float) -> tuple[Array, Array]:
    """The distribution of a new excess, from those of all (n,) rows, which are 0 for a row that had none.

    `rows` is their effective number before they were weighted by scale, since small rows show the shape too.
    """
    passed = excesses > 0
    knots = np.unique(weighted_quantiles(excesses[passed], weights[passed], _GRID_LEVELS))
    grid = tail_grid(np.r_[0, knots], excesses, weights)
    grid = grid[grid > 0]
    cell, across = bracket(excesses[passed], grid)
    shares = weights[passed] * [1 - across, across]
    inside = np.bincount(np.r_[cell, cell + 1], shares.ravel(), len(grid) + 1)[:-1]
    seen = np.r_[weights[~passed].sum(), inside] / weights.sum()
    masses = with_tails(np.r_[0, grid], seen[None], np.array([rows]))[0, 1:]
    masses /= masses.sum()
    # The mean excess sets the promise. Doubt about the shape must not add more to it than one more row could.
    most = np.average(excesses[passed], weights=weights[passed]) * (1 + 1 / passed.sum())
    return grid * min(1, most / (grid @ masses)), masses
