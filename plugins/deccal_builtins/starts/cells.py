"""Keeping past errors apart from their rows: by cells of like forecasts, and in an order of their own.

To replace each value by the mean of a few like it is microaggregation: Domingo-Ferrer and Mateo-Sanz (2002),
"Practical data-oriented microaggregation for statistical disclosure control".
"""

import hashlib

import numpy as np

from deccal.protocols import Array, Indices, Mask

CELL_ROWS = 10
"""The fewest rows in a cell of vectors, unless there are fewer in all."""
RUN_ROWS = 5
"""The same for numbers, whose errors are binned as well. More would blur a fit to 50 rows."""
_BLOCK_ROWS = 2048  # grouping takes time in the square of the rows


def cell_means(values: Array) -> Array:
    """Each of (n,) values as the mean of its cell, a run of neighbours in rank. Equal values share a cell."""
    rising = np.sort(values)
    edges = np.unique(rising[::RUN_ROWS])
    sizes = np.diff(np.searchsorted(rising, edges), append=len(values))
    # A cell that ties have cut short joins the one below it, and the lowest the one above.
    cells = np.searchsorted(edges[sizes >= RUN_ROWS][1:], values, side="right")
    return np.asarray((np.bincount(cells, values) / np.bincount(cells))[cells])


def cells_of(points: Array) -> list[Indices]:
    """The rows of each cell of (n, d) points, in their order. Many are first halved along their principal axis."""
    if len(points) <= _BLOCK_ROWS:
        return _nearest_groups(points)
    centred = points - points.mean(axis=0)
    halves = np.array_split(np.argsort(centred @ _principal_axis(centred), kind="stable"), 2)
    return [np.sort(half[rows]) for half in halves for rows in cells_of(points[half])]


def shuffled(values: Array) -> Indices:
    """An order for (n, d) values that looks random, and follows from the values alone, whatever order they came in."""
    return np.asarray(np.lexsort(values.T)[np.random.default_rng(0).permutation(len(values))])


def blurred(values: Array, shares: Array, may_shift: Mask) -> Array:
    """Each of (n, d) values with a share, (n,), of another's deviation. Means and covariances stay as they are.

    The others are drawn by a hash of the values, so a reader cannot undo it. Zeros stay where nothing may shift.
    """
    seed = hashlib.sha256(np.ascontiguousarray(values, np.float32).tobytes()).digest()
    others = np.random.default_rng(list(seed)).permutation(len(values))
    deviations = values - values.mean(axis=0)
    moves = (np.sqrt(1 - shares**2) - 1)[:, None] * deviations + shares[:, None] * deviations[others]
    return np.where(may_shift | (values != 0), values + moves, 0)


def resampled(weights: Array, count: int) -> Indices:
    """`count` rows that stand for all with equal weights, by systematic sampling."""
    return np.asarray(np.searchsorted(np.cumsum(weights), (np.arange(count) + 0.5) * weights.sum() / count))


def _nearest_groups(points: Array) -> list[Indices]:
    """From the outside inwards, each free point takes its nearest free ones. The last cell has the rest."""
    centred = points - points.mean(axis=0)
    lengths = np.einsum("nd,nd->n", centred, centred)
    taken = np.zeros(len(points))  # infinite for a point that has its cell
    cells = []
    for _ in range(len(points) // CELL_ROWS - 1):
        distances = lengths + taken - 2 * (centred @ centred[(lengths - taken).argmax()])
        cells.append(np.sort(np.argpartition(distances, CELL_ROWS)[:CELL_ROWS]))
        taken[cells[-1]] = np.inf
    return [*cells, np.flatnonzero(taken == 0)]


def _principal_axis(centred: Array) -> Array:
    """Roughly, by a few steps of power iteration from the farthest point: (d,)."""
    axis = centred[np.einsum("nd,nd->n", centred, centred).argmax()]
    for _ in range(3):
        axis = (centred @ axis) @ centred
        axis /= np.abs(axis).max() or 1
    return np.asarray(axis)
