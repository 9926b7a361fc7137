"""When the clocks change. Times carry no zone once they are read, so the common rules are tried instead."""

import numpy as np
from attrs import frozen

from deccal.core.arrays import Array, Mask

HOUR = 3600  # seconds
DAY = 24 * HOUR
WEEK = 7 * DAY


@frozen
class _Rule:
    """A change comes on the first Sunday from a month and day."""

    forward: tuple[int, int]
    back: tuple[int, int]
    skipped_hours: tuple[int, ...]
    """By the wall clock, in each zone that follows the rule. The same hour comes twice in autumn, but in America."""
    repeated_hours: tuple[int, ...]
    utc_hour: int
    """About when on that Sunday."""


RULES = {
    "europe": _Rule((3, 25), (10, 25), (1, 2, 3), (1, 2, 3), 1),
    "north-america": _Rule((3, 8), (11, 1), (2,), (1,), 7),
    "australia": _Rule((10, 1), (4, 1), (2,), (2,), -8),
    "new-zealand": _Rule((9, 24), (4, 1), (2,), (2,), -10),
}


def as_dates(time: Array, unit: str) -> np.ndarray:
    return np.floor(time).astype(np.int64).astype("M8[s]").astype(f"M8[{unit}]")


def on_the_wall(time: Array, clock: str) -> Array:
    """From UTC to a clock that goes forward in summer by that rule. The clock "" never changes."""
    if not clock:
        return time
    rule = RULES[clock]
    standard = time - rule.utc_hour * HOUR
    is_between = (standard >= _sunday(time, rule.forward)) != (standard >= _sunday(time, rule.back))
    return np.asarray(time + HOUR * (is_between == (rule.forward < rule.back)))


def is_skipped(time: Array) -> Mask:
    """Whether each wall-clock time is in an hour that spring leaves out somewhere."""
    hours = [np.isin((time - _sunday(time, rule.forward)) // HOUR, rule.skipped_hours) for rule in RULES.values()]
    return np.asarray(np.any(hours, axis=0))


def is_repeated(time: Array) -> Mask:
    """Likewise for the hour that comes twice in autumn."""
    hours = [np.isin((time - _sunday(time, rule.back)) // HOUR, rule.repeated_hours) for rule in RULES.values()]
    return np.asarray(np.any(hours, axis=0))


def _sunday(time: Array, earliest: tuple[int, int]) -> Array:
    """The start of the first Sunday from that month and day, in each time's year."""
    month, day = earliest
    days = (as_dates(time, "Y").astype("M8[M]") + (month - 1)).astype("M8[D]") + (day - 1)
    return np.asarray(np.busday_offset(days, 0, "forward", weekmask="Sun").astype(np.int64) * float(DAY))
