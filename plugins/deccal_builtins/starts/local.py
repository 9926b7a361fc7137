from collections.abc import Sequence
from typing import get_args

import numpy as np
from attrs import evolve, field, frozen, validators

from deccal.protocols import Array, Atoms, Parts, State, Trait, bracket, hats, unit_of, weighted_quantiles
from deccal_builtins.feature_maps.minimum import knots_of
from deccal_builtins.starts.frames import Frame, fit_frame, frame_of

_KNOTS = (1, 2, 5, 12, 28, 64)
_GRID = 128
_NEIGHBOURS, _NEIGHBOUR_CELLS = 150, 10_000


@frozen
class Local:
    """The outcomes of past rows with a like forecast, carried to the new row through a frame.

    For numbers, rows are alike by hat weights on knots in the forecast's rank. For vectors, they are the
    nearest past forecasts. Options left out are chosen on held-out rows.
    """

    frame: Frame | None = None
    """How z = (y − centre) / scale is made from the forecast f: `absolute` y; `shift` y − f; `ratio` y / f;
    `root` (y − f) / √f; `spread` (y − f) / spread; `fitted`, with bias and error size fitted as functions of f."""
    knots: int | None = field(default=None, validator=validators.optional([validators.ge(1), validators.le(1000)]))
    """For numbers. 1 pools all rows."""
    neighbours: int | None = field(default=None, validator=validators.optional(validators.ge(1)))
    """For vectors: 150 unless given, and at most 10,000 / d, to bound the memory."""

    def traits(self) -> frozenset[Trait]:
        return frozenset({"number", "vector"})

    def objection(self, parts: Parts, /) -> str | None:
        if self.frame == "spread" and "spread" not in parts.traits:
            return "the frame 'spread' needs a forecast that is more than a point"
        if self.frame not in ("absolute", "ratio") and "zeros" in parts.traits:
            return "a shifted frame would smear the outcomes' mass at zero"
        if (self.knots is None) == ("number" in parts.traits):
            return "`knots` is for numbers and `neighbours` for vectors"
        return None

    def candidates(self) -> Sequence["Local"]:
        sizes = [self]
        if self.knots is None and self.neighbours is None:
            sizes = [*(evolve(self, knots=knots) for knots in _KNOTS), evolve(self, neighbours=_NEIGHBOURS)]
        return [
            evolve(each, frame=frame) for frame in ([self.frame] if self.frame else get_args(Frame)) for each in sizes
        ]

    def fit(self, forecast: Atoms, outcomes: Array, weights: Array, /) -> State:
        means, spreads = self._summaries(forecast)
        state = fit_frame(self.frame or "shift", means, spreads, outcomes, weights)
        centre, scale = frame_of(self.frame or "shift", state, means, spreads)
        past = (outcomes - centre) / scale
        if forecast.kind == "vector":
            return {**state, "means": means, "unit": unit_of(means, weights), "past": past, "weights": weights}
        return {**state, **_histograms(means[:, 0], past[:, 0], weights, self.knots or 8)}

    def apply(self, state: State, forecast: Atoms, /) -> Atoms:
        means, spreads = self._summaries(forecast)
        centre, scale = frame_of(self.frame or "shift", state, means, spreads)
        if forecast.kind == "vector":
            return Atoms("vector", *_nearest(state, means, self.neighbours or _NEIGHBOURS), centre, scale)
        likeness = hats(np.interp(means[:, 0], state["marks"], state["ranks"]), state["knots"])
        return Atoms("number", state["grid"][None, :, None], likeness @ state["masses"], centre, scale)

    def _summaries(self, forecast: Atoms) -> tuple[Array, Array]:
        means = forecast.mean()
        return means, forecast.spread() if self.frame in ("spread", "fitted") else np.zeros_like(means)


def _histograms(means: Array, past: Array, weights: Array, count: int) -> State:
    """For each knot in the forecast's rank, the distribution of `past` on one shared grid."""
    levels = np.linspace(0, 1, 257)
    marks, place = np.unique(weighted_quantiles(means, weights, levels), return_inverse=True)
    ranks = np.bincount(place, levels) / np.bincount(place)
    knots, grid = np.linspace(0, 1, count), knots_of(past, weights, _GRID)
    (row, down), (column, along) = bracket(np.interp(means, marks, ranks), knots), bracket(past, grid)
    masses = np.zeros((count + 1) * (len(grid) + 1))
    for below, share in ((0, 1 - down), (1, down)):
        for right, part in ((0, 1 - along), (1, along)):
            masses += np.bincount((row + below) * (len(grid) + 1) + column + right, weights * share * part, len(masses))
    masses = masses.reshape(count + 1, -1)[:-1, :-1]
    # A knot with no rows near it, as between two values of a coarse forecast, borrows from those beside it.
    closeness = 0.1 ** np.abs(np.subtract.outer(np.arange(count), np.arange(count))).clip(max=200)
    masses = np.where(masses.sum(axis=1, keepdims=True) > 0, masses, closeness @ masses)
    return {
        "marks": marks,
        "ranks": ranks,
        "knots": knots,
        "grid": grid,
        "masses": masses / masses.sum(axis=1)[:, None],
    }


def _nearest(state: State, means: Array, count: int) -> tuple[Array, Array]:
    from scipy.spatial import KDTree

    ranks = list(range(1, min(count, len(state["past"]), max(4, _NEIGHBOUR_CELLS // means.shape[1])) + 1))
    _, found = KDTree(state["means"] / state["unit"]).query(means / state["unit"], ranks)
    weights = state["weights"][found]
    return state["past"][found], weights / weights.sum(axis=1, keepdims=True)
