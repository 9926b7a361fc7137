"""Learning a `Dependence` from past forecasts and their outcomes."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from attrs import evolve, frozen
from numpy.polynomial.polynomial import polyval

from deccal.core.arrays import Array, Indices, Selection, spans, summed_by, weighted_quantiles
from deccal.core.atoms import Atoms
from deccal.core.distribution import quantiles
from deccal.forecasts.paths.dependence import DRAWS, LEVELS, REPAIRED, Dependence, least_correlation, summed

_BLOCK_ROWS = 2048
_PRIOR_PATHS = 30.0  # with this many, a pair of horizons counts as much as all pairs that are equally far apart
_LEAST_EIGENVALUE = 1e-3
_FEWEST_SERIES = 5
_MOST_CANCELLING = 0.9  # of the way to errors that sum to nothing
_FEWEST_TOTALS = 30
_STRETCH_PRIOR = 0.15  # the standard deviation of the logarithm of a stretch, before any total is seen
_WIDEST_STRETCH = 3.0
_BUCKETS = 6
_ORDERS = 4
_SWEEPS = 8
_TINY = 1e-9


@frozen(eq=False)
class Tested:
    """Forecasts and outcomes, laid out by path."""

    rows: Indices  # (paths, periods): places in the arrays below, or -1
    series: Indices  # (paths,)
    origin: Array  # (paths,)
    quantiles: Array  # (n, DRAWS), at LEVELS
    outcomes: Array  # (n,)

    @classmethod
    def of(cls, forecasts: Sequence[Atoms], outcomes: Array, series: Indices, origin: Array, period: Indices) -> Self:
        """The forecasts are blocks of the n rows. `period` counts from 0, and is -1 for a row to leave out."""
        keys, path = np.unique(np.c_[series, origin], axis=0, return_inverse=True)
        rows = np.full((len(keys), period.max() + 1), -1)
        used = np.flatnonzero(period >= 0)
        rows[path.ravel()[used], period[used]] = used
        blocks = (each.take(span) for each in forecasts for span in spans(len(each), _BLOCK_ROWS))
        found = np.concatenate([quantiles(each.outcomes()[..., 0], each.weights, LEVELS[None]) for each in blocks])
        return cls(rows, keys[:, 0].astype(np.intp), keys[:, 1], found, outcomes)


def learnt(tested: Tested, first: int, series: int) -> Dependence:
    """`series` is how many there are in all."""
    scores, *terms = np.where(tested.rows < 0, 0, _scores(tested).T[:, tested.rows])
    kept = terms[0]
    # Errors that are too large or small at a horizon are the fault of its forecast, and say nothing of dependence.
    scores = scores / np.sqrt(((scores**2).sum(axis=0) + 1) / (kept.sum(axis=0) + 1))
    correlation = _correlation(scores, terms)
    strengths = _strengths(tested, scores, kept, correlation, series)
    plain = Dependence(first, correlation, strengths, np.ones(1), np.ones((1, len(REPAIRED))))
    doubling = np.minimum(2 ** np.arange(1, (plain.periods - 1).bit_length() + 1), plain.periods)
    tried = {int(each): _stretches(tested, plain, int(each)) for each in doubling}
    found = {length: own for length, own in tried.items() if own is not None}
    return evolve(plain, lengths=np.array([1.0, *found]), stretches=np.vstack([plain.stretches, *found.values()]))


def _scores(tested: Tested) -> Array:
    """Each outcome's normal score, and then its Hermite coefficients aₖ as a function of the untied score: (n, 1 + k).

    A tied outcome, such as a day with no sale, gets the mean score of its ties, and a₁ is the variance that this
    leaves. By Mehler's formula, two scores whose untied correlation is ρ have the covariance Σ aₖ a′ₖ ρᵏ.
    """
    from scipy.special import eval_hermitenorm, factorial, ndtri

    density = np.exp(-(ndtri(np.arange(DRAWS + 1) / DRAWS) ** 2) / 2) / np.sqrt(2 * np.pi)
    found = np.empty((len(tested.outcomes), 1 + _ORDERS))
    places = np.arange(DRAWS)
    orders = np.arange(1, _ORDERS + 1)
    basis = eval_hermitenorm(orders, ndtri(LEVELS)[:, None]) / np.sqrt(factorial(orders)) / DRAWS
    for rows in spans(len(found), _BLOCK_ROWS):
        values = tested.quantiles[rows]
        begins = np.maximum.accumulate(np.where(np.diff(values, prepend=-np.inf) > 0, places, 0), axis=1)
        ends = np.where(np.diff(values, append=np.inf) > 0, places + 1, DRAWS)
        ends = np.minimum.accumulate(ends[:, ::-1], axis=1)[:, ::-1]
        means = (density[begins] - density[ends]) * DRAWS / (ends - begins)
        nearest = np.abs(values - tested.outcomes[rows, None]).argmin(axis=1)
        found[rows] = np.c_[means[np.arange(len(values)), nearest], means @ basis]
    return found


def _correlation(scores: Array, terms: Sequence[Array]) -> Array:
    """Each array is (paths, periods). The scores are not centred: a bias is an error that all periods share."""
    products = scores.T @ scores
    moments = [each.T @ each for each in terms]
    places = np.arange(scores.shape[1])
    apart = np.abs(places - places[:, None])
    found = np.eye(len(places))
    seen = np.flatnonzero(np.bincount(apart.ravel(), moments[0].ravel())[1:]) + 1
    if not len(seen):
        return found
    for _ in range(_SWEEPS):  # towards the ρ at which products = ρ · pairs(ρ)
        pairs = polyval(found.clip(0), moments, tensor=False)
        sums, counts = (np.bincount(apart.ravel(), each.ravel())[seen] for each in (products, pairs))
        usual = np.interp(apart, seen, sums / (counts + 1))
        found = np.where(apart == 0, 1, ((products + _PRIOR_PATHS * usual) / (pairs + _PRIOR_PATHS)).clip(-1, 1))
    values, vectors = np.linalg.eigh(found)
    found = (vectors * np.maximum(values, _LEAST_EIGENVALUE)) @ vectors.T
    return np.asarray(found / np.sqrt(np.outer(np.diag(found), np.diag(found))))


def _strengths(tested: Tested, scores: Array, kept: Array, correlation: Array, count: int) -> Array:
    """Each series' mean correlation, shrunk to that of series of its size by how well its paths agree over time."""
    pooled = (correlation.sum() - len(correlation)) / (correlation.size - len(correlation))
    least = least_correlation(len(correlation))
    if count < _FEWEST_SERIES or not least < pooled < 1:
        return np.zeros(count)
    crossed = [each.sum(axis=1) ** 2 - (each**2).sum(axis=1) for each in (scores, kept)]
    terms = np.column_stack([*crossed, (scores**2).sum(axis=1), kept.sum(axis=1)])

    def excess(paths: Selection) -> tuple[Array, Array]:
        products, pairs, squares, shares = summed_by(tested.series[paths], terms[paths], count).T
        own = products / np.maximum(pairs, _TINY) * (shares + 1) / (squares + 1)
        return own - (own @ pairs) / max(pairs.sum(), _TINY), pairs

    whole, pairs = excess(slice(None))
    if np.count_nonzero(pairs) < _FEWEST_SERIES:
        return np.zeros(count)
    found = _by_size(tested, whole, pairs)
    later = tested.origin > np.median(tested.origin)
    (early, early_pairs) = excess(~later)
    (late, late_pairs) = excess(later)
    both = early_pairs * late_pairs / np.maximum(pairs, _TINY)
    if np.count_nonzero(both) >= _FEWEST_SERIES:
        between = max(np.average((early - found) * (late - found), weights=both), 0)
        noise = np.mean((both * (early - late) ** 2)[both > 0]) + _TINY  # of one pair
        found += (whole - found) * between * pairs / (between * pairs + noise)
    return np.asarray((found / np.where(found > 0, 1 - pooled, pooled - least)).clip(-_MOST_CANCELLING, 1))


