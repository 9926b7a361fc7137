"""The mean of the worst losses: conditional value at risk (Rockafellar and Uryasev, 2000)."""

from collections.abc import Callable

import numpy as np

from deccal.core.arrays import Array

_GOLDEN = (5**0.5 - 1) / 2
_SECTIONS = 56  # which leave 2e-12 of the range


def tail_means(losses: Array, weights: Array, level: float) -> Array:
    """The mean of the worst 1 − `level` of weighted losses, along the last axis."""
    order, weights = np.argsort(-losses, axis=-1), np.maximum(weights, 0)
    masses = np.take_along_axis(weights / weights.sum(axis=-1, keepdims=True), order, axis=-1)
    shares = np.diff(np.minimum(np.cumsum(masses, axis=-1), 1 - level), axis=-1, prepend=0)
    return np.asarray((shares * np.take_along_axis(losses, order, axis=-1)).sum(axis=-1) / (1 - level))


def least_of_convex(function: Callable[[Array], Array], low: Array, high: Array) -> Array:
    """Where each row's convex function is least, by golden sections: all are (n,)."""
    inner = low + _GOLDEN * (high - low)
    value = function(inner)
    for _ in range(_SECTIONS):  # `inner` lies nearer to `high`, so the two ends change places as needed
        other = high - _GOLDEN * (high - low)
        found = function(other)
        wins = found < value
        low, high = np.where(wins, low, high), np.where(wins, inner, other)
        inner, value = np.where(wins, other, inner), np.where(wins, found, value)
    return inner
