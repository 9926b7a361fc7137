"""What a fit knows of its paths: a Gaussian copula over horizons (Pinson et al., 2009), and a repair of its totals."""

from functools import cache

import numpy as np
from attrs import frozen

from deccal.core import limits
from deccal.core.arrays import Array, Indices

DRAWS = 512
LEVELS = (np.arange(DRAWS) + 0.5) / DRAWS
REPAIRED = np.array([0.03, 0.15, 0.85, 0.97])
"""The levels at which totals are repaired."""
_STRENGTHS = 50  # a series' strength is rounded to a multiple of one over this, so that series share their draws
_JITTER = 1e-6


@frozen(eq=False)
class Dependence:
    first: int
    """The horizon of a path's first period."""
    correlation: Array
    """(periods, periods): of the errors' normal scores."""
    strengths: Array
    """(series,), from -1, for periods that cancel out, through 0, for the pool, to 1, for ones that move as one."""
    lengths: Array
    """(j,), rising from 1: the numbers of periods whose totals were checked."""
    stretches: Array
    """(j, len(REPAIRED)): by how much each quantile's distance from the median is multiplied."""

    @property
    def periods(self) -> int:
        return len(self.correlation)

    def strength(self, series: Indices) -> Array:
        """By each series' code. A new one, -1, gets the pool's."""
        return np.asarray(np.rint(np.append(self.strengths, 0)[series] * _STRENGTHS) / _STRENGTHS)

    def factor(self, strength: float, periods: int) -> Array:
        """Lower triangular, so that a path's first periods do not hang on how many follow."""
        pooled = self.correlation[:periods, :periods]
        own = np.eye(periods)
        extreme = own + (1 - own) * (1 if strength > 0 else least_correlation(self.periods))
        mixed = (1 - abs(strength)) * pooled + abs(strength) * extreme
        return np.asarray(np.linalg.cholesky((1 - _JITTER) * mixed + _JITTER * own))

    def ranks(self, strength: float, periods: int) -> Indices:
        """For each period and draw, a place among `LEVELS`: (periods, DRAWS). A period takes each place once.

        The draws are spread evenly in the direction of their total, which leaves it little noise.
        """
        from scipy.special import ndtri

        factor = self.factor(strength, periods)
        noise = _noise(periods)
        direction = factor.sum(axis=0) / np.linalg.norm(factor.sum(axis=0))
        along = direction @ noise
        even = ndtri(LEVELS)[np.argsort(np.argsort(along))]
        return np.argsort(np.argsort(factor @ (noise + np.outer(direction, even - along)), axis=1), axis=1)

    def repaired(self, totals: Array, periods: int) -> Array:
        """Sorted totals at `LEVELS`: (n, DRAWS) twice."""
        own = [np.interp(np.log(periods), np.log(self.lengths), each) for each in self.stretches.T]
        # Few totals are seen in the far tails, so those are never drawn in.
        stretches = np.interp(LEVELS, [0, *REPAIRED, 1], [max(own[0], 1), *own, max(own[-1], 1)])
        median = totals[:, DRAWS // 2, None]
        return np.sort(median + stretches * (totals - median), axis=1)


def least_correlation(periods: int) -> float:
    """If all pairs of periods have this one, their total is certain."""
    return -1 / (periods - 1)


def summed(quantiles: Array, ranks: Indices) -> Array:
    """From each period's quantiles at `LEVELS`, (n, periods, DRAWS), to sorted totals, (n, DRAWS)."""
    totals = np.zeros((len(quantiles), DRAWS))
    for period, places in enumerate(ranks):
        totals += quantiles[:, period].take(places, axis=1)
    return np.sort(totals, axis=1)


@cache
def _stream() -> Array:
    """NumPy keeps this generator's numbers the same in every release, and so a saved model's totals stay the same."""
    return np.random.RandomState(0).standard_normal((limits.PERIODS, DRAWS // 2))


def _noise(periods: int) -> Array:
    return np.hstack([_stream()[:periods], -_stream()[:periods]])
