"""The distribution of outcomes about a boosted centre and scale, learnt from out-of-fold errors."""

from collections.abc import Sequence

import numpy as np

from deccal.protocols import Array, Atoms, Indices, State
from deccal_builtins.starts.cells import resampled, shuffled
from deccal_builtins.starts.histograms import Ranked, crps_at, masses_at
from deccal_builtins.starts.states import nested, part
from deccal_builtins.starts.synthetic import synthetic

Frame = tuple[Array, Array, Array]
"""Each row's centre and scale, and a figure by whose rank rows are alike: (n, d) each."""

_KNOTS = (1, 2, 5, 12, 28)
_CLEAR = 2.0  # standard errors
_VECTORS = 400
_VECTOR_CELLS = 20_000


def fit(frames: Sequence[Frame], outcomes: Array, weights: Array, folds: Indices) -> State:
    """For numbers, the frame and the number of knots that held-out CRPS chooses. For vectors, pooled errors."""
    if outcomes.shape[1] > 1:
        errors = (outcomes - frames[0][0]) / frames[0][1]
        kept = min(_VECTORS, max(8, _VECTOR_CELLS // errors.shape[1]), len(errors))
        rows = resampled(weights, kept)
        rows = rows[shuffled(errors[rows])]
        some = errors[rows]
        for fold in np.unique(folds[rows]):
            some[folds[rows] == fold] = synthetic(some[folds[rows] == fold])
        if frames[0][0].any():  # a sample's mean is noise that every row would share
            some += np.average(errors, axis=0, weights=weights) - some.mean(axis=0)
        return {"frame": np.array(0), "errors": some, "folds": np.asarray(folds[rows])}
    _, place, knots = _best(frames, outcomes, weights, folds)
    state = {"frame": np.array(place), **_ranked(frames[place], outcomes, weights).histograms(knots)}
    for fold in range(folds.max() + 1):
        others = _ranked(frames[place], outcomes, weights * (folds != fold), state["grid"])
        state |= nested(str(fold), others.histograms(knots))
    return state


def best_of(rivals: Sequence[Sequence[Frame]], outcomes: Array, weights: Array, folds: Indices) -> int:
    """The rival among whose frames is that with the least held-out CRPS. Several must be of numbers."""
    return int(np.argmin([_best(each, outcomes, weights, folds)[0] for each in rivals])) if len(rivals) > 1 else 0


def apply(state: State, frames: Sequence[Frame], folds: Indices) -> Atoms:
    """Each row's distribution, from errors outside its own fold. A new row, of fold -1, gets them all."""
    centre, scale, alike = frames[int(state["frame"])]
    if "errors" in state:
        unseen = (folds[:, None] != state["folds"]) + 1e-12
        return Atoms("vector", state["errors"][None], unseen / unseen.sum(axis=1, keepdims=True), centre, scale)
    masses = masses_at(state, alike[:, 0])
    for fold in np.unique(folds[folds >= 0]):
        own = part(str(fold), state)
        if own:
            masses[folds == fold] = masses_at(own, alike[folds == fold, 0])
    return Atoms("number", state["grid"][None, :, None], masses, centre, scale)


def _best(frames: Sequence[Frame], outcomes: Array, weights: Array, folds: Indices) -> tuple[float, int, int]:
    """The least held-out CRPS, and the frame and knots to use.

    Amounts, whose frames have no centre, get the fewest knots that are not clearly worse. Each knot's tail rests on its
    own rows, and a few large amounts decide which scores best.
    """
    tried = [(place, knots) for place in range(len(frames)) for knots in _KNOTS]
    scores = np.concatenate([_crps(frame, outcomes, weights, folds) for frame in frames])
    totals = scores.sum(axis=1)
    behind = scores - scores[totals.argmin()]
    errors = 0.0 if frames[0][0].any() else _CLEAR
    near = np.flatnonzero(behind.sum(axis=1) <= errors * behind.std(axis=1) * np.sqrt(len(weights)))
    return float(totals.min()), *tried[min(near, key=lambda each: (tried[each][1], totals[each]))]


def _ranked(frame: Frame, outcomes: Array, weights: Array, grid: Array | None = None) -> Ranked:
    centre, scale, alike = frame
    # A row's loss grows with its scale. Weighted so, promised and realised losses agree in total.
    return Ranked.of(alike[:, 0], ((outcomes - centre) / scale)[:, 0], weights * scale[:, 0], grid)


def _crps(frame: Frame, outcomes: Array, weights: Array, folds: Indices) -> Array:
    """Each row's, weighted, with odd folds held out from even ones and the other way about: (len(_KNOTS), n)."""
    centre, scale, alike = frame
    errors = ((outcomes - centre) / scale)[:, 0]
    scores = np.empty((len(_KNOTS), len(weights)))
    for side in (folds % 2 == 0, folds % 2 == 1):
        ranked = _ranked(frame, outcomes, weights * ~side)
        scores[:, side] = [crps_at(ranked.histograms(knots), alike[side, 0], errors[side]) for knots in _KNOTS]
    return np.asarray(scores * weights * scale[:, 0])
