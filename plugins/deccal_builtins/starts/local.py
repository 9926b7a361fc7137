from collections.abc import Sequence
from typing import get_args

import numpy as np
from attrs import evolve, field, frozen, validators

from deccal.protocols import (
    Array,
    Atoms,
    Indices,
    Mask,
    Parts,
    State,
    Trait,
    at_most,
    hats,
    piled_dimensions,
    unit_of,
)
from deccal_builtins.starts.cells import blurred, cells_of, resampled, shuffled
from deccal_builtins.starts.frames import Frame, fit_frame, frame_of
from deccal_builtins.starts.histograms import Ranked, masses_at
from deccal_builtins.starts.states import nested, part

_KNOTS = (1, 2, 5, 12, 28, 64)
_KEEPING_ZERO = ("absolute", "ratio")
_VECTOR_FRAMES = ("ratio", "fitted")  # the others add little beside `copula`, and `absolute` keeps outcomes
_NEIGHBOURS = 150
_NEIGHBOUR_CELLS = 10_000
_LEAST_HIDDEN = 0.3  # of the errors' standard deviation
_TRIED_ROWS = 1000


@frozen
class Local:
    """The outcomes of past rows with a like forecast, carried to the new row through a frame.

    For numbers, rows are alike by hat weights on knots in the forecast's rank. For vectors, they are those
    of the nearest cells of past forecasts. Options left out are chosen on held-out rows.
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
        if self.frame not in _KEEPING_ZERO and "zeros" in parts.traits:
            return "a shifted frame would smear the outcomes' mass at zero"
        if (self.knots is None) == ("number" in parts.traits):
            return "`knots` is for numbers and `neighbours` for vectors"
        return None

    def candidates(self) -> Sequence["Local"]:
        sizes = [self]
        if self.knots is None and self.neighbours is None:
            sizes = [*(evolve(self, knots=knots) for knots in _KNOTS), evolve(self, neighbours=_NEIGHBOURS)]
        frames = [self.frame] if self.frame else get_args(Frame)
        tried = [evolve(each, frame=frame) for frame in frames for each in sizes]
        return [each for each in tried if self.frame or each.knots or each.frame in _VECTOR_FRAMES]

    def fit(self, forecast: Atoms, outcomes: Array, weights: Array, /) -> State:
        means, spreads = self._summaries(forecast)
        state = fit_frame(self.frame or "shift", means, spreads, outcomes, weights)
        piled = piled_dimensions(outcomes)
        if forecast.kind == "vector" and piled.any() and self.frame not in _KEEPING_ZERO:
            ratio = fit_frame("ratio", means, spreads, outcomes, weights)
            state = {**state, "piled": piled.astype(np.float64), **nested("piled", ratio)}
        centre, scale = self._frame(state, means, spreads)
        past = (outcomes - centre) / scale
        if forecast.kind == "vector":
            count = self.neighbours or _NEIGHBOURS
            return {**state, **_by_cells(means, outcomes, past, weights, count, may_shift=~piled)}
        return {**state, **Ranked.of(means[:, 0], past[:, 0], weights).histograms(self.knots or 8)}

    def apply(self, state: State, forecast: Atoms, /) -> Atoms:
        means, spreads = self._summaries(forecast)
        centre, scale = self._frame(state, means, spreads)
        if forecast.kind == "vector":
            return Atoms("vector", *_nearest(state, means, self.neighbours or _NEIGHBOURS), centre, scale)
        # Weights that all rows share are broadcast, and are then read once for all.
        masses = state["masses"] if len(state["knots"]) == 1 else masses_at(state, means[:, 0])
        weights = np.broadcast_to(masses, (len(means), masses.shape[1]))
        return Atoms("number", state["grid"][None, :, None], weights, centre, scale)

    def blend_fits(self, state: State, other: object, other_state: State, share: float, /) -> State | None:
        """For numbers in one frame, two fits are piecewise linear in the forecast's rank, and so is their mean."""
        if not (type(self) is type(other) is Local and self.frame == other.frame and "masses" in state):
            return None
        if not all(np.array_equal(state[name], other_state[name]) for name in state.keys() - {"knots", "masses"}):
            return None
        knots = np.union1d(state["knots"], other_state["knots"])
        own, theirs = (hats(knots, each["knots"]) @ each["masses"] for each in (state, other_state))
        return {**state, "knots": knots, "masses": (1 - share) * own + share * theirs}

    def _frame(self, state: State, means: Array, spreads: Array) -> tuple[Array, Array]:
        """A vector's dimensions that pile up at zero have the frame `ratio`, where this one would move the pile."""
        centre, scale = frame_of(self.frame or "shift", state, means, spreads)
        if "piled" not in state:
            return centre, scale
        _, sizes = frame_of("ratio", part("piled", state), means, spreads)
        return np.where(state["piled"], 0, centre), np.where(state["piled"], sizes, scale)

    def _summaries(self, forecast: Atoms) -> tuple[Array, Array]:
        means = forecast.mean()
        return means, forecast.spread() if self.frame in ("spread", "fitted") else np.zeros_like(means)


