"""Frames: a centre and a scale for each row, in which past and new errors look alike."""

from typing import Literal

import numpy as np

from deccal.protocols import Array, State, hats, piles_at_zero, unit_of, weighted_quantiles
from deccal_builtins.starts.reach import beyond, fit_reach

Frame = Literal["absolute", "shift", "ratio", "root", "spread", "fitted"]
_TREND_KNOTS = 5


def floor_of(sizes: Array, outcomes: Array, weights: Array) -> Array:
    """A least value for (n, d) sizes that are to be divided by: (d,)."""
    low, middle = weighted_quantiles(sizes, weights, [0.02, 0.5])
    floor = np.maximum(low, 0.02 * np.where(middle > 0, middle, np.average(sizes, axis=0, weights=weights)))
    return np.where(floor > 0, floor, unit_of(outcomes, weights))


def fit_frame(frame: Frame, means: Array, spreads: Array, outcomes: Array, weights: Array) -> State:
    """All arrays are (n, d) but the weights."""
    if frame == "absolute":
        return fit_reach(means, outcomes)
    if frame == "fitted":
        fits = [_fit_trend(*columns, weights) for columns in zip(means.T, spreads.T, outcomes.T, strict=True)]
        return {f"{name} {axis}": values for axis, fit in enumerate(fits) for name, values in fit.items()}
    floor = floor_of(spreads if frame == "spread" else np.abs(means), outcomes, weights)
    flags = {"signed": outcomes.min(axis=0) < 0, "zeros": frame == "ratio" and piles_at_zero(outcomes)}
    return {"floor": floor, **{name: np.asarray(flag, np.float64) for name, flag in flags.items()}}


def frame_of(frame: Frame, state: State, means: Array, spreads: Array) -> tuple[Array, Array]:
    """Centre and scale: (n, d) each."""
    match frame:
        case "absolute":
            return beyond(state, means)
        case "shift":
            return means, np.ones_like(means)
        case "ratio":
            # Centred, it also serves forecasts below the floor; but that would move a pile at zero.
            return means * (1 - state["zeros"]), _sizes(state, means)
        case "root":
            return means, np.sqrt(_sizes(state, means) / state["floor"])
        case "spread":
            return means, np.maximum(spreads, state["floor"])
        case "fitted":
            pairs = [_trend(state, axis, means[:, axis], spreads[:, axis]) for axis in range(means.shape[1])]
            centre, scale = np.transpose(pairs, (1, 2, 0))
            return centre, scale


def _sizes(state: State, means: Array) -> Array:
    """Where outcomes are never negative, a negative forecast is a small one."""
    return np.asarray(np.maximum(np.maximum(means, -means * state["signed"]), state["floor"]))


def _fit_trend(means: Array, spreads: Array, outcomes: Array, weights: Array) -> State:
    """The bias and the size of the errors as broken lines in the forecast, with Huber's (1964) weights."""
    from scipy.optimize import nnls

    knots = np.unique(weighted_quantiles(means, weights, np.linspace(0.005, 0.995, _TREND_KNOTS)))
    basis, errors = hats(means, knots), outcomes - means
    typical = float(np.average(np.abs(errors), weights=weights)) or float(np.abs(outcomes).max()) or 1.0
    errors, sizes, misses = errors / typical, np.ones(len(means)), np.ones(len(means))
    varies = np.ptp(spreads) > 1e-6 * spreads.max()  # a constant spread would repeat the hats
    wider = np.c_[basis, varies * spreads / typical]
    for _ in range(4):
        # Huber's weights: a far-off outcome pulls no harder than one that is two sizes off.
        pull = weights / sizes**2 / np.maximum(1, misses / sizes / 2)
        gram = basis.T @ (basis * pull[:, None])
        bias = np.linalg.solve(gram + 1e-9 * np.trace(gram) * np.eye(len(knots)), basis.T @ (pull * errors))
        misses = np.abs(errors - basis @ bias)
        root = np.sqrt(weights) / sizes
        width = nnls(wider * root[:, None], np.minimum(misses, 6 * sizes) * root, maxiter=200)[0]
        floor = max(0.1 * float(np.median(wider @ width)), 1e-3)
        sizes = np.maximum(wider @ width, floor)
    return {"knots": knots, "bias": typical * bias, "size": typical * np.r_[width[:-1], floor], "gain": width[-1:]}


def _trend(state: State, axis: int, means: Array, spreads: Array) -> tuple[Array, Array]:
    knots, bias, size, gain = (state[f"{name} {axis}"] for name in ("knots", "bias", "size", "gain"))
    scale = np.maximum(np.interp(means, knots, size[:-1]) + gain * spreads, size[-1])
    return means + np.interp(means, knots, bias), scale
