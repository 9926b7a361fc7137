"""Array types, and the few array routines that several layers share."""

import math
from collections.abc import Iterator, Mapping
from typing import cast

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
State = Mapping[str, Array]
"""All that a component learns, sums or saves: names to arrays."""

Selection = slice | Indices | Mask

_CACHED_CELLS = 2**16  # larger arrays leave the processor's cache, and smaller ones spend their time on calls
_NARROW = 32  # dimensions
_MOST_SHRINKAGE = 32


def spans(count: int, size: int) -> Iterator[slice]:
    """Cut `count` rows into slices of at most `size`."""
    size = max(1, size)
    for first in range(0, count, size):
        yield slice(first, min(first + size, count))


def rows_at_once(most: int, dimensions: int) -> int:
    """`most`, or fewer where outcomes have so many dimensions that a block's atoms would fill the memory."""
    return max(most // _MOST_SHRINKAGE, most * _NARROW // max(dimensions, _NARROW))


def cached_spans(count: int, width: int, least: int = 1) -> Iterator[slice]:
    """Slices of rows of `width` cells, so few that a run of array operations never waits for memory."""
    return spans(count, max(least, _CACHED_CELLS // width))


def at_most(most: int, count: int) -> slice:
    """An evenly spaced choice of at most `most` of `count` rows.

    Example:
        >>> list(range(10))[at_most(4, 10)]
        [0, 3, 6, 9]
    """
    return slice(None, None, max(1, math.ceil(count / most)))


def single(array: Array) -> Array:
    """In single precision, which halves the time and the memory where six digits will do."""
    return cast(Array, array.astype(np.float32, copy=False))


def unrepeated(array: Array) -> Array:
    """One row of an array that was broadcast from that row, so that work on it is done once. Any other, whole."""
    return array if array.strides[0] else array[:1]


def first(mask: Mask) -> int:
    """The first row in which `mask`, (n, ...), is true anywhere."""
    return int(mask.reshape(len(mask), -1).any(axis=1).argmax())


def first_least(losses: Array) -> Indices:
    """The first place along the last axis that is least, up to rounding, lest a tie hang on the last bit.

    Example:
        >>> first_least(np.array([[0.1 + 0.2, 0.3, 1.0]])).tolist()
        [0]
    """
    least = losses.min(axis=-1, keepdims=True)
    return np.asarray((losses <= least + 1e-13 * np.abs(least)).argmax(axis=-1))


def any_along(mask: Mask, axis: int = 1) -> Mask:
    """`mask.any(axis)`, typed as the array that it is."""
    return np.asarray(mask.any(axis=axis))


def softmax(logits: Array, axis: int = -1, floor: float | None = None) -> Array:
    """exp(logits), normalised along `axis`. It keeps the dtype, and makes one temporary where SciPy's makes three.

    Args:
        logits: Of any shape, which the result has too.
        axis: Along which the result sums to 1.
        floor: The least log odds of any entry against the largest.

    Example:
        >>> softmax(np.zeros((1, 2))).tolist()
        [[0.5, 0.5]]
    """
    odds: Array = logits - logits.max(axis=axis, keepdims=True)
    if floor is not None:
        np.maximum(odds, floor, out=odds)
    np.exp(odds, out=odds)
    odds /= odds.sum(axis=axis, keepdims=True)
    return odds


def weighted_quantiles(values: Array, weights: Array, levels: Array | list[float]) -> Array:
    """Quantiles down the first axis, each a value that occurs: (n, ...) to (len(levels), ...).

    Args:
        values: (n, ...).
        weights: (n,), on any scale.
        levels: From 0 to 1.

    Example:
        >>> weighted_quantiles(np.array([1.0, 2.0, 3.0]), np.array([1.0, 1.0, 8.0]), [0.5]).tolist()
        [3.0]
    """
    if (weights == weights[0]).all():  # a plain sort is several times quicker
        ranks = np.ceil(np.multiply(levels, len(values)) - 1e-9).astype(np.intp).clip(1) - 1
        return np.asarray(np.sort(values, axis=0)[ranks])
    return np.asarray(np.quantile(values, levels, axis=0, weights=weights, method="inverted_cdf"))


def effective_rows(weights: Array) -> float:
    """How many rows of equal weight would give as precise a mean as these (n,) weights do (Kish, 1965).

    Example:
        >>> effective_rows(np.array([5.0, 5.0, 0.0]))
        2.0
    """
    return float(weights.sum() ** 2 / (weights @ weights))


def effective_weights(weights: Array) -> Array:
    """The (n,) weights, scaled to sum to their `effective_rows`.

    Example:
        >>> effective_weights(np.array([5.0, 5.0, 0.0])).tolist()
        [1.0, 1.0, 0.0]
    """
    return np.asarray(weights * weights.sum() / (weights @ weights))


def unit_of(outcomes: Array, weights: Array) -> Array:
    """The 1st to 99th percentile range of (n, d) outcomes; failing that their range, size, or 1.

    Args:
        outcomes: (n, d).
        weights: (n,).

    Returns:
        A positive unit for each dimension: (d,).

    Example:
        >>> unit_of(np.arange(1.0, 101.0)[:, None], np.ones(100)).tolist()
        [98.0]
    """
    low, high = weighted_quantiles(outcomes, weights, [0.01, 0.99])
    unit: Array = high - low
    for fallback in (np.ptp(outcomes, axis=0), np.abs(high), 1.0):
        unit = np.where(unit > 0, unit, fallback)
    return unit


def bracket(values: Array, knots: Array) -> tuple[Indices, Array]:
    """The cell of `knots` that holds each value, and how far across it the value lies, in [0, 1].

    Args:
        values: Of any shape, which both results have too.
        knots: (k,), rising.

    Example:
        >>> bracket(np.array([1.5]), np.array([0.0, 1.0, 3.0]))
        (array([1]), array([0.25]))
    """
    if len(knots) < 2:
        return np.zeros(values.shape, np.intp), np.zeros(values.shape)
    cell = (np.searchsorted(knots, values, side="right") - 1).clip(0, len(knots) - 2)
    return cell, ((values - knots[cell]) / np.diff(knots)[cell]).clip(0, 1)


def hats(values: Array, knots: Array) -> Array:
    """Piecewise-linear weights on `knots` that sum to 1: (n,) to (n, len(knots)).

    Example:
        >>> hats(np.array([1.5]), np.array([0.0, 1.0, 3.0])).tolist()
        [[0.0, 0.75, 0.25]]
    """
    cell, across = bracket(values, knots)
    rows = np.arange(len(values))
    weights = np.zeros((len(values), len(knots) + 1))
    weights[rows, cell] = 1 - across
    weights[rows, cell + 1] = across
    return weights[:, :-1]


def summed_by(codes: Indices, terms: Array, count: int) -> Array:
    """The sum of `terms`, (n, ...), for each code below `count`: (count, ...).

    Example:
        >>> summed_by(np.array([0, 2, 0]), np.array([1.0, 2.0, 4.0]), 3).tolist()
        [5.0, 0.0, 2.0]
    """
    from scipy.sparse import csc_array

    members = csc_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)), shape=(count, len(codes)))
    return np.asarray(members @ terms.reshape(len(codes), math.prod(terms.shape[1:]))).reshape(count, *terms.shape[1:])


def added(left: State, right: State) -> State:
    """Sum two states by name; a name that one of them lacks counts as zero."""
    return {**left, **{name: left[name] + part if name in left else part for name, part in right.items()}}