def _by_cells(means: Array, outcomes: Array, past: Array, weights: Array, count: int, *, may_shift: Mask) -> State:
    """A state for `_nearest`, in which each of the (n, d) `past` has its cell's mean forecast and weight."""
    order = shuffled(past)
    error_variances = (outcomes - means).var(axis=0)
    means = means[order]
    past = past[order]
    weights = weights[order]
    unit = unit_of(means, weights)
    cells = cells_of(means / unit)
    centres = np.empty_like(means)
    for rows in cells:
        centres[rows] = means[rows].mean(axis=0)
    # An outcome is hidden by how far its forecast may lie from its cell's. Where that is too little, it is blurred.
    hidden = np.zeros(len(past))
    for rows in cells:
        hidden[rows] = np.mean(means[rows].var(axis=0) / np.where(error_variances > 0, error_variances, np.inf))
    past = blurred(past, np.sqrt((_LEAST_HIDDEN**2 - hidden).clip(0)), may_shift)
    state = {"means": centres, "unit": unit, "past": past, "weights": weights}
    noise = _noise(state, means, count, may_shift) if may_shift.any() else {}
    kept = np.concatenate([rows[resampled(weights[rows], len(rows))] for rows in cells])
    shares = np.concatenate([np.full(len(rows), weights[rows].mean()) for rows in cells])
    return {"means": centres[kept], "unit": unit, "past": past[kept], "weights": shares, **noise}


def _neighbours(state: State, means: Array, count: int) -> Indices:
    from scipy.spatial import KDTree

    most = max(4, _NEIGHBOUR_CELLS // means.shape[1])
    ranks = list(range(1, min(count, len(state["past"]), most) + 1))
    return np.asarray(KDTree(state["means"] / state["unit"]).query(means / state["unit"], ranks)[1])


def _nearest(state: State, means: Array, count: int) -> tuple[Array, Array]:
    """The neighbours' outcomes in their frames, (n, k, d), less the noise in their mean; and weights, (n, k)."""
    found = _neighbours(state, means, count)
    values = state["past"][found]
    weights = state["weights"][found]
    weights = weights / weights.sum(axis=1, keepdims=True)
    if "noise" in state:
        values -= (state["noise"] * (np.einsum("nk,nkd->nd", weights, values) - state["middle"]))[:, None]
    return values, weights


def _noise(state: State, means: Array, count: int, may_shift: Mask) -> State:
    """In each dimension, the share of the neighbours' mean that tells nothing of a row that is not among them.

    It is 1 less the slope of the regression of each row's outcome on its neighbours' leave-one-out mean.
    `means` are the rows' own forecasts, (n, d). It is taken as 0 in the dimensions that may not be shifted.
    """
    past = state["past"]
    weights = state["weights"]
    rows = np.arange(len(past))[at_most(_TRIED_ROWS, len(past))]
    found = _neighbours(state, means[rows], count)
    mean = np.average(past, axis=0, weights=weights)
    others = weights[found] * (found != rows[:, None]) + 1e-300
    predicted = np.einsum("nk,nkd->nd", others / others.sum(axis=1, keepdims=True), past[found]) - mean
    shares = weights[rows] / weights[rows].sum()
    observed = past[rows] - mean
    variance = shares @ predicted**2 + 1e-300
    slope = shares @ (predicted * observed) / variance
    # Neighbours share their noise, so a slope is believed only beyond its standard error.
    error = np.sqrt(2 * shares**2 @ (predicted * (observed - slope * predicted)) ** 2) / variance
    signal = _shrunk(slope, error).clip(0, 1)
    return {"noise": (1 - signal) * may_shift, "middle": mean}


def _shrunk(found: Array, error: Array) -> Array:
    """An estimate b with the standard error s, shrunk to b · (1 − s² / b²)₊."""
    return np.asarray(found * (1 - error**2 / (found**2 + 1e-300)).clip(0))
