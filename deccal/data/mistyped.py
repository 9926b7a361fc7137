"""Telling a mistyped time from a real pause."""

import numpy as np

from deccal.core.arrays import Array, Indices, Mask
from deccal.data.clocks import DAY

# The longest gap that is believed: in days and at least so many periods for dates, and in periods for numbers.
_BEFORE_PART_OF_A_TIME = (27, 2.5, 200)  # a wrong month in some of a time's rows
_BEFORE_LONE_TIME = (58, 4.5, 200)  # a closure of eight weeks is shorter
_BEFORE_FEW_ROWS = (300, 4.5, 200)
_BEFORE_ANY = (300, 4.5, 2000)  # a wrong year
_LIKE_A_KNOWN_GAP = 1.25  # times the longest so far, as when a season's closure comes round again
_APART_IN_A_FIT = 3.0  # times the longest gap among the other rows
_LONE_TIMES = 2
_FEW_IN_A_FIT = 0.05  # of the rows


def far_in_update(
    times: Array, counts: Indices, last: float, period: float, longest_gap: float, dated: bool
) -> float | None:
    """The first of these rising times that lies too far ahead. Those before `last` are late, and say nothing."""
    counts = counts[times >= last]
    times = times[times >= last]
    gaps = np.diff(times, prepend=last)
    limit = _limits(counts, period, dated, 0.5)
    far = gaps > np.maximum(np.minimum(limit, _limit(_BEFORE_ANY, period, dated)), _LIKE_A_KNOWN_GAP * longest_gap)
    return float(times[far][0]) if far.any() else None


def far_in_fit(times: Array, counts: Indices, period: float, dated: bool, is_start: bool = False) -> Mask:
    """Which of the latest of these rising times stand apart. With `is_start` they are the earliest, negated."""
    gaps = np.diff(times, prepend=times[0])
    longest = np.r_[0, np.maximum.accumulate(gaps)[:-1]]
    limit = _limits(counts, period, dated, _FEW_IN_A_FIT)
    if is_start:  # records often begin thinly, and an early row does no harm
        limit = np.maximum(limit, _limit(_BEFORE_FEW_ROWS, period, dated))
    return np.logical_or.accumulate((gaps > np.maximum(limit, _APART_IN_A_FIT * longest)) & (longest > 0))


def _limits(counts: Indices, period: float, dated: bool, few: float) -> Array:
    """The longest gap before each time, by how little of the table is left from there on."""
    share = np.cumsum(counts[::-1])[::-1] / max(counts.sum(), 1)
    is_lone = (np.arange(len(counts))[::-1] < _LONE_TIMES) & (share <= 0.5)
    is_part = (2 * np.maximum.accumulate(counts[::-1])[::-1] < np.r_[0, counts][:-1]) & (share <= few)
    kinds = (_BEFORE_PART_OF_A_TIME, _BEFORE_LONE_TIME, _BEFORE_FEW_ROWS)
    return np.select([is_part, is_lone, share < few], [_limit(each, period, dated) for each in kinds], np.inf)


def _limit(kind: tuple[float, float, float], period: float, dated: bool) -> float:
    days, periods, numbers = kind
    return max(days * DAY, periods * period) if dated else numbers * period
