"""Frames: a centre and a scale for each row, in which past and new errors look alike."""

from typing import Literal

import numpy as np

from deccal.protocols import Array, State, hats, piled_dimensions, unit_of, weighted_quantiles
from deccal_builtins.starts.extrapolation import extrapolated_frame, fit_range

Frame = Literal["absolute", "shift", "ratio", "root", "spread", "fitted"]
_TREND_KNOTS = 5
_REWEIGHTINGS = 4


def floor_of(sizes: Array, outcomes: Array, weights: Array) -> Array:
    """A least value for (n, d) sizes that are to be divided by: (d,)."""
    low, middle = weighted_quantiles(sizes, weights, [0.02, 0.5])
    floor = np.maximum(low, 0.02 * np.where(middle > 0, middle, np.average(sizes, axis=0, weights=weights)))
    return np.where(floor > 0, floor, unit_of(outcomes, weights))


def fit_frame(frame: Frame, means: Array, spreads: Array, outcomes: Array, weights: Array) -> State:
    """What a frame learns from the forecasts' means and spreads and the outcomes, (n, d) each, and (n,) weights."""
    if frame == "absolute":
        return fit_range(means, outcomes)
    if frame == "fitted":
        fits = [_fit_trend(*columns, weights) for columns in zip(means.T, spreads.T, outcomes.T, strict=True)]
        return {f"{name} {axis}": values for axis, fit in enumerate(fits) for name, values in fit.items()}
    floor = floor_of(spreads if frame == "spread" else np.abs(means), outcomes, weights)
    return {
        "floor": floor,
        "signed": np.asarray(outcomes.min(axis=0) < 0, np.float64),
        "zeros": np.asarray(piled_dimensions(outcomes) & (frame == "ratio"), np.float64),
    }


def frame_of(frame: Frame, state: State, means: Array, spreads: Array) -> tuple[Array, Array]:
    """The centre and scale of forecasts with these means and spreads: all are (n, d)."""
    match frame:
        case "absolute":
            return extrapolated_frame(state, means)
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
    """The errors' bias and size, as piecewise-linear functions of the forecast's mean f. All arrays are (n,).

    The model is y = f + bias(f) + (size(f) + gain · spread) · z, with E|z| about 1. It is fitted by iteratively
    reweighted least squares, with the weights of Huber (1964), "Robust estimation of a location parameter".
    """
    from scipy.optimize import nnls

    knots = np.unique(weighted_quantiles(means, weights, np.linspace(0.005, 0.995, _TREND_KNOTS)))
    basis = hats(means, knots)
    errors = outcomes - means
    typical = float(np.average(np.abs(errors), weights=weights)) or float(np.abs(outcomes).max()) or 1.0
    errors = errors / typical
    sizes = np.ones(len(means))
    residuals = np.ones(len(means))
    varies = np.ptp(spreads) > 1e-6 * spreads.max()  # a constant spread would repeat the hats
    size_basis = np.c_[basis, spreads / typical if varies else np.zeros(len(means))]
    for _ in range(_REWEIGHTINGS):
        # Huber's weights: a far-off outcome has no more influence than one that is two sizes off.
        robust = weights / sizes**2 / np.maximum(1, residuals / sizes / 2)
        gram = basis.T @ (basis * robust[:, None])
        bias = np.linalg.solve(gram + 1e-9 * np.trace(gram) * np.eye(len(knots)), basis.T @ (robust * errors))
        residuals = np.abs(errors - basis @ bias)
        root = np.sqrt(weights) / sizes
        width = nnls(size_basis * root[:, None], np.minimum(residuals, 6 * sizes) * root, maxiter=200)[0]
        floor = max(0.1 * float(np.median(size_basis @ width)), 1e-3)
        sizes = np.maximum(size_basis @ width, floor)
    return {"knots": knots, "bias": typical * bias, "size": typical * np.r_[width[:-1], floor], "gain": width[-1:]}


def _trend(state: State, axis: int, means: Array, spreads: Array) -> tuple[Array, Array]:
    knots, bias, size, gain = (state[f"{name} {axis}"] for name in ("knots", "bias", "size", "gain"))
    scale = np.maximum(np.interp(means, knots, size[:-1]) + gain * spreads, size[-1])
    return means + np.interp(means, knots, bias), scale
