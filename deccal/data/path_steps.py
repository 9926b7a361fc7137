"""Counting along paths: the next period is the next row, unless the calendar has a time between them."""

from typing import cast

import numpy as np

from deccal.core import inputs
from deccal.core.arrays import Array, Indices
from deccal.data.batch import Batch
from deccal.data.calendar import Calendar
from deccal.data.clocks import DAY, HOUR, is_repeated, is_skipped
from deccal.data.dating import series_of
from deccal.data.grids import ALIKE, Grid
from deccal.data.holidays import day_of_year

_LONGEST_HOLIDAY = 7  # days from one row to the next


def steps_along_paths(calendar: Calendar, batch: Batch) -> Array:
    """Each row's horizon, as the other rows of its path show it: (n,). NaN for a row with no time."""
    time = cast(Array, batch.time)
    origin = np.full(len(batch), np.nan) if batch.origin is None else batch.origin
    origin = np.nan_to_num(origin, nan=calendar.last)
    series = series_of(batch)
    codes = np.zeros(len(batch), np.intp) if series is None else inputs.categories(series, "series")[0]
    found = np.full(len(batch), np.nan)
    for rows, grids in calendar.by_pattern(series, len(batch)):
        known = rows[~np.isnan(time[rows])]
        own = known[np.lexsort((time[known], origin[known], codes[known]))]
        if len(own):
            found[own] = _counted(calendar, grids, time[own], origin[own], codes[own])
    return found


def _counted(calendar: Calendar, grids: tuple[Grid, ...], time: Array, origin: Array, series: Indices) -> Array:
    """For rows in order of series, origin and time. Each series takes the grid that fits it best."""
    is_head = np.r_[True, (series[1:] != series[:-1]) | (origin[1:] != origin[:-1])]
    path = np.cumsum(is_head) - 1
    since = np.where(is_head, origin, np.roll(time, 1))
    tried = []
    misfits = []
    for grid in grids:
        steps = grid.steps(time, since)
        steps[is_head] = grid.steps(time[is_head], since[is_head], calendar.has_origins_between)
        if calendar.dated:
            steps = _over_clock_changes(grid, steps, time, since)
            steps = _over_holidays(calendar, grid, steps, time, since, origin)
        steps[is_head] = np.maximum(steps[is_head], 1)
        tried.append(steps)
        misfits.append(np.bincount(series + 1, grid.is_closed(time) * len(time) + (steps != 1)))
    steps = np.array(tried)[np.argmin(misfits, axis=0)[series + 1], np.arange(len(time))]
    total = np.cumsum(steps)
    return np.asarray(total - (total - steps)[is_head][path])


def _over_clock_changes(grid: Grid, steps: Array, time: Array, since: Array) -> Array:
    """A wall clock skips an hour in spring, and shows one twice in autumn."""
    if grid.step > HOUR * (1 + ALIKE):
        return steps
    steps = steps.copy()
    twice = np.flatnonzero(time == since)
    steps[twice] = is_repeated(time[twice])
    holes = np.flatnonzero((steps > 1) & (time - since > HOUR) & (time - since < DAY))
    hours = (since[holes, None] // HOUR + np.arange(1, 24)) * HOUR
    is_lost = is_skipped(hours) & (hours + HOUR <= time[holes, None])
    begins = hours[np.arange(len(holes)), is_lost.argmax(axis=1)]
    steps[holes] -= is_lost.any(axis=1) * _steps_within(grid, begins, HOUR)
    return steps


def _steps_within(grid: Grid, begins: Array, length: float) -> Array:
    before = begins - grid.step / 100
    return np.asarray(grid.steps(before + length, before) - grid.is_closed(before + length))


def _over_holidays(calendar: Calendar, grid: Grid, steps: Array, time: Array, since: Array, origin: Array) -> Array:
    """Without the steps on days that are closed.

    Those are the yearly holidays, and among working days, any that paths from several origins pass over while no row
    has it as its time or its origin.
    """
    holes = np.flatnonzero((steps > 1) & (time - since <= _LONGEST_HOLIDAY * DAY))
    if grid.step > DAY * (1 + ALIKE) or not len(holes):
        return steps
    # A daily time may lie on either side of midnight in UTC, so its day is centred on it.
    start = (time[0] % DAY - DAY / 2) if grid.step > DAY / 2 else 0.0
    after = (since - start) // DAY
    before = (time - start) // DAY
    days = after[holes, None] + np.arange(1, _LONGEST_HOLIDAY + 1)
    place, column = np.nonzero(days < before[holes, None])
    row = holes[place]
    day = days[place, column]
    is_closed = np.isin(day_of_year((day + 0.5) * DAY + start), calendar.holidays)
    if grid.slots:
        is_inner = since[row] != origin[row]  # or else the path may only begin later than its origin
        passed, origins = np.unique(np.unique(np.c_[day, origin[row]], axis=0)[:, 0], return_counts=True)
        is_closed |= np.isin(day, np.setdiff1d(np.intersect1d(passed[origins > 1], day[is_inner]), [after, before]))
    lost = _steps_within(grid, day * DAY + start, DAY)
    return np.asarray(steps - np.bincount(row, lost * is_closed, len(steps)))
