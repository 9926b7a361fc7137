"""Putting rows through a model's tracker: a fit's own, so that it starts warm, and those of each update."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import cast

import numpy as np
from attrs import evolve

from deccal.assembly.assemble import Configured
from deccal.base.arrays import Array, Indices
from deccal.data.calendar import Calendar
from deccal.data.cases import Cases
from deccal.data.rows import Rows, count, drawn
from deccal.forecasts.inner import outlooks, selected
from deccal.models.contents import Contents
from deccal.models.repair import RowFits
from deccal.tracking.kept import Kept
from deccal.tracking.learning import Forecasts, Issued, learnt
from deccal.tracking.ledger import Ledger, window_of
from deccal.tracking.live import Live
from deccal.tracking.track import Track
from deccal.values.atoms import Atoms

_BLOCK_ROWS = 1024
_WARM_ROWS, _WARM_PERIODS = 20_000, 6  # the latest so many rows warm a tracker, or periods if those are more
_MOST_WARM_ROWS = 200_000


def warmed(contents: Contents, rows: Rows[Cases], sample: Cases) -> Live:
    """What a model that has just been fitted to `rows` keeps for its first update."""
    calendar, total, rng = cast(Calendar, contents.calendar), count(rows), np.random.default_rng(0)
    times = cast(Array, sample.time)
    since = calendar.last - calendar.period * window_of(total / len(np.unique(times)))
    recent = rows.update(lambda block: Ledger.of(block.take(cast(Array, block.time) >= since)))
    ledger = Ledger.join([drawn(recent, count(recent), rng)]).from_time(since)
    first = float(np.quantile(times, max(0, 1 - _WARM_ROWS / total), method="lower"))
    first = min(first, calendar.last - (_WARM_PERIODS - 0.5) * calendar.period)
    latest = rows.update(lambda block: block.take(cast(Array, block.time) >= first))
    cases = in_order(_as_weighed(drawn(latest, _MOST_WARM_ROWS, rng)), None)
    track = replayed(contents, None, cases, since, lambda _: None)
    return Live(track, ledger, Kept.of(_as_weighed(sample), total) if total == len(sample) else None)


def _as_weighed(cases: Cases) -> Cases:
    """With the user's own weights, which those of later updates can be set beside."""
    return evolve(cases, weights=cases.weights * cases.weight_unit, weight_unit=1.0)


def in_order(cases: Cases, last: float | None) -> Cases:
    """By time, and each with an origin: by default `last`, or just before its own time if that is earlier."""
    cases = cases.take(np.argsort(cast(Array, cases.time), kind="stable"))
    return evolve(cases, origin=origins_of(cases, last))


def origins_of(cases: Cases, last: float | None) -> Array:
    just_before = np.nextafter(cast(Array, cases.time), -np.inf)
    return np.minimum(just_before, np.inf if last is None else last) if cases.origin is None else cases.origin


def replayed(
    contents: Contents, track: Track | None, cases: Cases, since: float, issued: Callable[[Issued], object]
) -> Track:
    """The track after `cases`, which are `in_order` and have the model's own order of classes."""
    tracker, period = cast(Configured, contents.pooled.assembly.tracker), cast(Calendar, contents.calendar).period
    forecasts = _forecasts(contents, cases)
    if track is None:
        rows, fitted, _ = next(iter(forecasts(slice(0, min(len(cases), _BLOCK_ROWS)))))
        track = Track.begin(tracker, fitted, cases.outcomes[rows], float(cast(Array, cases.time)[0] - period))
    return learnt(track, tracker, cases, forecasts, period, since, issued)


def _forecasts(contents: Contents, cases: Cases) -> Forecasts:
    """Made a block at a time, since a step may have only a few rows, and a fit is slow to begin on each."""
    repair = RowFits.of(
        evolve(contents, live=None), cases.forecast, cases.known, None if contents.by is None else cases.by
    )

    @lru_cache(maxsize=2)
    def block(number: int) -> list[tuple[Indices, Atoms, Atoms]]:
        made, whole = [], np.arange(number * _BLOCK_ROWS, min(len(cases), (number + 1) * _BLOCK_ROWS))
        for alike in repair.take(whole).alike():
            for positions, outlook in outlooks(selected(cases.forecast, whole[alike])):
                own = repair.take(rows := whole[alike][positions])
                if (dealer := own.fits[int(own.which[0])].dealer) is not None:
                    own = evolve(own, known=evolve(own.known, folds=dealer(cases.take(rows))))
                made.append((rows, *own.fitted(outlook.atoms)))
        return made

    def between(span: slice) -> Iterator[tuple[Indices, Atoms, Atoms]]:
        for number in range(span.start // _BLOCK_ROWS, (span.stop - 1) // _BLOCK_ROWS + 1):
            for rows, fitted, raw in block(number):
                if (inside := (rows >= span.start) & (rows < span.stop)).all():
                    yield rows, fitted, raw
                elif inside.any():
                    yield rows[inside], fitted.take(inside), raw.take(inside)

    return between
