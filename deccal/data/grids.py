"""The pattern of one series' times, which reaches into the future and holds none of them."""

from typing import Literal

import numpy as np
from attrs import frozen

from deccal.core.arrays import Array, Mask
from deccal.data.clocks import DAY, HOUR, RULES, WEEK, as_dates, on_the_wall

MONTH = 365.2425 / 12 * DAY
ALIKE = 0.15
"""Gaps within this share of the usual one are one period: months, or days around a change of clocks."""
_CLOCK_SLACK = 1.5 * HOUR  # by which a daily time moves when the clocks change, and some more
_FEWEST_GAPS = 4
_MOST_SLOTS = 2016  # a week of five minutes
_USUAL_SHARE = 0.75  # of gaps that are one step
_OPEN_SHARE = 0.3  # of its turns that a slot must have a time
_MOST_MISFITS = 0.125  # of the times
_FEWEST_SKIPS = 2
_FEWEST_DAYS = 1.5  # to show opening hours,
_FEWEST_WEEKS = 2  # to show opening days,
_SURE_WEEKS = 4  # and to show them if other times are missing too
_WEEKEND = (2, 3)  # days after Thursday


@frozen
class Grid:
    """Times that are `step` apart or, with `slots`, only those of them at which the series is open."""

    step: float
    is_exact: bool = False
    """Whether times keep to it so well that an origin between two of them can be placed."""
    slots: tuple[float, ...] = ()
    """Rising seconds into the week, which begins on Thursday as 1970 did."""
    clock: str = ""
    """The rule of summer time under which the slots stay the same all year."""

    def steps(self, time: Array, since: Array, is_between: bool = False) -> Array:
        """How many of the series' times follow `since`, up to `time`. If `is_between`, `since` need not be one."""
        if self.slots:
            is_extra = self.is_closed(time) & (time - since > self.step / 2)
            return np.asarray(self._position(time) - self._position(since) + is_extra)
        if not (is_between and self.is_exact):
            return np.asarray(np.rint((time - since) / self.step))
        if _is_months(self.step):
            return np.asarray(np.ceil(_months_between(time, since) / round(self.step / MONTH)))
        return np.asarray(np.ceil((time - since - self._slack) / self.step))

    def is_closed(self, time: Array) -> Mask:
        if not self.slots:
            return np.zeros(len(time), bool)
        return np.asarray(self._position(time) == self._position(time - 2 * self._slack))

    @property
    def _slack(self) -> float:
        return _CLOCK_SLACK if self.step >= DAY else self.step / 1000

    def _position(self, time: Array) -> Array:
        weeks, rest = np.divmod(on_the_wall(time, self.clock) + self._slack, WEEK)
        return np.asarray(weeks * len(self.slots) + np.searchsorted(self.slots, rest, side="right"))


def usual_gap(gaps: Array, dated: bool) -> float:
    usual = gaps[np.abs(gaps / np.quantile(gaps, 0.5, method="lower") - 1) < ALIKE]
    period = float(usual.mean())
    months = round(period / MONTH)
    is_monthly = dated and months and abs(period / months / MONTH - 1) < ALIKE and (usual % WEEK).any()
    return months * MONTH if is_monthly else period


def grids_of(times: Array, dated: bool) -> tuple[Grid, ...]:
    """Those that fit some rising times equally well, the plainest first. Empty if they show no pattern."""
    gaps = np.diff(times)
    if len(gaps) < _FEWEST_GAPS:
        return ()
    if dated and _is_fiscal(gaps):
        return (Grid(MONTH),)
    step = usual_gap(gaps, dated)
    if dated and abs(step / DAY - round(step / DAY)) < _CLOCK_SLACK / DAY and step > DAY / 2:
        step = step if _is_months(step) else float(round(step / DAY) * DAY)
    is_one = np.rint(gaps / step) == 1
    weekly = _weekly_grids(times, step) if dated and step < WEEK and not is_one.all() else ()
    if weekly or is_one.mean() < _USUAL_SHARE:
        return weekly
    return (Grid(step, _is_exact(times, step, dated)),)


def _is_months(step: float) -> bool:
    return step > MONTH / 2 and abs(step / MONTH - round(step / MONTH)) < 1e-9


