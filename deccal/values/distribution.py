"""Reading weighted outcomes as a distribution: quantiles, and proper scores."""

import numpy as np

from deccal.base.arrays import Array, spans
from deccal.values.atoms import Atoms

LEAST_PROBABILITY = 1e-12
SCORE_NAMES = {"number": "CRPS", "vector": "energy score", "class": "log loss"}
_DIRECTIONS = 8


def ordered(values: Array, weights: Array) -> tuple[Array, Array]:
    """Sort each row's atoms by value: (1 or n, k) and (n, k)."""
    if (values[:, 1:] >= values[:, :-1]).all():
        return values, weights
    order = np.argsort(values, axis=1)
    return np.take_along_axis(values, order, axis=1), np.take_along_axis(weights, order, axis=1)


def staircase(values: Array, weights: Array) -> tuple[Array, Array]:
    """Sorted values and the distribution function at each, repaired where weights are negative."""
    values, weights = ordered(values, weights)
    below = np.cumsum(weights, axis=1)
    if (weights < 0).any():
        highest = np.maximum.accumulate(below, axis=1)
        lowest = np.minimum.accumulate(below[:, ::-1], axis=1)[:, ::-1]
        below = ((highest + lowest) / 2).clip(0, 1)
    below[:, -1] = 1
    return np.broadcast_to(values, below.shape), below


def quantiles(values: Array, weights: Array, levels: Array) -> Array:
    """The least value whose distribution function reaches each of `levels`, (1 or n, L): (n, L)."""
    values, below = staircase(values, weights)
    # One search serves all rows, once each row is lifted clear of the one before.
    lift = 2.0 * np.arange(len(below))[:, None]
    wanted = np.maximum(levels - 1e-10, 1e-10) + lift
    return np.asarray(values.ravel()[np.searchsorted((below.clip(max=1) + lift).ravel(), wanted)])


def probabilities(weights: Array) -> Array:
    """Class weights, (n, K), as probabilities: negative ones become tiny, and rows sum to 1."""
    if (weights >= 0).all():
        return weights
    positive = np.maximum(weights, LEAST_PROBABILITY)
    return np.asarray(positive / positive.sum(axis=1, keepdims=True))


def score(forecast: Atoms, outcomes: Array, unit: Array) -> Array:
    """Each row's CRPS, log loss or energy score against (n, d) outcomes: (n,). Lower is better.

    The energy score measures each dimension in its `unit`, (d,).
    """
    if forecast.kind == "class":
        truth = outcomes.astype(np.intp)
        given = np.take_along_axis(probabilities(forecast.weights), truth, axis=1)[:, 0]
        return -np.log(np.maximum(given, LEAST_PROBABILITY))
    scores = np.empty(len(forecast))
    for rows in spans(len(forecast), 2**16 // forecast.values[0].size):
        block = forecast.take(rows)
        values, seen = block.outcomes(), outcomes[rows]
        if forecast.kind == "number":
            scores[rows] = _crps(values[..., 0], block.weights, seen[:, 0])
        else:
            scores[rows] = _energy(values / unit, block.weights, seen / unit)
    return scores


def _crps(values: Array, weights: Array, outcomes: Array) -> Array:
    """E|X − y| − ½ E|X − X′|, which on sorted atoms is a sum of pinball losses."""
    values, weights = ordered(values, weights)
    errors = values - outcomes[:, None]
    slopes: Array = (errors > 0) - np.cumsum(weights, axis=1)
    slopes += weights / 2
    return np.asarray(2 * np.einsum("nk,nk,nk->n", weights, errors, slopes))


def _energy(values: Array, weights: Array, outcomes: Array) -> Array:
    """The mean CRPS along fixed directions, scaled so that over all directions it is the energy score.

    This costs k log k a row where the pairwise form costs k², and is a proper score as it stands.
    """
    from scipy.special import poch

    dimensions = outcomes.shape[1]
    if dimensions == 2:
        angles = np.pi * np.arange(_DIRECTIONS) / _DIRECTIONS
        directions = np.c_[np.cos(angles), np.sin(angles)]
    else:
        rng, count = np.random.default_rng(0), min(dimensions, 2 * _DIRECTIONS)
        frames = [rng.normal(size=(dimensions, count)) for _ in range(2 * _DIRECTIONS // count)]
        directions = np.concatenate([np.linalg.qr(frame)[0].T for frame in frames])
    along = [_crps(values @ direction, weights, outcomes @ direction) for direction in directions]
    return np.asarray(np.sqrt(np.pi) * poch(dimensions / 2, 0.5) * np.mean(along, axis=0))
