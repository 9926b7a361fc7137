"""Reading rows' times as a model's calendar has them."""

from functools import partial
from typing import cast

import numpy as np
from attrs import evolve

from deccal.core.arrays import Array, State, first
from deccal.core.errors import ROW_FIRST, InputError
from deccal.data.batch import Batch
from deccal.data.calendar import Calendar
from deccal.data.clocks import WEEK
from deccal.data.keys import Keys
from deccal.data.numbered import SPELLINGS, UNREAD, has_shape, seconds_of, spellings_of
from deccal.data.rows import Rows

_SPELT_SHARE = 0.98  # above which the other numbers are mistyped dates
_SHAPES = (*SPELLINGS, *UNREAD)  # the first that fits is taken
_MOST_WEEKS = 4  # in a period that is no month


def spelling_in(rows: Rows[Batch]) -> str:
    """How dates are written, if nearly all times are numbers that spell them; or else "".

    All rows decide together, since any few of a count of steps may look like dates.
    """

    def counts(block: Batch) -> State:
        time = cast(Array, block.time)
        known = time[~np.isnan(time)]
        spelt = [has_shape(known, each).sum() for each in _SHAPES]
        fine = np.sum(np.abs(known - np.round(known, 2)) > 1e-9)
        return {"counts": np.array([len(known), fine, *spelt], np.float64)}

    total, fine, *spelt = rows.total(counts).get("counts", np.zeros(2 + len(_SHAPES)))
    found = next((each for each, own in zip(_SHAPES, spelt, strict=True) if own > _SPELT_SHARE * total), "")
    if found.endswith(".yyyy") and not fine:  # 1.2 is not January 2000
        return ""
    if found in UNREAD:
        counted, example = UNREAD[found]
        raise InputError(
            f"The times look like {counted} written as {found}, which as numbers jump at the turn of the year. "
            f"Write them as {example} or, if they only count steps, count from 1.",
            code="not-a-time",
            role="time",
        )
    return found


def as_dated(spelling: str, batch: Batch) -> Batch:
    """With its numbers as the dates that they spell."""
    if not spelling or batch.time is None or batch.dated:
        return batch

    def dates(numbers: Array, role: str) -> Array:
        seconds = seconds_of(numbers, spelling)
        wrong = np.isnan(seconds) & ~np.isnan(numbers)
        if wrong.any():
            raise InputError(
                f"{ROW_FIRST} has the {role} {numbers[wrong][0]:.15g}, which is no date like {SPELLINGS[spelling]}, "
                "as the others are. Correct it or, if they mean something else, such as fiscal periods or weeks that "
                "are not ISO's, write them all as dates, such as 2024-01-31, and calibrate with those.",
                int(batch.row[first(wrong)]),
                code="not-a-time",
                role=role,
            )
        return seconds

    origin = None if batch.origin is None else dates(batch.origin, "origin")
    return evolve(batch, time=dates(batch.time, "time"), origin=origin, dated=True)


def as_learnt(calendar: Calendar | None, batch: Batch) -> Batch:
    """New rows, with their times read as the fit's were."""
    return batch if calendar is None else as_dated(spelling_for(calendar, batch), batch)


def spelling_for(calendar: Calendar, batch: Batch) -> str:
    """A model of dates takes any numbers that spell them, since a file does not keep text apart from numbers."""
    if not calendar.dated or batch.time is None or batch.dated:
        return ""
    if calendar.spelling:
        return calendar.spelling
    is_weekly = calendar.period <= _MOST_WEEKS * WEEK  # which tells whether 202405 is a week or a month
    return min(spellings_of(batch.time) - {"yyyymm" if is_weekly else "yyyyww"}, default="")


def all_as_learnt(
    calendar: Calendar | None, rows: Rows[Batch], like: Batch, style: str
) -> tuple[Rows[Batch], Batch, str]:
    """An update's rows, one like them and their style of time, as the model has them, or else as a fit would."""
    if like.dated:
        return rows, like, style
    spelling = spelling_in(rows) if calendar is None else spelling_for(calendar, like)
    if not spelling:
        return rows, like, style
    return rows.update(partial(as_dated, spelling)), as_dated(spelling, like), spelling


def series_of(batch: Batch) -> Keys | None:
    """Whose times the rows are. Without series, each value of `by` is one."""
    return batch.by if batch.series is None else batch.series


def horizons_of(calendar: Calendar, batch: Batch) -> Array:
    return calendar.horizons(cast(Array, batch.time), batch.origin, series_of(batch))
