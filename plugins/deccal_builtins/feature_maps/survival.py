"""Survival curves, many rows at once. A curve is a row of coordinates over their `roots`."""

from typing import TYPE_CHECKING

import numpy as np

from deccal.protocols import Array, Indices, bracket, cached_spans

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_ROUNDING = 1e-14  # a mass this small would pass for negative weight
_REACH = 8  # cells on either side of a rise, beyond which few pools go. A power of 2


def curves_of(values: Array, weights: Array, knots: Array, roots: Array) -> Array:
    """The coordinates, (n, m), of atoms with (1 or n, k) `values` and (n, k) `weights`, on m + 1 `knots`.

    Each weight is shared between its two knots, which keeps the mean. A curve is the mass above each knot.
    """
    points = np.empty((len(weights), len(roots)))
    sharing = _sharing(values[0], knots) if len(values) == 1 else None
    for rows in cached_spans(*weights.shape):
        masses = _masses_by_row(values[rows], weights[rows], knots) if sharing is None else sharing @ weights[rows].T
        # Knots run down the first axis, so that each sum serves all rows at once.
        for knot in range(len(roots) - 1, 0, -1):
            masses[knot] += masses[knot + 1]
        np.multiply(masses[1:].T, roots, out=points[rows])
    return points


def _sharing(values: Array, knots: Array) -> "csr_array":
    """Each knot's share of each of (k,) atoms: (m + 1, k)."""
    from scipy.sparse import csr_array

    cells, across = bracket(values, knots)
    atoms = np.arange(len(values))
    places = (np.r_[cells, cells + 1], np.r_[atoms, atoms])
    return csr_array((np.r_[1 - across, across], places), shape=(len(knots), len(values)))


def _masses_by_row(values: Array, weights: Array, knots: Array) -> Array:
    """Each knot's mass, of atoms that differ from row to row: (n, k) twice to (m + 1, n)."""
    count = len(values)
    # Rows are alike, and interpolation seeks each value from the cell of the one before.
    places = np.interp(values.T.ravel(), knots, np.arange(len(knots), dtype=np.float64)).reshape(-1, count)
    cells = places.astype(np.intp)
    upper = places - cells
    upper *= weights.T
    cells *= count
    cells += np.arange(count)
    masses = np.bincount(cells.ravel(), (weights.T - upper).ravel(), len(knots) * count)
    masses[count:] += np.bincount(cells.ravel(), upper.ravel(), len(masses))[:-count]
    return np.asarray(masses.reshape(-1, count), np.float64)


def masses_of(points: Array, roots: Array) -> Array:
    """What each curve loses at each knot: (n, m) to (n, m + 1)."""
    masses = np.empty((len(points), len(roots) + 1))
    for rows in cached_spans(*masses.shape):
        own = masses[rows]
        # Each curve follows a 1, and they lie end to end, where NumPy subtracts quickest.
        curves = np.empty(own.shape)
        curves[:, 0] = 1
        np.divide(points[rows], roots, out=curves[:, 1:])
        np.subtract(curves.ravel()[:-1], curves.ravel()[1:], out=own.ravel()[:-1])
        own[:, -1] = curves[:, -1]
        np.copyto(own, 0.0, where=(own < _ROUNDING) & (own > -_ROUNDING))
    return masses


def nearest_falling(points: Array, roots: Array) -> Array:
    """The nearest to `points`, (n, m), whose curves fall and stay in [0, 1].

    Few cells rise, so only those near a rise are pooled at first. Where the result falls all along, it is the nearest,
    since it was that under fewer constraints. Any other row is pooled whole.
    """
    nearest = np.empty(points.shape)
    width = len(roots)
    weights = roots**2
    for rows in cached_spans(*points.shape):
        curves = np.divide(points[rows], roots, out=nearest[rows])
        near = _near_rises(curves)
        if len(near):
            _pool(curves, near, weights)
            again = _still_rising(curves)
            if len(again):
                curves[again] = points[rows][again] / roots
                _pool(curves, (again[:, None] * width + np.arange(width)).ravel(), weights)
        curves.clip(0, 1, out=curves)
        curves *= roots
    return nearest


def _near_rises(curves: Array) -> Indices:
    """The cells within reach of a rise, as places in the flattened curves."""
    flat = curves.ravel()
    near = np.zeros(len(flat) + 2 * _REACH, bool)
    rises = near[_REACH:-_REACH]
    np.greater(flat[1:], flat[:-1], out=rises[1:])
    rises[:: curves.shape[1]] = False
    step = 1
    while step <= _REACH:  # each doubles the cells that a rise marks
        near = near[:-step] | near[step:]
        step *= 2
    return np.flatnonzero(near[1:])


def _pool(curves: Array, cells: Indices, weights: Array) -> None:
    """Pool adjacent violators (Ayer et al., 1955) among each row's `cells`, in place.

    One run serves all rows, once each is moved clear of the one before. That rounds the values, so the run only finds
    the pools, and their means are taken afresh.
    """
    from scipy.optimize import isotonic_regression

    flat = curves.ravel()
    rows = cells // len(weights)
    values = flat.take(cells)
    own = weights.take(cells - rows * len(weights))
    pools = isotonic_regression((1 + values.max() - values.min()) * rows - values, weights=own)
    means = np.add.reduceat(values * own, pools.blocks[:-1]) / pools.weights
    flat[cells] = means.repeat(pools.blocks[1:] - pools.blocks[:-1])


def _still_rising(curves: Array) -> Indices:
    """The rows that rise by more than rounding."""
    flat = curves.ravel()
    width = curves.shape[1]
    rises = flat[1:] > flat[:-1]
    rises[width - 1 :: width] = False
    cells = rises.nonzero()[0]
    return np.bincount(cells[flat[cells + 1] - flat[cells] > _ROUNDING / 2] // width).nonzero()[0]
