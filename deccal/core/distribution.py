"""Reading weighted outcomes as a distribution."""

import math

import numpy as np

from deccal.core.arrays import Array, Indices, cached_spans, unrepeated

LEAST_PROBABILITY = 1e-12
_SLACK = 1e-10
_FEW_LEVELS = 3  # up to which comparing with each is quicker than a search
_FEW_FALLS = 4  # in a row, as a mixture has. The stable sort then only merges
_RUNS = 8
_MOST_IN_RUNS = 512  # atoms


def ordered(values: Array, weights: Array) -> tuple[Array, Array]:
    """Sort each row's atoms by value: (1 or n, k) and (n, k)."""
    falls = np.count_nonzero(values[:, 1:] < values[:, :-1])
    if not falls:
        return values, weights
    order = np.argsort(values, axis=1, stable=bool(falls <= _FEW_FALLS * len(values)))
    if len(values) == 1:
        return values[:, order[0]], weights[:, order[0]]
    order += values.shape[1] * np.arange(len(values))[:, None]
    return values.take(order), weights.take(order)


def staircase(values: Array, weights: Array) -> tuple[Array, Array]:
    """Sorted values and the distribution function at each, repaired where weights are negative."""
    values, weights = ordered(values, weights)
    below = np.cumsum(unrepeated(weights), axis=1)
    if is_signed(weights):
        highest = np.maximum.accumulate(below, axis=1)
        lowest = np.minimum.accumulate(below[:, ::-1], axis=1)[:, ::-1]
        below = ((highest + lowest) / 2).clip(0, 1)
    below[:, -1] = 1
    return np.broadcast_to(values, weights.shape), np.broadcast_to(below, weights.shape)


def is_signed(weights: Array) -> bool:
    return bool(unrepeated(weights).min(initial=0) < 0)


def mass_wanted(levels: Array) -> Array:
    """What reaches a level: a little less, for rounding, and yet more than nothing."""
    return np.asarray(np.maximum(levels - _SLACK, _SLACK))


def quantiles(values: Array, weights: Array, levels: Array) -> Array:
    """The least value whose distribution function reaches each of `levels`, (1 or n, L): (n, L).

    Args:
        values: (1 or n, k), in any order.
        weights: (n, k). Rows sum to 1, and some may be negative.
        levels: (1 or n, L).

    Example:
        >>> quantiles(np.array([[3.0, 1.0]]), np.array([[0.4, 0.6]]), np.array([[0.5, 0.9]])).tolist()
        [[1.0, 3.0]]
    """
    wanted = np.broadcast_to(mass_wanted(levels), (len(weights), levels.shape[1]))
    is_narrow = weights.shape[1] <= min(len(unrepeated(weights)), _MOST_IN_RUNS)
    if is_narrow and wanted.shape[1] == 1 and not is_signed(weights):
        rising, masses = ordered(values, weights)
        places = _reached_by_runs(masses, wanted[:, 0])
        return np.asarray(rising[np.arange(len(rising)), places, None], np.float64)
    found = np.empty(wanted.shape)
    for rows in cached_spans(*weights.shape):
        rising, below = staircase(values if len(values) == 1 else values[rows], weights[rows])
        found[rows] = rising[np.arange(len(below))[:, None], _reached_levels(below, wanted[rows])]
    return found


def reached(rising: Array, marks: Array) -> Indices:
    """The first place in each row of `rising`, (n, k), that reaches each of a few `marks`, (n, L). One must."""
    if len(unrepeated(rising)) == 1:
        return np.asarray(np.searchsorted(rising[0, :-1], marks))
    return np.asarray((rising[:, None] >= marks[..., None]).argmax(axis=2))


def _reached_levels(below: Array, wanted: Array) -> Indices:
    """Likewise for distribution functions, and any number of levels."""
    if wanted.shape[1] <= _FEW_LEVELS or len(unrepeated(below)) == 1:
        return reached(below, wanted)
    # One search serves all rows, once each row is lifted clear of the one before.
    rows = np.arange(len(below))[:, None]
    places = np.searchsorted((below.clip(max=1) + 2.0 * rows).ravel(), wanted + 2.0 * rows)
    return np.asarray(places - below.shape[1] * rows)


def _reached_by_runs(masses: Array, wanted: Array) -> Indices:
    """Likewise for one level, (n,), as a decision needs. One product finds the run of places to add up one by one."""
    rows = np.arange(len(masses))
    count = masses.shape[1]
    length = math.ceil(count / _RUNS)
    starts = np.arange(0, count, length)
    before = (masses @ (np.arange(count)[:, None] < starts).astype(np.float64)).T.copy()
    run = (before < wanted).sum(axis=0) - 1
    lacking = wanted - before[run, rows]
    cells = count * rows + starts[run]
    ends = count * (rows + 1) - 1
    flat = masses.ravel()
    for _ in range(length):
        lacking -= flat.take(cells)
        cells += (lacking > 0) & (cells < ends)
    return np.asarray(cells - count * rows)


def probabilities(weights: Array) -> Array:
    """Class weights, (n, K), as probabilities: negative ones become tiny, and rows sum to 1."""
    if (weights >= 0).all():
        return weights
    positive = np.maximum(weights, LEAST_PROBABILITY)
    return np.asarray(positive / positive.sum(axis=1, keepdims=True))
