"""Forecasts as tables of quantiles at fixed levels. Each dimension of a vector is a row of its own."""

from functools import cache

import numpy as np
from attrs import evolve

from deccal.protocols import Array, Atoms, bracket, ordered, quantiles

# The levels that people ask for are the middles of cells, so a table gives those quantiles and not their neighbours.
_TAIL = np.array([1, 2.5, 5, 7.5, 10, 15, 20, 25, 32, 40, 50, 62, 80, 100, 125, 150, 200, 250, 300, 350, 400]) / 1e4
_LOWER = np.r_[_TAIL, np.arange(5, 20) / 100, np.arange(12, 30) / 60]
LEVELS = np.r_[_LOWER, 0.5, 1 - _LOWER[::-1]]
EDGES = np.r_[0, (LEVELS[1:] + LEVELS[:-1]) / 2, 1]
MASSES = np.diff(EDGES)
MEDIAN = len(_LOWER)
_FAR = int(np.abs(LEVELS - 0.001).argmin())
_RUN = len(_TAIL)  # levels at each end, whose slope is followed beyond it


@cache
def normal_scores() -> Array:
    from scipy.special import ndtri

    return np.asarray(ndtri(LEVELS))


def quantiles_of(atoms: Atoms) -> Array:
    """(n · d, levels). The outer cells hold the mean of the tails beyond them, so that a heavy one keeps its weight."""
    dimensions = atoms.values.shape[2]
    values = atoms.values[..., 0]
    weights = atoms.weights
    if dimensions > 1:
        values = _by_dimension(atoms)
        if np.ptp(weights):
            weights = weights.repeat(dimensions, axis=0)
        else:  # a plain sort is several times quicker
            values = np.sort(values)
            weights = np.broadcast_to(weights[:1], values.shape)
    values, weights = ordered(values, weights)
    table = quantiles(values, weights, LEVELS[None])
    table[:, 0] -= np.einsum("nk,nk->n", (table[:, :1] - values).clip(0), weights).clip(0) / MASSES[0]
    table[:, -1] += np.einsum("nk,nk->n", (values - table[:, -1:]).clip(0), weights).clip(0) / MASSES[-1]
    return possible(atoms, atoms.centre.reshape(-1, 1) + atoms.scale.reshape(-1, 1) * table)


def possible(atoms: Atoms, values: Array) -> Array:
    """(n · d, k) values, moved onto the forecast's support."""
    if atoms.support is None:
        return values
    by_dimension = values.reshape(len(atoms), -1, values.shape[1]).swapaxes(1, 2)
    return np.asarray(atoms.support.snap(by_dimension).swapaxes(1, 2).reshape(values.shape))


def limits_of(atoms: Atoms) -> tuple[Array, Array, Array]:
    """The support's lower bound, upper bound and step, for each row of a table: (n · d, 1) each."""
    limits = np.empty((3, *atoms.centre.shape))
    if atoms.support is None:
        limits.T[:] = -np.inf, np.inf, 0
    else:
        limits[:] = np.array([atoms.support.lower, atoms.support.upper, atoms.support.step])[:, None]
    lower, upper, step = limits.reshape(3, -1, 1)
    return lower, upper, step


def spread(table: Array) -> Array:
    """The mean absolute deviation from the median: (n, 1)."""
    return np.asarray(table @ (MASSES * np.sign(LEVELS - 0.5)))[:, None].clip(0)


def far_reach(table: Array) -> Array:
    """How far the 99.9% quantiles lie from the median: (n, 1). The upper one counts twice, as amounts are skewed."""
    median = table[:, [MEDIAN]]
    return np.asarray(np.maximum(2 * (table[:, [-1 - _FAR]] - median), median - table[:, [_FAR]]))


def rising(table: Array) -> Array:
    """Made monotone from the median outwards. Sorting would not do, since the levels' masses differ."""
    lower = np.minimum.accumulate(table[:, MEDIAN::-1], axis=1)
    upper = np.maximum.accumulate(table[:, MEDIAN:], axis=1)
    return np.hstack([lower[:, :0:-1], upper])


def read(table: Array, scores: Array) -> Array:
    """Quantile functions at other normal scores, (n, k); straight beyond the outer levels."""
    known = normal_scores()
    cell, across = bracket(scores, known)
    cell += np.arange(0, table.size, table.shape[1])[:, None]
    below = table.take(cell)
    run = known[-1] - known[-_RUN]
    over = (scores - known[-1]).clip(0) * (table[:, -1:] - table[:, [-_RUN]]) / run
    under = (known[0] - scores).clip(0) * (table[:, [_RUN - 1]] - table[:, :1]) / run
    return np.asarray(below + across * (table.take(cell + 1) - below) + over - under)


def misses(outcomes: Array, table: Array) -> Array:
    """Each level, less whether the (n, 1) outcome was at most its quantile. A tie counts by its share below it."""
    below = (table < outcomes) @ MASSES
    tied = (table == outcomes) @ MASSES
    return np.asarray(LEVELS - ((LEVELS - below[:, None]) / tied.clip(1e-12)[:, None]).clip(0, 1))


def as_atoms(fitted: Atoms, table: Array) -> Atoms:
    """The forecast with these quantiles. A vector's points keep their ranks, and so their dependence."""
    if fitted.kind == "number":
        atoms = Atoms.plain("number", table[..., None], np.broadcast_to(MASSES, table.shape))
        return evolve(atoms, support=fitted.support)
    from scipy.special import ndtri

    count, dimensions = fitted.values.shape[1:]
    order = _by_dimension(fitted).argsort(axis=1)
    weights = fitted.weights.clip(0) / fitted.weights.clip(0).sum(axis=1, keepdims=True)
    starts = np.arange(len(table))[:, None]
    # With equal weights all rows are read at the same levels.
    masses = weights.take(order + starts // dimensions * count) if np.ptp(weights) else weights[:1]
    scores = ndtri((np.cumsum(masses, axis=1) - masses / 2).clip(LEVELS[0], LEVELS[-1]))
    across = np.interp(scores, normal_scores(), np.arange(len(LEVELS)))  # rising scores are quick to find
    cells = across.astype(np.intp)
    across -= cells
    cells = cells + starts * len(LEVELS)
    rising = np.diff(table, append=table[:, -1:]).take(cells) * across
    rising += table.take(cells)
    moved = np.empty((len(fitted), dimensions, count))
    moved.ravel()[order + starts * count] = rising
    return evolve(Atoms.plain("vector", moved.swapaxes(1, 2), weights), support=fitted.support)


def _by_dimension(atoms: Atoms) -> Array:
    """The values of vectors: (n · d, k)."""
    count, dimensions = atoms.values.shape[1:]
    return np.broadcast_to(atoms.values, (len(atoms), count, dimensions)).swapaxes(1, 2).reshape(-1, count)
