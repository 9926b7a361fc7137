"""What the margins may depend on: a dimension's own forecast, and the look of the whole row's."""

from typing import Self

import numpy as np
from attrs import frozen

from deccal.protocols import Array, Atoms, Indices, State, at_most, hats, softmax, weighted_quantiles
from deccal_builtins.starts.cells import CELL_ROWS, cell_means
from deccal_builtins.starts.frames import floor_of

_KNOT_LEVELS = [0, 0.1, 0.3, 0.5, 0.7, 0.9, 1]
_SPREAD_SHARE = 0.1  # of a dimension's forecasts, which must have a spread for it to be used
_AXES = 4
_CLUSTERS = 8
_CLUSTER_ROWS = 5 * CELL_ROWS  # for each cluster, on average
_LLOYD_STEPS = 10
_SEARCHED_ROWS = 2000
_FAR = 4.0  # standard deviations, beyond which a row's summary counts no more
_REACH = 0.3  # how far beyond the outer knots a line is followed, as a share of their span
_LEAST_SIZE = 0.3  # of a small forecast. It is added to every size, before the logarithm
_ROUNDING = 1e-9


@frozen(eq=False)
class Features:
    """Of n forecasts. Dimensions come first."""

    means: Array
    """(d, n)."""
    spreads: Array
    """(d, n), positive. They are 1 in a dimension whose forecasts have none."""
    log_sizes: Array
    """(d, n): of the means, kept clear of zero."""
    hats: Array
    """(d, n, knots): the weights of each mean on its dimension's knots."""
    table: Array
    """(d, n, p)."""
    groups: Indices
    """(p,): the intercept, the dimension's own lines, its hats, the row's summaries, and the row's pattern."""
    clusters: Indices
    """(n,): the cluster of past forecasts that each row's is nearest to."""

    @classmethod
    def of(cls, state: State, means: Array, spreads: Array) -> Self:
        """From the (n, d) means and spreads of forecasts."""
        spreads = np.where(state["has spread"], np.maximum(spreads, state["least spread"]), 1.0)
        unscaled = _own(state, means, spreads)
        own = _scaled(unscaled, state["own"])
        weights = np.array([_hats(*each) for each in zip(means.T, state["knots"].T, strict=True)])
        summaries = _scaled(_summaries(own), state["summaries"]).clip(-_FAR, _FAR)
        pattern = _pattern(own, summaries)
        along = (pattern @ state["axes"]).clip(-_FAR, _FAR)
        shares = softmax(-_squared_distances(pattern, state["clusters"]) / state["bandwidth"])
        parts = [np.ones((1, 1, 1)), own.swapaxes(0, 1), 2 * weights, summaries, np.c_[along, 2 * shares]]
        table = np.concatenate([np.broadcast_to(each, (*means.T.shape, each.shape[-1])) for each in parts], axis=2)
        groups = np.repeat(np.arange(len(parts)), [each.shape[-1] for each in parts])
        return cls(means.T, spreads.T, unscaled[..., 1].T, weights, table, groups, shares.argmax(axis=1))


def summarised(forecast: Atoms) -> tuple[Array, Array]:
    """Means and spreads, (n, d) each. A spread that is mere rounding is zero."""
    means = forecast.mean()
    spreads = forecast.spread()
    return means, np.where(spreads > _ROUNDING * np.abs(means), spreads, 0)


