"""An update: which rows are new, what the tracker makes of them, and whether the fit is due to be made again."""

from functools import partial
from itertools import pairwise
from typing import Any, cast

import numpy as np
from attrs import evolve

from deccal.core.arrays import Array, Indices, State, unit_of
from deccal.core.errors import ROWS, TOTAL, ConfigError, InputError, warn
from deccal.data.batch import Batch, sample_of
from deccal.data.calendar import Calendar
from deccal.data.censoring import filled
from deccal.data.coding import as_keys, as_numbers
from deccal.data.context import read_context
from deccal.data.rows import Rows
from deccal.data.timeline import Timeline, in_order, span_of
from deccal.forecasts.calibrated import Calibrated
from deccal.forecasts.inner import as_atoms, atoms_of
from deccal.forecasts.piece import Mixture
from deccal.models.contents import Contents
from deccal.models.learning import with_horizon
from deccal.models.refitting import refitted, with_rows_kept
from deccal.models.repair import RowFits
from deccal.models.replaying import replayed
from deccal.models.sightings import Sightings
from deccal.models.tracking.learning import Onlooker
from deccal.models.tracking.ledger import Ledger, window_of
from deccal.models.tracking.live import Live
from deccal.models.watching import Watcher
from deccal.report.update import Update

_SHOWN_ROWS = 2**15  # at once, unless one time has more


def updated(contents: Contents, given: Rows[Batch], like: Batch, style: str) -> Contents:
    """`like` is any of the rows, to show which roles they have. `style` is the user's type of time."""
    if contents.pooled.assembly.tracker is None:
        raise ConfigError("The model has no tracker, as its registry had none. Calibrate with the installed plugins.")
    live, before = contents.live, contents.calendar
    if before is not None:
        before.require_alike(like.dated)
    rows, told = _new_rows(_as_the_model_has_them(contents, given, like), live)
    if (timeline := Timeline.over(rows)) is None:
        return evolve(contents, live=live and evolve(live, last=told))
    calendar, periods = _calendar_after(before, timeline, like), len(timeline.times)
    rows = rows.update(partial(with_horizon, before or calendar))
    total = int(timeline.counts.sum())
    since = calendar.last - calendar.period * window_of(total / periods) if calendar.longest_gap else -np.inf
    watcher = Watcher(contents, like, _unit(rows, like), style)
    rows = in_order(rows)
    # Rows of several times with no origin were all forecast before this update, whatever the tracker now makes of them.
    is_issued_already = live is None or live.tracked_from is None or (like.origin is None and periods > 1)
    if is_issued_already:
        _show_as_predicted(contents, rows, timeline, watcher.onlooker)
    if like.censored is not None or contents.sightings is not None:
        seen = [Sightings.over(rows)] if contents.sightings is None else [contents.sightings, Sightings.over(rows)]
        contents = evolve(contents, sightings=Sightings.join(seen))
    contents = evolve(contents, calendar=calendar)
    contents, is_refitted = _learnt(contents, rows, timeline, since, None if is_issued_already else watcher.onlooker)
    after = cast(Live, contents.live)
    ledger = Ledger.join([after.ledger, Ledger.over(rows, since)]).from_time(since)
    series = after.track.series
    new_series = len(series) if live is None else int(np.sum(live.track.places(series) < 0))
    score, raw_score = watcher.scores
    told = evolve(told, rows=total, periods=periods, new_series=new_series * (like.series is not None))
    told = evolve(told, refitted=is_refitted, score_name=like.kind.score_name, score=score, raw_score=raw_score)
    if live is not None and contents.sightings is not None:  # it lets go of the series that the track does
        ended = np.isin(contents.sightings.series, np.setdiff1d(live.track.series, series))
        contents = evolve(contents, sightings=contents.sightings.take(~ended))
    tracked_from = calendar.last if after.tracked_from is None else after.tracked_from
    live = evolve(after, ledger=ledger, tracked_from=tracked_from, last=told)
    return evolve(contents, monitor=watcher.monitor(), live=live)


def _learnt(
    contents: Contents, rows: Rows[Batch], timeline: Timeline, since: float, onlooker: Onlooker[Any] | None
) -> tuple[Contents, bool]:
    """With the rows, which are in order of time, tracked and kept; and whether the fit was made anew.

    A refit comes at the time at which it falls due, and not at the end of the call, so that batching does not matter.
    """
    kept = None if contents.live is None else contents.live.kept
    due = 0 if kept is None else int(timeline.starts[kept.refits_after(timeline.counts)])
    total = int(timeline.starts[-1])
    if due:
        early = rows.span(slice(0, due))
        contents = refitted(_tracked(contents, early, since, onlooker) if onlooker else contents, early)
    if due < total:
        late = rows.span(slice(due, total))
        contents = with_rows_kept(_tracked(contents, late, since, onlooker), late)
    return contents, bool(due)


