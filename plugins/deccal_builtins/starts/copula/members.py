"""Keeping a forecast's own members, and mending only how they move together."""

import numpy as np

from deccal.protocols import Array, Atoms, State, at_most, effective_rows, quantiles
from deccal_builtins.starts.copula import dependence

_SEEN_MEMBERS = 50_000  # of all rows together, from which the forecast's own correlations are found
_RIDGE = 0.01  # a direction in which the members never vary cannot be stretched


def fit_mixing(forecast: Atoms, outcomes: Array, weights: Array, errors: float = 1.0) -> State:
    """The linear map that gives the members' normal scores the correlations of the outcomes' scores among them.

    Args:
        forecast: Of n vectors.
        outcomes: (n, d).
        weights: (n,).
        errors: How many standard errors the correlations must be off by. If they are not, the state is empty.
    """
    from scipy.special import ndtri

    count, dimensions = forecast.values.shape[1:]
    if dimensions > dependence.MOST_CORRELATED:
        return {}
    some = forecast.take(at_most(max(1, _SEEN_MEMBERS // count), len(forecast)))
    own = dependence.correlation(
        ndtri(_levels(some.outcomes(), some.weights)).reshape(-1, dimensions), some.weights.ravel()
    )
    members = forecast.outcomes()
    sides = np.sign(outcomes[:, None] - members)  # a tie counts as half below
    below = 0.5 + np.einsum("nk,nkd->nd", forecast.weights, sides) / 2
    scores = ndtri(below.clip(0.5 / (count + 1), 1 - 0.5 / (count + 1)))
    seen = dependence.correlation(scores, weights)
    rows = effective_rows(weights)

    # An error that all pairs share counts most, since it adds up in a total, and it is the first to show.
    is_pair = ~np.eye(dimensions, dtype=bool)
    common = (seen - own)[is_pair].mean()
    noise = np.sqrt(2 / rows) * own.mean() * dimensions / np.sqrt(dimensions * (dimensions - 1))
    prior = own + is_pair * common * (abs(common) > errors * noise)
    squares = (rows * (seen - prior) ** 2)[is_pair].mean()
    is_uneven = squares > 1 + errors**2 * np.sqrt(2 / is_pair.sum())
    wanted = dependence.shrunk(seen, prior, rows) if is_uneven else prior
    if (wanted == own).all():
        return {}
    ridge = _RIDGE * np.eye(dimensions)
    return {"mixing": dependence.power(own + ridge, -0.5) @ dependence.power(wanted + ridge, 0.5)}


def mixed_values(state: State, values: Array, weights: Array) -> Array:
    """(1 or n, k, d) members with (n, k) weights, reordered in each dimension. With equal weights, margins are kept.

    Iman and Conover (1982), "A distribution-free approach to inducing rank correlation among input variables".
    """
    from scipy.special import ndtri

    if "mixing" not in state:
        return values
    levels = _levels(ndtri(_levels(values, weights)) @ state["mixing"], weights)
    columns = [quantiles(values[..., axis], weights, levels[..., axis]) for axis in range(values.shape[2])]
    return np.stack(columns, axis=2)


def _levels(values: Array, weights: Array) -> Array:
    """The weight below each member in each dimension, and half of its own: (n, k, d)."""
    columns = np.broadcast_to(values, (*weights.shape, values.shape[2])).swapaxes(1, 2)
    # Each dimension breaks ties in an order of its own, or they would seem to go together.
    shuffle = np.random.default_rng(0).random(columns.shape[1:]).argsort(axis=1)[None]
    order = np.argsort(np.take_along_axis(columns, shuffle, axis=2), axis=2, kind="stable")
    order = np.take_along_axis(shuffle, order, axis=2)
    masses = np.take_along_axis(weights[:, None], order, axis=2)
    levels = np.empty(columns.shape)
    np.put_along_axis(levels, order, np.cumsum(masses, axis=2) - masses / 2, axis=2)
    return levels.swapaxes(1, 2).clip(1e-6, 1 - 1e-6)
