"""The distribution of past values by the rank of their forecasts, as histograms at a few knots."""

from typing import Self

import numpy as np
from attrs import frozen

from deccal.protocols import Array, Indices, State, bracket, tail_grid, weighted_quantiles, with_tails
from deccal_builtins.feature_maps.minimum import knots_of
from deccal_builtins.starts.cells import cell_means

_GRID = 128
_RANK_LEVELS = np.linspace(0, 1, 257)


@frozen(eq=False)
class Ranked:
    """Some n past rows, each placed by its forecast's rank and on a grid of values, for any number of knots.

    The rank is that of the row's cell, or the shares of a lone value would tell its forecast.
    """

    marks: Array
    """Rising forecasts."""
    ranks: Array
    """Theirs, from 0 to 1."""
    grid: Array
    row_ranks: Array
    columns: Indices
    """(n,): the cell of the grid that holds each value."""
    along: Array
    """(n,): how far across that cell it lies."""
    weights: Array

    @classmethod
    def of(cls, means: Array, past: Array, weights: Array, grid: Array | None = None) -> Self:
        """From each past forecast's mean, its outcome in its frame, and its weight: (n,) each.

        Unless a `grid` is given, it has about 128 rising points that cover the outcomes, and a few more in each tail.
        """
        means = cell_means(means)
        marks, place = np.unique(weighted_quantiles(means, weights, _RANK_LEVELS), return_inverse=True)
        ranks = np.bincount(place, _RANK_LEVELS) / np.bincount(place)
        if grid is None:
            grid = tail_grid(knots_of(past, weights, _GRID), past, weights)
        return cls(marks, ranks, grid, np.interp(means, marks, ranks), *bracket(past, grid), weights)

    def histograms(self, count: int) -> State:
        """A state for `masses_at`, with `count` knots that are evenly spaced in rank. Its `masses` are (count, grid).

        It is bilinear binning: each row's weight is shared between the two knots around its rank, and the two grid
        points around its value, so that the mean is kept. Each knot's tails allow for what its rows did not show.
        """
        knots = np.linspace(0, 1, count)
        row, down = bracket(self.row_ranks, knots)
        width = len(self.grid) + 1
        masses = np.zeros((count + 1) * width)
        squares = np.zeros(count + 1)
        for below, share in ((0, 1 - down), (1, down)):
            weights = self.weights * share
            squares += np.bincount(row + below, weights**2, count + 1)
            for right, portion in ((0, 1 - self.along), (1, self.along)):
                masses += np.bincount((row + below) * width + self.columns + right, weights * portion, len(masses))
        masses = masses.reshape(count + 1, width)[:-1, :-1]
        totals = masses.sum(axis=1, keepdims=True)
        filled = squares[:-1] > 0
        rows = totals[filled, 0] ** 2 / squares[:-1][filled]
        masses[filled] = totals[filled] * with_tails(self.grid, masses[filled] / totals[filled], rows)
        if not totals.all():
            # A knot with no rows near it, as between two values of a coarse forecast, borrows from those beside it.
            closeness = 0.1 ** np.abs(np.subtract.outer(np.arange(count), np.arange(count))).clip(max=200)
            masses = np.where(totals > 0, masses, closeness @ masses)
        return {
            "marks": self.marks,
            "ranks": self.ranks,
            "knots": knots,
            "grid": self.grid,
            "masses": masses / masses.sum(axis=1)[:, None],
        }


def masses_at(state: State, means: Array) -> Array:
    """From `Ranked.histograms`, the weights on its grid for forecasts of these (n,) means."""
    from scipy.sparse import csr_array

    knots, shares = _knots_around(state, means)
    starts = np.arange(0, shares.size + 1, 2)
    mixing = csr_array((shares.ravel(), knots.ravel(), starts), shape=(len(means), len(state["knots"])))
    return np.asarray(mixing @ state["masses"])


def crps_at(state: State, means: Array, outcomes: Array) -> Array:
    """The CRPS of `masses_at`, E|X − y| − ½ E|X − X′|, from tables for the knots: (n,) twice to (n,)."""
    grid = state["grid"]
    distances = state["masses"] @ np.abs(grid[:, None] - grid)
    between = distances @ state["masses"].T
    knots, shares = _knots_around(state, means)
    # The mean distance is linear in y between two points of the grid, and beyond its ends.
    column, along = bracket(outcomes, grid)
    left = distances[knots, column[:, None]]
    right = distances[knots, np.minimum(column + 1, len(grid) - 1)[:, None]]
    errors = np.vecdot(shares, left + along[:, None] * (right - left))
    errors += np.abs(outcomes - outcomes.clip(grid[0], grid[-1]))
    spreads = np.einsum("ni,nij,nj->n", shares, between[knots[:, :, None], knots[:, None]], shares)
    return np.asarray(errors - spreads / 2)


def _knots_around(state: State, means: Array) -> tuple[Indices, Array]:
    """The two knots of each of (n,) forecasts, and their shares in it: (n, 2) each."""
    below, across = bracket(np.interp(means, state["marks"], state["ranks"]), state["knots"])
    above = np.minimum(below + 1, len(state["knots"]) - 1)
    return np.column_stack([below, above]), np.column_stack([1 - across, across])
