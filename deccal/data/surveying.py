"""Learning a calendar from a fit's rows."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import cast

import numpy as np
from attrs import evolve

from deccal.core.arrays import Array, Indices
from deccal.core.errors import ROWS, warn
from deccal.data.batch import Batch
from deccal.data.calendar import Calendar
from deccal.data.clocks import DAY
from deccal.data.dating import as_dated, series_of, spelling_in
from deccal.data.grids import ALIKE, Grid, grids_of
from deccal.data.holidays import yearly_holidays
from deccal.data.keyed import Keyed
from deccal.data.keys import Keys, hashed
from deccal.data.mistyped import far_in_fit
from deccal.data.rows import Rows, drawn

_MEASURED_TIMES = 30_000
_SERIES_TIMES = (32, 4000)  # the fewest and the most of each series' latest times that show its pattern,
_ALL_SERIES_TIMES = 500_000  # and so many in all, if that allows
_MOST_PATTERNS = 64
_BETWEEN = 0.12  # of a step: more than months differ by, and less than a day in a week
_OFTEN = 0.05


def with_sound_times(rows: Rows[Batch]) -> tuple[Rows[Batch], str]:
    """With numbers as the dates that they spell, and without times that seem mistyped; and that spelling."""
    like = drawn(rows, 1, np.random.default_rng(0))
    if like.time is None:
        return rows, ""
    spelling = "" if like.dated else spelling_in(rows)
    if spelling:
        rows = rows.update(partial(as_dated, spelling))
    dated = bool(like.dated or spelling)
    ends = _ends(rows)
    times = ends.keys[0]
    counts = ends.sums[:, 0].astype(np.intp)
    late = slice(-_MEASURED_TIMES, None)
    early = slice(min(len(times), _MEASURED_TIMES) - 1, None, -1)
    period = Calendar.of(times[late], None, dated, 0.0).period
    is_far = np.zeros(len(times), bool)
    is_far[late] = far_in_fit(times[late], counts[late], period, dated)
    is_far[early] |= far_in_fit(-times[early], counts[early], period, dated, is_start=True)
    if not is_far.any() or is_far.all():
        return rows, spelling
    warn(
        f"Left out {ROWS} whose time lies far from all the others. Is its month or year mistyped? Correct it or, "
        "if the pause is real, calibrate again when more rows have followed it.",
        int(ends.least[is_far, 0].min()),
        code="far-off-times",
        role="time",
        count=int(counts[is_far].sum()),
    )
    far = times[is_far]
    return rows.update(lambda block: block.take(~np.isin(cast(Array, block.time), far))), spelling


def calendar_of(rows: Rows[Batch], sample: Batch, spelling: str = "") -> Calendar | None:
    """It is read from the latest times of all rows, since a sample of many times skips some."""
    if sample.time is None:
        return None
    times = _ends(rows).keys[0][-_MEASURED_TIMES:]
    longest = float(np.diff(np.union1d(sample.time, times)).max(initial=0))
    calendar = Calendar.of(times, sample.origin, bool(sample.dated), float(times[-1]))
    calendar = evolve(calendar, longest_gap=longest, spelling=spelling)
    if sample.origin is None:  # and so no horizons to count
        return calendar
    calendar = _with_patterns(calendar, rows, times, series_of(sample) is not None)
    calendar = evolve(calendar, has_origins_between=_has_origins_between(calendar, sample))
    if calendar.dated and calendar.period < DAY * (1 + ALIKE):
        return evolve(calendar, holidays=yearly_holidays(times))
    return calendar


def _ends(rows: Rows[Batch]) -> Keyed:
    """The earliest and the latest times, each with its number of rows and its first row."""

    def join(parts: Sequence[Keyed]) -> Keyed:
        whole = Keyed.join(parts)
        places = np.arange(len(whole))
        return whole.take(np.minimum(places, places[::-1]) < _MEASURED_TIMES)

    def of(block: Batch) -> Keyed:
        return Keyed.of([cast(Array, block.time)], np.ones((len(block), 1)), block.row[:, None].astype(np.float64))

    return cast(Keyed, rows.fold(of, join))


def _with_patterns(calendar: Calendar, rows: Rows[Batch], times: Array, has_series: bool) -> Calendar:
    """A series whose own times show no pattern gets the commonest, or else that of all times together."""
    plain = (Grid(calendar.period),)

    def pattern(own: Array) -> tuple[Grid, ...]:
        grids = grids_of(own, calendar.dated)
        if grids and not grids[0].slots and abs(grids[0].step / calendar.period - 1) < 1e-3:
            return (evolve(grids[0], step=calendar.period),)
        return grids

    pooled = pattern(times)
    found: dict[str, tuple[Grid, ...]] = {}
    seen: dict[bytes, tuple[Grid, ...]] = {}
    for name, own in _times_by_series(rows) if has_series else ():
        if own.tobytes() not in seen:
            seen[own.tobytes()] = pattern(own)
        grids = seen[own.tobytes()]
        # A few times on end do not show that a series is open when all the others are closed.
        is_unproven = bool(pooled and pooled[0].slots and grids and not grids[0].slots)
        if is_unproven and grids[0].step == pooled[0].step and not pooled[0].is_closed(own).any():
            grids = pooled
        if grids:
            found[name] = grids
    patterns = [each for each, _ in Counter(found.values()).most_common(_MOST_PATTERNS)] or [pooled or plain]
    places = {each: place for place, each in enumerate(patterns)}
    pattern_of = {name: places[each] for name, each in found.items() if places.get(each)}
    return evolve(calendar, patterns=tuple(patterns), pattern_of=pattern_of)


def _times_by_series(rows: Rows[Batch]) -> list[tuple[str, Array]]:
    """Each series' latest times, rising."""

    def starts(pairs: Keyed) -> Indices:
        return np.unique(pairs.keys[0], return_index=True)[1]

    def join(parts: Sequence[Keyed]) -> Keyed:
        whole = Keyed.join(parts)
        most = np.clip(_ALL_SERIES_TIMES // max(len(starts(whole)), 1), *_SERIES_TIMES)
        return whole.take(np.searchsorted(whole.keys[0], whole.keys[0], side="right") - np.arange(len(whole)) <= most)

    def of(block: Batch) -> Keyed:
        series = cast(Keys, series_of(block))
        return Keyed.of([hashed(series), cast(Array, block.time)], np.ones((len(block), 1)), labels=series)

    pairs = join([cast(Keyed, rows.fold(of, join))])
    heads = starts(pairs)
    named = zip(cast(Keys, pairs.labels)[heads], np.split(pairs.keys[1], heads[1:]), strict=True)
    return [(name, own) for name, own in named if name is not None]


def _has_origins_between(calendar: Calendar, sample: Batch) -> bool:
    lags = cast(Array, sample.time) - cast(Array, sample.origin)
    between = 0
    for rows, grids in calendar.by_pattern(series_of(sample), len(sample)):
        steps = lags[rows] / grids[0].step
        between += int(np.sum(np.abs(steps - np.rint(steps)) > _BETWEEN)) * grids[0].is_exact
    return between > _OFTEN * len(sample)
