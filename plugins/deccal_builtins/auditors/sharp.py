"""The default search: a softmax rule on standardised features, climbed in single precision."""

from typing import cast

import numpy as np
from numpy.random import Generator

from deccal.protocols import Array, Sample, at_most, softmax

_LIMIT = 30.0  # on the norm of an action's weights, in units of the features' spread
_RATE = 0.75
_MOMENTUM = 0.8
_ERROR_AXES = 32
_AXIS_ROWS = 2500
_EXACT_COLUMNS = 512  # with more, principal axes come from a random sketch
_FLOOR = -30.0  # keeps single precision clear of denormal numbers, which are slow


def sharp_policy(sample: Sample, actions: int, restarts: int, steps: int, components: int, rng: Generator) -> Array:
    """Logits on [p, extra, 1] whose softmax k has a large gap on the ball, Σₐ ‖E[(φ(y) − p(x)) k(a)]‖.

    Args:
        sample: The rows to search.
        actions: How many the decision maker has.
        restarts: How many starting points are climbed.
        steps: How many steps each takes.
        components: How many principal components of p(x) the rule sees.
        rng: Draws the starting points.

    Returns:
        (actions, m + e + 1).
    """
    shares = sample.weights / sample.weights.sum()
    features = np.c_[sample.predicted, sample.extra]
    mean = shares @ features
    m = sample.predicted.shape[1]
    centred = _single(features - mean)
    spread = float(np.sqrt(shares @ np.einsum("nm,nm->n", centred[:, :m], centred[:, :m])))
    # Forecasts that differ by rounding alone must not be magnified.
    axes = _axes(centred[:, :m], components) * (1 / spread if spread > 1e-6 * np.linalg.norm(mean[:m]) else 0)
    view = np.c_[centred[:, :m] @ axes, centred[:, m:], np.ones(len(sample), np.float32)]
    errors = _single((sample.observed - sample.predicted) * (shares * len(sample))[:, None])
    residual = errors @ _axes(errors, _ERROR_AXES)

    weights = _climb(view, residual, actions, restarts, steps, rng).astype(np.float64)
    slopes = np.c_[weights[:, : axes.shape[1]] @ axes.T, weights[:, axes.shape[1] : -1]]
    return np.column_stack([slopes, weights[:, -1] - slopes @ mean])


def _single(array: Array) -> Array:
    """Half the bytes, and twice the speed. Nothing here depends on the precision that the type names."""
    return cast(Array, array.astype(np.float32))


def _axes(rows: Array, count: int) -> Array:
    """The leading principal axes, (m, at most count), from a bounded number of rows.

    The sketch is the range finder of Halko, Martinsson and Tropp (2011), "Finding structure with randomness".
    """
    some = rows[at_most(_AXIS_ROWS, len(rows))]
    if some.shape[1] > _EXACT_COLUMNS:  # a sketch of the row space keeps this linear in m
        sketch = np.random.default_rng(0).standard_normal((len(some), 2 * count), np.float32)
        basis = np.linalg.qr(some.T @ (some @ np.linalg.qr(some.T @ sketch)[0]))[0]
        return np.asarray(basis @ _axes(some @ basis, count)) if basis.shape[1] <= _EXACT_COLUMNS else basis[:, :count]
    return np.asarray(np.linalg.eigh(some.T @ some)[1][:, -count:])


def _climb(view: Array, residual: Array, actions: int, restarts: int, steps: int, rng: Generator) -> Array:
    """Normalised momentum ascent, with every restart in one array. Returns the best: (actions, features)."""
    view_t = np.ascontiguousarray(view.T)
    residual_t = np.ascontiguousarray(residual.T)
    weights = 2 * view[rng.integers(len(view), size=restarts * actions)]
    weights[:, -1] = 0
    velocity = np.zeros_like(weights)
    for step in range(steps + 1):
        choices = softmax((weights @ view_t).reshape(restarts, actions, -1), axis=1, floor=_FLOOR)
        errors = choices.reshape(len(weights), -1) @ residual
        lengths = np.linalg.norm(errors, axis=1, keepdims=True)
        if step == steps:
            break
        gains = ((errors / (lengths + 1e-20)) @ residual_t).reshape(choices.shape)
        gains -= np.einsum("ran,ran->rn", choices, gains)[:, None]
        gains *= choices
        slope = (gains.reshape(len(weights), -1) @ view).reshape(restarts, -1)
        slope /= np.sqrt(np.mean(slope**2, axis=1, keepdims=True)) + 1e-15
        velocity = _MOMENTUM * velocity + (1 - _MOMENTUM) * slope.reshape(weights.shape)
        weights += _RATE * velocity
        weights *= _LIMIT / np.maximum(np.linalg.norm(weights[:, :-1], axis=1, keepdims=True), _LIMIT)
    return np.asarray(weights.reshape(restarts, actions, -1)[lengths.reshape(restarts, -1).sum(axis=1).argmax()])