def _is_fiscal(gaps: Array) -> bool:
    """Whether months have four or five whole weeks, as in 4-4-5, and now and then six."""
    weeks = np.rint(gaps / WEEK)
    is_whole = (np.abs(gaps - weeks * WEEK) < _CLOCK_SLACK).all()
    return bool(is_whole and np.isin(weeks, (4, 5, 6)).mean() > _USUAL_SHARE and 0.15 < np.mean(weeks == 5) < 0.6)


def _is_exact(times: Array, step: float, dated: bool) -> bool:
    if _is_months(step):
        return len(np.unique(_day_of_month(times + DAY / 2))) == 1
    steps = (times - times[0]) / step
    return bool((np.abs(steps - np.rint(steps)) < (_CLOCK_SLACK / step if dated and step >= DAY else 1e-3)).all())


def _weekly_grids(times: Array, step: float) -> tuple[Grid, ...]:
    """Working days or opening hours. Until the clocks have changed, any rule of summer time may be theirs."""
    if step > DAY * (1 - ALIKE):
        days = np.rint((times - times[-1]) / DAY) * DAY + times[-1]
        if (np.abs(days - times) > _CLOCK_SLACK).any():
            return ()
        slots = _open_slots(np.unique(days), DAY)[0]
        return (Grid(float(DAY), slots=slots),) if slots else ()
    step = float(round(step))
    if step * _MOST_SLOTS < WEEK:
        return ()
    found = {clock: _open_slots(np.unique(on_the_wall(times, clock)), step) for clock in ("", *RULES)}
    fewest = min(misfits for _, misfits in found.values())
    return tuple(Grid(step, False, own, clock) for clock, (own, misfits) in found.items() if own and misfits == fewest)


def _open_slots(times: Array, step: float) -> tuple[tuple[float, ...], float]:
    """The times of the week that mostly occur, if others do not; and how many times are missing or extra by them."""
    weeks = (times[-1] - times[0] + step) / WEEK
    slots, misfits = _usual_in(times, WEEK)
    gaps = np.diff(times)
    skips = np.sum((gaps > 1.5 * step) & (gaps < WEEK))
    if skips < _FEWEST_SKIPS or weeks < (_SURE_WEEKS if misfits else _FEWEST_WEEKS):
        # Too short to show the days of the week, but it may show the hours of a day, and a weekend.
        hours, misfits = _usual_in(times, DAY)
        had = times // DAY
        lacked = np.setdiff1d(np.arange(had[0], had[-1]) % 7, had % 7)
        days = np.setdiff1d(np.arange(7), np.intersect1d(lacked, _WEEKEND))
        slots = (DAY * days[:, None] + hours).ravel()
        if weeks * 7 < _FEWEST_DAYS or (skips < _FEWEST_SKIPS and len(days) == 7):
            return (), np.inf
    if not 0 < len(slots) < WEEK / step or misfits > _MOST_MISFITS * len(times):
        return (), np.inf
    return tuple(slots.tolist()), misfits


def _usual_in(times: Array, cycle: float) -> tuple[Array, float]:
    """The seconds into a cycle that often occur, and the misfits. A pause of over a cycle counts against none."""
    slots, counts = np.unique(times % cycle, return_counts=True)
    pauses = np.flatnonzero(np.diff(times) > cycle)

    def passed(ends: Array, side: Literal["left", "right"]) -> Array:
        """How often each slot has come before each of `ends`, in all, up to a constant."""
        cycles, rest = np.divmod(ends, cycle)
        return np.asarray(cycles.sum() - np.searchsorted(np.sort(rest), slots, side))

    passes = passed(times[np.r_[pauses, -1]], "left") - passed(times[np.r_[0, pauses + 1]], "right")
    is_open = counts > _OPEN_SHARE * passes
    return slots[is_open], float(np.where(is_open, passes - counts, counts).sum())


def _months_between(time: Array, since: Array) -> Array:
    """How many times after `since`, up to `time`, have its day of the month."""
    to_midnight = np.rint(time / DAY) * DAY - time  # which undoes a zone's offset
    time = time + to_midnight
    since = since + np.maximum(to_midnight, 0) + _CLOCK_SLACK * (to_midnight != 0)
    months = (as_dates(time, "M") - as_dates(since, "M")).astype(np.float64)
    return np.asarray(months + (_day_of_month(since) < _day_of_month(time)))


def _day_of_month(time: Array) -> Array:
    """Counted from 0. A month's last day is 30."""
    month = as_dates(time, "M")
    day = (as_dates(time, "D") - month.astype("M8[D]")).astype(np.float64)
    return np.where(as_dates(time + DAY, "M") > month, 30, day)
