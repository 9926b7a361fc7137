"""The distribution of each dimension's standardised errors, as quantiles at each knot of its forecast."""

from itertools import product

import numpy as np

from deccal.protocols import Array, Indices, bracket
from deccal_builtins.starts.copula.regression import folds_of

SCORES = np.linspace(-3.2, 3.2, 41)
"""The normal scores of the levels at which quantiles are kept."""
_TRIED = slice(8, 33, 3)  # those by which a choice is made: from 3% to 97%
_SHARES = (0.0, 0.5, 1.0)
_BORROWED_ROWS = 3.0  # that each knot takes from the whole dimension, lest it have none


def fit(errors: Array, hats: Array, weights: Array) -> Array:
    """The quantiles, (d, knots, scores), of (d, n) errors with (d, n) weights and (d, n, knots) hats.

    They are a mean of four tables: with and without the knots, for the dimension alone and for all together. Each
    dimension takes the mean that has the least pinball loss on held-out rows, with some regard to the others' loss.
    """
    from scipy.special import ndtr

    levels = ndtr(SCORES[_TRIED])
    mixes = np.array([np.outer([1 - own, own], [1 - local, local]).ravel() for own, local in product(_SHARES, _SHARES)])
    order = np.argsort(errors, axis=1)
    losses = np.zeros((len(mixes), len(errors)))
    for rows in folds_of(errors.shape[1]):
        others = weights.copy()
        others[:, rows] = 0
        tables = hats[:, rows] @ _tables(errors, order, hats, others, SCORES[_TRIED])
        for place, mix in enumerate(mixes):
            misses = errors[:, rows, None] - np.tensordot(mix, tables, 1)
            losses[place] += np.einsum("dn,dnl,dnl->d", weights[:, rows], misses, levels - (misses < 0))
    best = (losses + losses.mean(axis=1, keepdims=True)).argmin(axis=0)
    return np.asarray(np.einsum("dt,tdbs->dbs", mixes[best], _tables(errors, order, hats, weights, SCORES)))


def read(table: Array, scores: Array) -> Array:
    """(..., scores) quantiles at (k,) other normal scores: (..., k)."""
    cell, across = bracket(scores, SCORES)
    return np.asarray(table[..., cell] * (1 - across) + table[..., cell + 1] * across)


def scores_of(errors: Array, hats: Array, table: Array) -> Array:
    """The normal scores of one dimension's (n,) errors, with their (n, knots) hats."""
    quantiles = hats @ table
    cell = ((quantiles < errors[:, None]).sum(axis=1) - 1).clip(0, len(SCORES) - 2)
    low, high = np.take_along_axis(quantiles, np.c_[cell, cell + 1], axis=1).T
    across = np.divide(errors - low, high - low, out=np.zeros(len(errors)), where=high > low)
    return np.asarray(SCORES[cell] + across.clip(-1, 2) * (SCORES[1] - SCORES[0]))


def _tables(errors: Array, order: Indices, hats: Array, weights: Array, scores: Array) -> Array:
    """(4, d, knots, scores): for all dimensions and then for each, both without the knots and with them."""
    count = hats.shape[2]
    own = np.zeros((2, len(errors), count, len(scores)))
    sizes = np.einsum("dn,dnb->db", weights, hats)[..., None] + 1e-9
    for axis, rows in enumerate(order):
        rows = rows[weights[axis, rows] > 0]
        if len(rows):
            rising = errors[axis, rows]
            masses = weights[axis, rows]
            own[0, axis] = _quantiles(rising, masses, scores)
            for knot, near in enumerate(hats[axis, rows].T):
                own[1, axis, knot] = _quantiles(rising[near > 0], (masses * near)[near > 0], scores)
    own[1] += _BORROWED_ROWS / (sizes + _BORROWED_ROWS) * (own[0] - own[1])
    shares = np.array([np.broadcast_to(sizes.sum(axis=1, keepdims=True), sizes.shape), sizes])
    pooled = (shares * own).sum(axis=1) / shares.sum(axis=1)
    return np.concatenate([np.broadcast_to(pooled[:, None], own.shape), own])


def _quantiles(rising: Array, masses: Array, scores: Array) -> Array:
    """The i-th of n values is put at the level i / (n + 1), where a new value falls below it. Tails are normal."""
    from scipy.special import ndtri

    if not len(rising):
        return np.zeros(len(scores))
    below = np.cumsum(masses)
    one = masses @ masses / below[-1]
    known = ndtri((below - masses / 2 + one / 2) / (below[-1] + one))
    low, high = np.interp([known[0] + 1, known[-1] - 1], known, rising)
    beyond = (scores - known[-1]).clip(0) * (rising[-1] - high) - (known[0] - scores).clip(0) * (low - rising[0])
    return np.asarray(np.interp(scores, known, rising) + beyond)