def _by_size(tested: Tested, excess: Array, pairs: Array) -> Array:
    """A line in the rank of the series' spreads, less its chance part. Counting noise loosens small series' paths."""
    spreads = np.where(tested.rows < 0, 0, tested.quantiles.std(axis=1)[tested.rows]).sum(axis=1)
    sums, rows = summed_by(tested.series, np.c_[spreads, (tested.rows >= 0).sum(axis=1)], len(pairs)).T
    ranks = np.unique(sums / np.maximum(rows, 1), return_inverse=True)[1]
    sizes = np.where(pairs > 0, ranks - np.average(ranks, weights=pairs), 0)
    pull = pairs * sizes / max(float(pairs @ sizes**2), _TINY)
    slope = pull @ excess
    variance = float(np.sum((pull * (excess - slope * sizes)) ** 2))
    return np.asarray(sizes * slope * max(1 - variance / max(float(slope) ** 2, _TINY**2), 0))


def _stretches(tested: Tested, plain: Dependence, periods: int) -> Array | None:
    """The stretches that totals of `periods` need, shrunk to 1 by their standard errors.

    What their single periods need too is taken out: that is the fault of a fit on fewer rows, or of the times.
    """
    from scipy.special import ndtri

    whole = np.flatnonzero((tested.rows[:, :periods] >= 0).all(axis=1))
    if len(whole) < _FEWEST_TOTALS:
        return None
    rows = tested.rows[whole, :periods]
    strengths = plain.strength(tested.series[whole])
    totals = np.empty((len(whole), DRAWS))
    buckets = _buckets(tested, whole)
    found = []
    for strength in np.unique(strengths):
        own = strengths == strength
        totals[own] = summed(tested.quantiles[rows[own]], plain.ranks(strength, periods))
    singles = tested.quantiles[rows.ravel()], tested.outcomes[rows.ravel()], np.repeat(buckets, periods)
    for level in REPAIRED:
        total, beyond = _needed(totals, tested.outcomes[rows].sum(axis=1), buckets, level)
        single, single_beyond = _needed(*singles, level)
        # Series may err together, so the variance of the share beyond a quantile is also read from the buckets.
        between = np.sum((beyond - single_beyond) ** 2) * len(beyond) / max(len(beyond) - 1, 1)
        slope = ndtri(level) * np.exp(-(ndtri(level) ** 2) / 2) / np.sqrt(2 * np.pi)
        variance = max(level * (1 - level) / len(whole), between) / slope**2
        found.append(np.log(total / single) * _STRETCH_PRIOR**2 / (_STRETCH_PRIOR**2 + variance))
    return np.asarray(np.exp(found))


def _needed(values: Array, outcomes: Array, buckets: Indices, level: float) -> tuple[float, Array]:
    """The stretch of least pinball loss at `level`, and by how much each bucket passes it too often."""
    median = values[:, DRAWS // 2]
    outer = max(level, 1 - level)
    reach = values[:, int(level * DRAWS)] - median
    some = np.flatnonzero(reach)
    if len(some) < _FEWEST_TOTALS:
        return 1.0, np.zeros(buckets.max() + 1)
    ratios = (outcomes - median)[some] / reach[some]
    weights = np.abs(reach)[some] / values.std(axis=1)[some]
    stretch = weighted_quantiles(ratios, weights, [outer])[0]
    passed = np.bincount(buckets[some], weights * ((ratios > stretch) - (1 - outer)), buckets.max() + 1)
    return float(np.clip(stretch, 1 / _WIDEST_STRETCH, _WIDEST_STRETCH)), passed / weights.sum()


def _buckets(tested: Tested, paths: Indices) -> Indices:
    """Stretches of origins."""
    origins, places = np.unique(tested.origin[paths], return_inverse=True)
    return places * min(_BUCKETS, len(origins)) // len(origins)
