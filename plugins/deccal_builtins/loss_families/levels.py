"""The probabilities at which decision makers act when no costs are given: where the forecast's probabilities lie."""

import math
from collections.abc import Sequence

import numpy as np

from deccal.protocols import Array

USUAL_LEVELS = (0.1, 0.25, 0.5, 0.75, 0.9)
_ONLY_LEVEL = 0.25  # where there are too many events for five levels each
_MOST_MEMBERS = 30
_MOST_RARE = 10  # of many events, how many get a level at their own rate
_STEP = 3.0  # the ratio between the levels next to a rare event's rate
_LEAST_RATE = 1e-6


def is_rare(rate: float) -> bool:
    """Whether an event, or its absence, is so rare that the usual levels may all lie on one side of its forecasts."""
    return min(rate, 1 - rate) < USUAL_LEVELS[0]


def levels_for(count: int, rates: Array | None) -> list[Sequence[float]]:
    """The levels for each of `count` events, whose mean probabilities may be known: (count,).

    A level at the mean always has forecasts on both sides of it, unless they are all the same.

    Example:
        >>> levels_for(2, np.array([0.4, 0.01]))
        [(0.1, 0.25, 0.5, 0.75, 0.9), [0.0033, 0.01, 0.03, 0.12, 0.5]]
    """
    if count * len(USUAL_LEVELS) > _MOST_MEMBERS:
        return [(_ONLY_LEVEL,)] * count if rates is None else _for_many(rates)
    if rates is None:
        return [USUAL_LEVELS] * count
    return [_around(rate) if is_rare(rate) else USUAL_LEVELS for rate in rates.tolist()]


def _around(rate: float) -> list[float]:
    """Three levels around the rate, and two more up to a half, which a sharp forecast reaches."""
    rarer = _rarer_side(rate)
    levels = (rarer / _STEP, rarer, rarer * _STEP, math.sqrt(rarer * _STEP / 2), 0.5)
    return sorted(_on_side_of(rate, level) for level in levels)


def _for_many(rates: Array) -> list[Sequence[float]]:
    """The rarest events get a level at their rate, and as many of the most uncertain as there is room for get one."""
    levels: list[list[float]] = [[] for _ in rates]
    rarest_first = np.argsort(np.minimum(rates, 1 - rates), kind="stable")
    rare = [event for event in rarest_first[:_MOST_RARE] if is_rare(rates[event])]
    for event in rare:
        levels[event].append(_on_side_of(rates[event], _rarer_side(rates[event])))
    for event in rarest_first[::-1][: _MOST_MEMBERS - len(rare)]:
        levels[event].append(_ONLY_LEVEL)
    return [sorted(each) for each in levels]


def _rarer_side(rate: float) -> float:
    return max(min(rate, 1 - rate), _LEAST_RATE)


def _on_side_of(rate: float, level: float) -> float:
    """A level of the event's rarer side, rounded, as a level of the event itself."""
    rounded = float(f"{level:.2g}")
    return rounded if rate < 0.5 else 1 - rounded
