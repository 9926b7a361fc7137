"""Forecasts as quantiles at fixed levels. Each dimension of a vector is a row of its own."""

from functools import cache

import numpy as np
from attrs import evolve

from deccal.protocols import Array, Atoms, bracket, quantiles

_TAIL = np.array([0, 0.0005, 0.002, 0.005])
EDGES = np.r_[_TAIL, np.linspace(0.01, 0.99, 94), 1 - _TAIL[::-1]]
LEVELS, MASSES = (EDGES[1:] + EDGES[:-1]) / 2, np.diff(EDGES)
MEDIAN = len(LEVELS) // 2
_RUN = 12  # levels at each end, whose slope is followed beyond it


@cache
def normal_scores() -> Array:
    from scipy.special import ndtri

    return np.asarray(ndtri(LEVELS))


def quantiles_of(atoms: Atoms) -> Array:
    """(n · d, levels)."""
    inside = np.stack([quantiles(each, atoms.weights, LEVELS[None]) for each in np.moveaxis(atoms.values, 2, 0)], 1)
    return possible(atoms, (atoms.centre[..., None] + atoms.scale[..., None] * inside).reshape(-1, len(LEVELS)))


def possible(atoms: Atoms, values: Array) -> Array:
    """(n · d, k) values, moved onto the forecast's support."""
    if atoms.support is None:
        return values
    by_dimension = values.reshape(len(atoms), -1, values.shape[1]).swapaxes(1, 2)
    return np.asarray(atoms.support.snap(by_dimension).swapaxes(1, 2).reshape(values.shape))


def read(table: Array, scores: Array) -> Array:
    """Quantile functions at other normal scores, (n, k); straight beyond the outer levels."""
    known = normal_scores()
    cell, across = bracket(scores, known)
    cell += np.arange(0, table.size, table.shape[1])[:, None]
    below = table.take(cell)
    over, under, run = (scores - known[-1]).clip(0), (known[0] - scores).clip(0), known[-1] - known[-_RUN]
    beyond = over * (table[:, -1:] - table[:, [-_RUN]]) - under * (table[:, [_RUN - 1]] - table[:, :1])
    return np.asarray(below + across * (table.take(cell + 1) - below) + beyond / run)


def misses(outcomes: Array, table: Array) -> Array:
    """Each level, less whether the (n, 1) outcome was at most its quantile. A tie counts by its share below it."""
    below, tied = (table < outcomes) @ MASSES, (table == outcomes) @ MASSES
    return np.asarray(LEVELS - ((LEVELS - below[:, None]) / tied.clip(1e-12)[:, None]).clip(0, 1))


def as_atoms(fitted: Atoms, table: Array) -> Atoms:
    """The forecast with these quantiles. A vector's points keep their ranks, and so their dependence."""
    if fitted.kind == "number":
        return evolve(
            Atoms.plain("number", table[..., None], np.broadcast_to(MASSES, table.shape)), support=fitted.support
        )
    from scipy.special import ndtri

    values = np.broadcast_to(fitted.values, (len(fitted), *fitted.values.shape[1:])).swapaxes(1, 2)
    order, weights = (
        np.argsort(values, axis=2),
        fitted.weights.clip(0) / fitted.weights.clip(0).sum(axis=1, keepdims=True),
    )
    masses, levels = np.take_along_axis(weights[:, None], order, axis=2), np.empty(values.shape)
    np.put_along_axis(levels, order, np.cumsum(masses, axis=2) - masses / 2, axis=2)
    moved = read(table, ndtri(levels.clip(LEVELS[0], LEVELS[-1])).reshape(len(table), -1)).reshape(values.shape)
    return evolve(Atoms.plain("vector", moved.swapaxes(1, 2), weights), support=fitted.support)