def fit(means: Array, spreads: Array, outcomes: Array, weights: Array) -> State:
    """What `Features.of` needs. Knots and ranges are means of several rows, so they spell out no row's forecast."""
    has_spread = (spreads > 0).mean(axis=0) > _SPREAD_SHARE
    least_spread = floor_of(spreads, outcomes, weights)
    spreads = np.where(has_spread, np.maximum(spreads, least_spread), 1.0)
    state = {
        "has spread": has_spread.astype(np.float64),
        "least spread": least_spread,
        "least size": _LEAST_SIZE * floor_of(np.abs(means), outcomes, weights),
        "is amount": (outcomes.min(axis=0) >= 0).astype(np.float64),
        "knots": weighted_quantiles(np.apply_along_axis(cell_means, 0, means), weights, _KNOT_LEVELS),
        "spread range": np.quantile(np.apply_along_axis(cell_means, 0, spreads), [0, 1], axis=0),
    }
    own = _own(state, means, spreads)
    state["own"] = _scaling(own)
    own = _scaled(own, state["own"])
    state["summaries"] = _scaling(_summaries(own))
    summaries = _scaled(_summaries(own), state["summaries"]).clip(-_FAR, _FAR)
    pattern = _pattern(own, summaries)[at_most(_SEARCHED_ROWS, len(own))]
    axes = _principal_axes(pattern)
    return state | {"axes": axes, **_clusters(pattern, pattern @ axes[:, 0])}


def _own(state: State, means: Array, spreads: Array) -> Array:
    """The mean, the logarithm of its size, and that of the spread, near the fit's range: (n, d, 3)."""
    low, high = state["knots"][[0, -1]]
    means = means.clip(low - _REACH * (high - low), high + _REACH * (high - low))
    sizes = np.where(state["is amount"], means.clip(0), np.abs(means)) + state["least size"]
    return np.stack([means, np.log(sizes), np.log(spreads.clip(*state["spread range"]))], axis=2)


def _summaries(own: Array) -> Array:
    """Each of the three, as its mean and deviation over the dimensions: (n, 6)."""
    return np.hstack([own.mean(axis=1), own.std(axis=1)])


def _pattern(own: Array, summaries: Array) -> Array:
    """A point for each row, in which the dimensions together count as much as a few summaries."""
    return np.hstack([own[..., ::2].reshape(len(own), -1) / np.sqrt(own.shape[1] / 2), summaries / 2])


def _scaling(values: Array) -> Array:
    """The mean down the first axis, and the factor that standardises; 0 for what does not vary."""
    mean = values.mean(axis=0)
    deviation = values.std(axis=0)
    varies = deviation > _ROUNDING * np.abs(values).max(axis=0)
    return np.array([mean, varies / np.where(varies, deviation, 1)])


def _scaled(values: Array, scaling: Array) -> Array:
    return np.asarray((values - scaling[0]) * scaling[1])


def _hats(means: Array, knots: Array) -> Array:
    """A knot that repeats the one before it gets no weight."""
    distinct, places = np.unique(knots, return_index=True)
    weights = np.zeros((len(means), len(knots)))
    weights[:, places] = hats(means, distinct)
    return weights


def _principal_axes(points: Array) -> Array:
    """Scaled so that the points have a variance of 1 along each: (m, axes)."""
    _, sizes, axes = np.linalg.svd(points / np.sqrt(len(points)), full_matrices=False)
    count = np.clip(len(points) // _CLUSTER_ROWS, 1, _AXES)
    return np.asarray(axes[:count].T / np.maximum(sizes[:count], 0.1))


def _clusters(points: Array, along: Array) -> State:
    """By k-means, from equal runs `along` the first axis. A cluster of few rows is dropped."""
    count = np.clip(len(points) // _CLUSTER_ROWS, 1, _CLUSTERS)
    nearest = np.argsort(np.argsort(along, kind="stable")) * count // len(points)
    for _ in range(_LLOYD_STEPS):
        large = np.flatnonzero(np.bincount(nearest) >= min(CELL_ROWS, len(points)))
        centres = np.array([points[nearest == each].mean(axis=0) for each in large])
        distances = _squared_distances(points, centres)
        nearest = distances.argmin(axis=1)
    return {"clusters": centres, "bandwidth": np.array(distances.min(axis=1).mean() / 2 + _ROUNDING)}


def _squared_distances(points: Array, centres: Array) -> Array:
    return np.stack([((points - centre) ** 2).sum(axis=1) for centre in centres], axis=1)
