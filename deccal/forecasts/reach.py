"""The range of the forecasts that a fit saw, and which new forecasts lie clearly outside it."""

from functools import lru_cache

import numpy as np

from deccal.core.arrays import Array, Indices
from deccal.forecasts.forecast import Forecast
from deccal.forecasts.inner import means_of, outlooks

# A new extreme is bound to come up now and then, so a forecast may pass an end by a share of the range.
_SLACK = 0.05
_SLACK_IN_LOG_ODDS = 0.15
_LEAST_FACTOR = 2.0  # of the odds
_NEGLIGIBLE = 1e-3  # of a class's highest probability. Below that, all of its probabilities are as good as none
_OWN_RANGES = 20  # with more classes, a fit sees too few forecasts of each, and they share one range
_LEAST = 1e-12
_ROUNDING = 1e-12  # of a forecast's largest outcome. A mean of zero comes out as noise far below that
_REMEMBERED = 64


def reach_of(forecast: Forecast) -> Array | None:
    """The least and the greatest mean, (2, d), or probability of each class, (2, K). None for other outcomes."""
    if forecast.domain.outcome_kind.has_size:
        means = means_of(forecast)
        return np.array([means.min(axis=0), means.max(axis=0)])
    if not forecast.classes:
        return None
    given = forecast.probabilities()
    ends = np.array([given.min(axis=0), given.max(axis=0)])
    if given.shape[1] > _OWN_RANGES:
        ends[:] = [[given.min()], [given.max()]]
    return np.array([[_rounded(chance) for chance in end] for end in ends])


def _rounded(chance: float) -> float:
    """To two digits of its distance from the nearer of 0 and 1, so that no row's forecast is kept."""
    return float(f"{chance:.2g}") if chance < 0.5 else 1 - float(f"{1 - chance:.2g}")


def outside_reach(forecast: Forecast, reach: Array, columns: Indices | None = None) -> Indices:
    """For each row, a dimension or class that lies clearly outside `reach`, or else −1: (n,).

    `columns` are the forecast's, for each of the classes of `reach`. The rarest class that is outside is given.
    """
    lowest, highest = _widened(reach.astype(np.float64).tobytes(), bool(forecast.classes))
    found = np.full(len(forecast), -1)
    for rows, outlook in outlooks(forecast):
        values = outlook.atoms.mean() if columns is None else outlook.atoms.weights[:, columns]
        is_outside = (values < lowest) | (values > highest)
        if columns is None and is_outside.any():
            noise = _ROUNDING * np.abs(outlook.atoms.outcomes()).max(axis=1)
            is_outside = (values < lowest - noise) | (values > highest + noise)
        some = is_outside.any(axis=1)
        if some.any():
            found[rows[some]] = np.where(is_outside[some], reach[1], np.inf).argmin(axis=1)
    return found


@lru_cache(maxsize=_REMEMBERED)
def _widened(reach: bytes, of_classes: bool) -> tuple[Array, Array]:
    """A service asks this of the same range with every row."""
    low, high = np.frombuffer(reach).reshape(2, -1)
    return _widened_chances(low, high) if of_classes else _widened_means(low, high)


def _widened_means(low: Array, high: Array) -> tuple[Array, Array]:
    slack = _SLACK * (high - low) + 1e-9 * np.abs(high)
    return np.where(low >= 0, np.maximum(low - slack, 0), low - slack), high + slack  # a first negative one is news


def _widened_chances(low: Array, high: Array) -> tuple[Array, Array]:
    """In log odds, so that a rare class is judged relative to its own probabilities."""
    floor = np.maximum(_NEGLIGIBLE * high, _LEAST)
    ceiling = 1 - np.maximum(_NEGLIGIBLE * (1 - low), _LEAST)
    ends = np.clip([low, high], floor, ceiling)
    least, most = ends / (1 - ends)
    factor = np.maximum((most / least) ** _SLACK_IN_LOG_ODDS, _LEAST_FACTOR)
    lowest = least / (least + factor)
    highest = most / (most + 1 / factor)
    return np.where(lowest < floor, -np.inf, lowest), np.where(highest > ceiling, np.inf, highest)
