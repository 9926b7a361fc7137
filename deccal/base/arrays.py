"""Array types, and the few array routines that several layers share."""

from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
State = Mapping[str, Array]
"""All that a component learns, sums or saves: names to arrays."""

Selection = slice | Indices | Mask


def spans(count: int, size: int) -> Iterator[slice]:
    """Cut `count` rows into slices of at most `size`."""
    size = max(1, size)
    for first in range(0, count, size):
        yield slice(first, min(first + size, count))


def first(mask: Mask) -> int:
    """The first row in which `mask`, (n, ...), is true anywhere."""
    return int(mask.reshape(len(mask), -1).any(axis=1).argmax())


def first_least(losses: Array) -> Indices:
    """The first place along the last axis that is least, up to rounding, lest a tie hang on the last bit."""
    least = losses.min(axis=-1, keepdims=True)
    return np.asarray((losses <= least + 1e-13 * np.abs(least)).argmax(axis=-1))


def any_along(mask: Mask, axis: int = 1) -> Mask:
    """`mask.any(axis)`, typed as the array that it is."""
    return np.asarray(mask.any(axis=axis))


def softmax(logits: Array, axis: int = -1, floor: float | None = None) -> Array:
    """Keeps the dtype, and makes one temporary where SciPy's makes three. No log odds on the best is below `floor`."""
    odds: Array = logits - logits.max(axis=axis, keepdims=True)
    if floor is not None:
        np.maximum(odds, floor, out=odds)
    np.exp(odds, out=odds)
    odds /= odds.sum(axis=axis, keepdims=True)
    return odds


def weighted_quantiles(values: Array, weights: Array, levels: Array | list[float]) -> Array:
    """Quantiles down the first axis, each a value that occurs: (n, ...) to (len(levels), ...)."""
    if (weights == weights[0]).all():  # a plain sort is several times quicker
        ranks = np.ceil(np.multiply(levels, len(values)) - 1e-9).astype(np.intp).clip(1) - 1
        return np.asarray(np.sort(values, axis=0)[ranks])
    return np.asarray(np.quantile(values, levels, axis=0, weights=weights, method="inverted_cdf"))


def unit_of(outcomes: Array, weights: Array) -> Array:
    """The 1st to 99th percentile range of (n, d) outcomes; failing that their range, size, or 1."""
    low, high = weighted_quantiles(outcomes, weights, [0.01, 0.99])
    unit: Array = high - low
    for fallback in (np.ptp(outcomes, axis=0), np.abs(high), 1.0):
        unit = np.where(unit > 0, unit, fallback)
    return unit


def knots_of(values: Array, weights: Array, count: int) -> Array:
    """About `count` rising knots that cover `values`, (n,), each of them one of the values.

    Half lie at quantiles and half are evenly spaced. More sit at the 2nd, 3rd, 5th, 9th, ... most
    extreme values, or one outlier would stretch the last cell over every row's tail.
    """
    distinct = np.unique(values)
    if len(distinct) <= count:
        return distinct
    seen = np.unique(values[weights > 0])
    depths = np.r_[0, 2 ** np.arange(max(1, int(np.log2(max(2, len(values) / count))) + 1))]
    ends = [each[np.r_[depths, -1 - depths] % len(each)] for each in (distinct, seen)]
    by_rank = weighted_quantiles(values, weights, np.linspace(0.001, 0.999, count // 2))
    inner = np.linspace(by_rank[0], by_rank[-1], count // 2)
    even = distinct[np.searchsorted(distinct, inner).clip(max=len(distinct) - 1)]
    knots = np.unique(np.concatenate([*ends, by_rank, even]))
    # Values that differ by rounding alone would make cells of no width.
    apart = np.diff(knots) > 1e-12 * np.maximum(np.abs(knots[1:]), np.ptp(by_rank))
    return np.asarray(knots[np.r_[True, apart]])


def bracket(values: Array, knots: Array) -> tuple[Indices, Array]:
    """The cell of `knots` that holds each value, and how far across it the value lies, in [0, 1]."""
    if len(knots) < 2:
        return np.zeros(values.shape, np.intp), np.zeros(values.shape)
    cell = (np.searchsorted(knots, values, side="right") - 1).clip(0, len(knots) - 2)
    return cell, ((values - knots[cell]) / np.diff(knots)[cell]).clip(0, 1)


def spread_on_knots(values: Array, weights: Array, knots: Array) -> Array:
    """Share each weight between its two knots, keeping the mean: (n, k) twice to (n, len(knots))."""
    rows, width = len(weights), len(knots) + 1
    cell, across = bracket(values, knots)
    place = (cell + width * np.arange(rows)[:, None]).ravel()
    upper = weights * across
    masses = np.bincount(place, (weights - upper).ravel(), rows * width)
    masses += np.bincount(place + 1, upper.ravel(), rows * width)
    return np.asarray(masses.reshape(rows, width)[:, :-1], np.float64)


def hats(values: Array, knots: Array) -> Array:
    """Piecewise-linear weights on `knots` that sum to 1: (n,) to (n, len(knots))."""
    return spread_on_knots(values[:, None], np.ones((len(values), 1)), knots)


def added(left: State, right: State) -> State:
    """Sum two states by name; a name that one of them lacks counts as zero."""
    return {**left, **{name: left[name] + part if name in left else part for name, part in right.items()}}