def _tracked(contents: Contents, rows: Rows[Batch], since: float, onlooker: Onlooker[Any] | None) -> Contents:
    live = contents.live
    track = replayed(contents, live.track if live else None, rows, since, onlooker)
    return evolve(contents, live=evolve(live, track=track) if live else Live(track, Ledger.empty()))


def _show_as_predicted(contents: Contents, rows: Rows[Batch], timeline: Timeline, onlooker: Onlooker[Any]) -> None:
    """Show the rows, which are in order of time, with the forecasts that the model gives before it learns them."""
    look = onlooker.look

    def seen(cases: Batch) -> object:
        repair = RowFits.of(contents, cases.forecast, cases.known, None if contents.by is None else cases.by)
        predicted = as_atoms([Calibrated(cases.forecast, repair)])
        return look(filled(evolve(cases, forecast=predicted, before=cases.forecast)))

    starts = timeline.starts
    cuts = np.unique(np.r_[starts[np.searchsorted(starts, np.arange(0, starts[-1], _SHOWN_ROWS))], starts[-1]])
    for begin, end in pairwise(cuts.tolist()):
        onlooker.note(rows.span(slice(begin, end)).fold(seen, onlooker.join))


def _as_the_model_has_them(contents: Contents, rows: Rows[Batch], like: Batch) -> Rows[Batch]:
    """The complete rows, with the model's own context columns and its own order of classes."""
    if (like.series is None) != (contents.pooled.coding.series is None):
        how, remedy = ("with", "Give each row's") if like.series is None else ("without", "Leave out the")
        raise InputError(f"The model was calibrated {how} series. {remedy} series.", role="series")
    names, numeric, categorical = contents.context, contents.numeric, tuple(contents.pooled.coding.categorical)

    def with_context(cases: Batch) -> Batch:
        context = dict(read_context(cases.context, len(cases), names))
        context |= {name: as_numbers(name, context[name]) for name in numeric}
        return evolve(cases, context=context | {name: as_keys(name, context[name]) for name in categorical})

    none, domain = with_context(like.take(slice(0))), contents.pooled.domain
    order = RowFits.of(evolve(contents, live=None), none.forecast, none.known, none.by).order

    def complete(cases: Batch) -> Batch:
        cases = with_context(cases).take(~cases.incomplete() & (cases.weights > 0))
        cases = evolve(cases, ids=cases.tracked)
        if order is None or not len(cases):
            return cases
        atoms, codes = atoms_of(cases.forecast), np.argsort(order)[cases.outcomes.astype(np.intp)]
        forecast = Mixture(domain, evolve(atoms, weights=atoms.weights[:, order]))
        return evolve(cases, forecast=forecast, outcomes=codes.astype(np.float64))

    counts = rows.total(lambda block: {"rows": np.array([block.incomplete().sum(), len(block)], np.float64)})
    incomplete, total = map(int, counts.get("rows", (0, 0)))
    if incomplete:
        message = f"Left out {ROWS} of {TOTAL} with a missing outcome or forecast. They can be given again later."
        warn(message, code="incomplete-rows", count=incomplete, total=total)
    return rows.update(complete)


def _new_rows(rows: Rows[Batch], live: Live | None) -> tuple[Rows[Batch], Update]:
    """The rows that the model has not had, and the counts of the others."""
    if live is None or (ends := span_of(rows)) is None:
        return rows, Update(rows=0)
    had, since = live.ledger.between(*ends), live.ledger.since
    if not len(had) and ends[0] >= since:
        return rows, Update(rows=0)

    def standing(cases: Batch) -> Indices:
        """0 for a row that is new, 1 for one that is repeated, and 2 for one that is late."""
        entries = Ledger.of(cases)
        return np.where(entries.times < since, 2, entries.among(had))

    def counts(cases: Batch) -> State:
        return {"rows": np.bincount(standing(cases), minlength=3).astype(np.float64)}

    new, repeated, late = map(int, rows.total(counts)["rows"])
    if repeated or late:
        message = (
            f"Skipped {ROWS} of {TOTAL}: {repeated:,} that the model has had already, "
            f"and {late:,} from before the times that it remembers."
        )
        warn(message, code="skipped-rows", role="time", count=repeated + late, total=new + repeated + late)
    return rows.update(lambda block: block.take(standing(block) == 0)), Update(rows=new, repeated=repeated, late=late)


def _calendar_after(calendar: Calendar | None, timeline: Timeline, like: Batch) -> Calendar:
    """A model that has no clock starts one, at the first of these times."""
    times, origins = timeline.times, None if like.origin is None else timeline.origins
    calendar = calendar or evolve(Calendar.of(times, origins, bool(like.dated), float(times[0])), longest_gap=0.0)
    try:
        return calendar.after(times, timeline.counts, origins)
    except InputError as error:
        raise error.changed(row=timeline.first_row(cast(int, error.row))) from None


def _unit(rows: Rows[Batch], like: Batch) -> Array:
    """In which the dimensions of a vector are scored."""
    if like.outcomes.shape[1] == 1:
        return np.ones(1)
    sample = sample_of(rows, np.random.default_rng(0))
    return unit_of(sample.outcomes, sample.weights)
