"""How far one mean loss lies from another, as a difference and as a share, when both are noisy."""

import math

import numpy as np

from deccal.core.arrays import Array, State
from deccal.evaluation.evidence.uncertainty import Estimate, Noise, estimates, noises
from deccal.report.findings import Change

_ANGLES = np.linspace(0, 2 * np.pi, 1440, endpoint=False)
_CIRCLE = np.array([np.cos(_ANGLES), np.sin(_ANGLES)])
_CAP = 4.0  # how many times the other side's loss a period must cost, to be cut down


def compared(sums: State, name: str, can_be_negative: bool) -> tuple[Change, Change | None]:
    """The first mean minus the second; and that as a share of the second's size, unless it is zero.

    Both intervals are at 95%, and they agree on whether the sign is clear.

    Args:
        sums: From `Buckets.sums`, of the two losses and nothing else.
        name: What they were summed under.
        can_be_negative: Whether any row's loss was below zero.
    """
    ours, theirs = (each.value for each in estimates(sums, name))
    difference = combination(sums, name, np.array([1.0, -1.0]))
    if can_be_negative or not ours or not theirs:
        change = Change(difference.value, difference.interval)
        if not theirs:
            return change, None
        low, high = _widest([_fieller(way) for way in noises(sums, name)]).tolist()
        return change, Change(difference.value / abs(theirs), (low if can_be_negative else max(low, -1.0), high))

    # One disastrous period of the rival's would widen the interval until it hid a saving. Cutting it down can only
    # shrink the saving, so an upper end that holds after the cut holds before it too. Likewise for the other side.
    plain = _on_log_scale(sums, name)
    low = np.maximum(plain, _on_log_scale(_capped(sums, 0, theirs), name))[:, 0].tolist()
    high = np.minimum(plain, _on_log_scale(_capped(sums, 1, ours), name))[:, 1].tolist()
    return Change(ours - theirs, (low[0], high[0])), Change(ours / theirs - 1, (low[1], high[1]))


def combination(sums: State, name: str, coefficients: Array) -> Estimate:
    """The mean of a linear combination of the f figures in `sums`, given (f,) coefficients."""
    (found,) = estimates({key: np.array([each[0], coefficients @ each[1:]]) for key, each in sums.items()}, name)
    return found


def _on_log_scale(sums: State, name: str) -> Array:
    """The intervals of the difference and of the share, for positive means: (2, 2).

    They are the ranges over one confidence ellipse of the means' logarithms, by the delta method.
    """
    found = []
    for way in noises(sums, name):
        if not way.freedom:
            return np.array([[-np.inf, np.inf], [-1, np.inf]])
        axes, lengths, _ = np.linalg.svd(way.root / way.means[:, None], full_matrices=False)
        ellipse = _critical(way) * (axes * lengths) @ _CIRCLE[: len(lengths)]
        ours, theirs = way.means[:, None] * np.exp(ellipse)
        found.append([[each.min(), each.max()] for each in (ours - theirs, ours / theirs - 1)])
    return _widest(found)


def _capped(sums: State, side: int, other_mean: float) -> State:
    """With one side's loss in each bucket at most a few times the other's, or its usual one if that is more."""
    capped = {}
    for key, (weights, *losses) in sums.items():
        losses[side] = np.minimum(losses[side], _CAP * np.maximum(losses[1 - side], other_mean * weights))
        capped[key] = np.array([weights, *losses])
    return capped


def _fieller(way: Noise) -> list[float]:
    """Fieller's interval: the shares r for which a t test finds the mean of ours − theirs − r |theirs| to be zero."""
    mixing = np.array([[1, -1], [0, np.sign(way.means[1])]])
    means = mixing @ way.means
    margins = mixing @ way.root * (_critical(way) if way.freedom else 0)
    (constant, linear), (_, square) = (np.outer(means, means) - margins @ margins.T).tolist()
    if not way.freedom or square <= 0:  # the rival's mean may be zero
        return [-math.inf, math.inf]
    reach = math.sqrt(max(linear**2 - square * constant, 0))
    return [(linear - reach) / square, (linear + reach) / square]


def _critical(way: Noise) -> float:
    return Estimate(0, 1, way.freedom).margin(0.975)


def _widest(intervals: object) -> Array:
    """From (ways, ..., 2) ends to those that cover every way's: (..., 2)."""
    ends = np.asarray(intervals)
    return np.stack([ends[..., 0].min(axis=0), ends[..., 1].max(axis=0)], axis=-1)
