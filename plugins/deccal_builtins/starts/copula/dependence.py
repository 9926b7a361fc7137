"""How the dimensions move together, learnt from the normal scores of past outcomes. No row's scores are kept."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from deccal.protocols import Array, Indices, Mask, effective_rows
from deccal_builtins.starts.cells import CELL_ROWS, cells_of, resampled

MOST_CORRELATED = 500
"""Dimensions, beyond which a matrix of correlations costs too much."""
_GIBBS_SWEEPS = 8
_LEAST_NOISE = 1e-3
_EDGE = 1e-6
_FEWEST_CLUSTER_ROWS = 50  # with fewer, a cluster has only its correlations to itself


def normal_scores(values: Array) -> Array:
    """Of the ranks down the first axis."""
    from scipy.special import ndtri

    return np.asarray(ndtri((ranks_of(values) + 0.5) / len(values)))


def ranks_of(values: Array) -> Indices:
    return np.argsort(np.argsort(values, axis=0, kind="stable"), axis=0)


def with_zeros_filled(scores: Array, ceilings: Array, rng: Generator) -> Array:
    """(n, d) scores, of which those that are NaN are known only to lie below their `ceilings`.

    They are drawn given the rest of their row, by Gibbs sampling: Hoff (2007), "Extending the rank likelihood for
    semiparametric copula estimation". Independent draws would weaken the dependence.
    """
    from scipy.special import ndtr, ndtri

    def drawn(mean: Array | float, deviation: float, top: Array) -> Array:
        chances = ndtr((top - mean) / deviation) * rng.random(len(top))
        return np.asarray(np.minimum(mean + deviation * ndtri(chances.clip(_EDGE, 1 - _EDGE)), top))

    hidden = np.isnan(scores)
    scores = scores.copy()
    scores[hidden] = drawn(0.0, 1.0, ceilings[hidden])
    count, dimensions = scores.shape
    for _ in range(_GIBBS_SWEEPS if hidden.any() and dimensions <= MOST_CORRELATED else 0):
        precision = np.linalg.inv((scores.T @ scores + dimensions * np.eye(dimensions)) / (count + dimensions))
        for axis in np.flatnonzero(hidden.any(axis=0)):
            rows = hidden[:, axis]
            mean = scores[rows, axis] - scores[rows] @ precision[axis] / precision[axis, axis]
            scores[rows, axis] = drawn(mean, precision[axis, axis] ** -0.5, ceilings[rows, axis])
    return scores


def ranks_by_cluster(scores: Array, weights: Array, clusters: Sequence[Mask], count: int, rng: Generator) -> Indices:
    """For each cluster of rows, the ranks of `count` made-up points that are like its scores: (clusters, count, d).

    Args:
        scores: (n, d).
        weights: (n,).
        clusters: The rows of each, (n,).
        count: How many points.
        rng: For the points.
    """
    scores = normal_scores(scores)
    if 1.5 * scores.shape[1] > count:  # too few points to give them chosen correlations
        return np.array([ranks_of(_synthetic(scores, weights, count, rng))] * len(clusters))
    seen = correlation(scores, weights)
    pooled = shrunk(seen, evened(seen), effective_rows(weights))
    found = []
    for rows in clusters:
        wanted = pooled
        if CELL_ROWS <= rows.sum() < len(rows):
            seen = correlation(normal_scores(scores[rows]), weights[rows])
            wanted = shrunk(seen, pooled, effective_rows(weights[rows]))
        alike = rows if rows.sum() >= _FEWEST_CLUSTER_ROWS else slice(None)
        own = normal_scores(scores[alike])
        points = _synthetic(own, weights[alike], count, rng)
        found.append(ranks_of(_matched(points, own, wanted, rng)))
    return np.array(found)


def _synthetic(scores: Array, weights: Array, count: int, rng: Generator) -> Array:
    """Made-up points, (count, d), that are distributed like the (n, d) scores.

    The rows are put in cells of at least ten like ones, and each point is drawn from the normal distribution with one
    cell's mean and covariance: Domingo-Ferrer and González-Nicolás (2010), "Hybrid microdata using microaggregation".
    So the points keep what a correlation misses, such as dimensions that fall together and rise apart.
    """
    cells = cells_of(scores)
    draws = np.bincount(resampled(np.array([weights[rows].sum() for rows in cells]), count), minlength=len(cells))
    return np.concatenate([_drawn(scores[rows], size, rng) for rows, size in zip(cells, draws, strict=True) if size])


def _matched(points: Array, scores: Array, wanted: Array, rng: Generator) -> Array:
    """The points with the `wanted` correlations, and as far from their middle as the scores are from theirs.

    So few points would have correlations of their own, by chance, and every forecast would share that error.
    """
    count, dimensions = points.shape
    root = power(wanted, 0.5)
    radii = np.linalg.norm(_whitened(scores) if len(scores) > 4 * dimensions else scores @ power(wanted, -0.5), axis=1)
    # Few rows span few directions, and the noise fills in the rest.
    points = points + np.sqrt(_LEAST_NOISE + dimensions / len(scores) / 10) * rng.normal(size=points.shape) @ root
    for _ in range(2):
        white = _whitened(normal_scores(points))
        lengths = np.linalg.norm(white, axis=1)
        white *= ((np.quantile(radii, (ranks_of(lengths) + 0.5) / count) + _EDGE) / (lengths + _EDGE))[:, None]
        points = _whitened(white) @ root
    return points


def _whitened(points: Array) -> Array:
    return points @ power(correlation(points, np.ones(len(points))), -0.5)


def correlation(scores: Array, weights: Array) -> Array:
    """Of (n, d) scores: (d, d)."""
    centred = scores - np.average(scores, axis=0, weights=weights)
    products = (centred.T * weights) @ centred / weights.sum() + _EDGE * np.eye(scores.shape[1])
    sizes = np.sqrt(np.diag(products))
    return np.asarray(products / np.outer(sizes, sizes))


def shrunk(seen: Array, prior: Array, rows: float) -> Array:
    """Correlations that were `seen` in so many rows, moved towards a `prior` as far as their distance is noise.

    Schäfer and Strimmer (2005), "A shrinkage approach to large-scale covariance matrix estimation".
    """
    noise = ((1 - seen**2) ** 2).sum() / rows
    return np.asarray(seen + min(1, noise / (((seen - prior) ** 2).sum() + 1e-300)) * (prior - seen))


def power(matrix: Array, exponent: float) -> Array:
    """Of a matrix of correlations, which may be singular."""
    sizes, axes = np.linalg.eigh(matrix)
    return np.asarray(axes * sizes.clip(_EDGE) ** exponent @ axes.T)


def evened(matrix: Array) -> Array:
    """With the mean correlation for every pair, which keeps the variance of the total."""
    is_pair = ~np.eye(len(matrix), dtype=bool)
    return np.where(is_pair, matrix[is_pair].mean(), 1.0)


def _drawn(cell: Array, count: int, rng: Generator) -> Array:
    """By the symmetric root of the covariance, so that the draws tell no more of the rows than the covariance does."""
    mean = cell.mean(axis=0)
    _, sizes, axes = np.linalg.svd((cell - mean) / np.sqrt(len(cell)), full_matrices=False)
    return np.asarray(mean + (rng.normal(size=(count, len(mean))) @ axes.T * sizes) @ axes)
