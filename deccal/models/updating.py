"""An update: its rows are set beside the history, scored, recorded and learnt."""

from functools import partial
from typing import cast

import numpy as np
from attrs import evolve

from deccal.core.arrays import Array, State, unit_of
from deccal.core.errors import ROWS, TOTAL, ConfigError, InputError, warn
from deccal.data.batch import Batch, in_memory, sample_of
from deccal.data.calendar import Calendar
from deccal.data.coding import as_keys, as_numbers
from deccal.data.context import read_context
from deccal.data.dating import all_as_learnt
from deccal.data.numbered import SPELLINGS
from deccal.data.rows import Rows
from deccal.data.timeline import Timeline, in_order
from deccal.forecasts.inner import atoms_of
from deccal.forecasts.piece import Mixture
from deccal.models.advancing import advanced, replayed
from deccal.models.contents import Contents
from deccal.models.history.history import History
from deccal.models.history.index import Index
from deccal.models.history.recording import Arrival, arrival_of, blank_history, recorded
from deccal.models.learning import with_calendar
from deccal.models.moving import moves_of
from deccal.models.pipeline import require_stages_for
from deccal.models.refitting import implied_origins, past_rows
from deccal.models.serving import column_order, require_by
from deccal.models.stages.censoring.sightings import Sightings
from deccal.models.stages.tracking.delays import Delays, counts_of
from deccal.models.stages.tracking.live import Live
from deccal.models.stages.tracking.schedule import Schedule
from deccal.models.watching import Watcher
from deccal.report.update import Update


def updated(contents: Contents, given: Rows[Batch], like: Batch, style: str, *, with_moves: bool = False) -> Contents:
    """`like` is any of the rows, to show which roles they have. `style` is the user's type of time.

    `with_moves` also finds the series that moved most, for which a replay has no use.
    """
    given, like, style = all_as_learnt(contents.calendar, given, like, style)
    _require_updatable(contents, like)
    rows = _as_the_model_has_them(contents, given, like)
    index = Index.over(rows)
    if index is None:
        return _telling(contents, Update(rows=0))
    history = contents.history or blank_history(contents, index.are_distinct)
    _warn_if_lost(history)
    arrival = arrival_of(contents, history, rows, index)
    timeline = Timeline.over(arrival.rows)
    if timeline is None:
        return _telling(contents, arrival.told)

    calendar = _calendar_after(contents.calendar, timeline, like, index, style)
    later = evolve(contents, calendar=calendar, history=recorded(contents, history, calendar, arrival))
    later = _with_delays(contents, _with_sightings(later, arrival.rows, like), arrival)
    rows = arrival.rows.update(partial(_with_origins, contents, contents.calendar or calendar))
    has_origins = like.origin is not None or contents.coding.horizons is not None
    watcher = Watcher(contents, like.names, has_origins, _unit(rows, like), style)
    if _is_on_time(contents, later, arrival):
        is_shown = _is_issued_by_replay(contents, has_origins, len(timeline.times))
        if not is_shown:
            watcher.show_as_predicted(contents, in_order(rows))
        schedule = _first_schedule(contents, calendar, timeline) if contents.live is None else contents.live.schedule
        after = -np.inf if contents.calendar is None else contents.calendar.last
        later = advanced(later, schedule, rows, after, watcher.onlooker if is_shown else None)
        monitor = watcher.monitor()
    else:
        watcher.show_as_predicted(contents, in_order(rows))
        later = replayed(later, arrival.changes_from, complete_until(later))
        monitor = _of_complete_periods(contents, later, watcher).monitor()

    told = _told(contents, later, arrival, like, watcher)
    live = cast(Live, later.live)
    tracked_from = calendar.last if live.tracked_from is None else live.tracked_from
    later = later.with_state("tracking", evolve(live, tracked_from=tracked_from, last=told))
    if with_moves:
        later = _telling(later, evolve(told, moved=moves_of(contents, later, arrival, watcher.surprises)))
    return evolve(_without_ended_series(contents, later), monitor=monitor, earlier_monitor=contents.monitor)


def _warn_if_lost(history: History) -> None:
    """It is said once, since the update starts the history anew."""
    if history.parts and history.files.are_lost:
        warn(
            "The model's history is missing, so its earlier rows cannot be corrected, undone or used in a refit. "
            "New rows are still learnt. Copy the files of its .history folder back beside the model file.",
            code="no-history",
        )


def complete_until(contents: Contents) -> float:
    """The latest time whose labels have all come, as far as is known."""
    calendar = cast(Calendar, contents.calendar)
    live = contents.live
    if live is None or live.delays is None or not live.delays.incomplete_periods:
        return calendar.last
    return max(calendar.last - (live.delays.incomplete_periods - 0.5) * calendar.period, live.schedule.end)


def _telling(contents: Contents, told: Update) -> Contents:
    return contents.with_state("tracking", contents.live and evolve(contents.live, last=told))


def _told(before: Contents, later: Contents, arrival: Arrival, like: Batch, watcher: Watcher) -> Update:
    series = cast(Live, later.live).track.series
    new_series = len(series) if before.live is None else int(np.sum(before.live.track.places(series) < 0))
    score, raw_score = watcher.scores
    return evolve(
        arrival.told,
        periods=len(np.unique(arrival.index.time)),
        new_series=0 if like.series is None else new_series,
        refitted=later.fit.summary is not before.fit.summary,
        score_name=later.domain.outcome_kind.score_name,
        score=score,
        raw_score=raw_score,
    )


def _is_on_time(before: Contents, later: Contents, arrival: Arrival) -> bool:
    """Whether the tracker can go on from where it is. It must, if the history does not reach back far enough."""
    if before.live is None or before.calendar is None or not arrival.is_replayed:
        return True
    has_all = before.live.track.learnt_until >= before.calendar.last
    wants_all = complete_until(later) >= cast(Calendar, later.calendar).last
    if arrival.changes_from > before.calendar.last and has_all and wants_all:
        return True
    needed_after = min(np.nextafter(arrival.changes_from, -np.inf), before.live.track.learnt_until)
    return cast(History, later.history).covered_since() > needed_after


def _first_schedule(contents: Contents, calendar: Calendar, timeline: Timeline) -> Schedule:
    """Of a model that was fitted without times."""
    start = float(timeline.times[0])
    return Schedule(start, start - calendar.period, contents.fit.summary.rows, float(timeline.counts[0]))


def _with_origins(contents: Contents, calendar: Calendar, batch: Batch) -> Batch:
    if batch.origin is None and contents.coding.horizons is not None:
        batch = evolve(batch, origin=implied_origins(contents, cast(Array, batch.time), calendar.last))
    return with_calendar(calendar, True, batch)


def _with_delays(before: Contents, later: Contents, arrival: Arrival) -> Contents:
    """Corrections say nothing of how late labels first come."""
    classes = len(before.domain.classes)
    if not classes or before.live is None or arrival.told.restated:
        return later
    calendar = cast(Calendar, later.calendar)

    def counts(batch: Batch) -> State:
        ages = (calendar.last - cast(Array, batch.time)) / calendar.period
        return {"counts": counts_of(classes, batch.outcomes[:, 0].astype(np.intp), ages)}

    has_late_rows = arrival.changes_from <= cast(Calendar, before.calendar).last
    delays = (before.live.delays or Delays.blank(classes)).after(arrival.rows.total(counts)["counts"], has_late_rows)
    return later.with_state("tracking", evolve(before.live, delays=delays))


def _of_complete_periods(before: Contents, later: Contents, watcher: Watcher) -> Watcher:
    """While some labels come late, the monitor gets each period once it is complete, and not the rows as they come."""
    until = complete_until(later)
    if until >= cast(Calendar, later.calendar).last:
        return watcher
    watcher = watcher.afresh(before)
    batch = past_rows(later, complete_until(before), until)
    if batch is not None:
        watcher.show_as_predicted(before, in_order(in_memory(batch)))
    return watcher


def _require_updatable(contents: Contents, like: Batch) -> None:
    assembly = contents.assembly
    if assembly.tracker is None:
        raise ConfigError(
            "The model has no tracker, as its registry had none for its kind of outcome. "
            "Calibrate with the installed plugins, and name one as `tracker`."
        )
    if "tracking" not in assembly.stages:
        raise ConfigError("The model cannot be updated without the stage 'tracking'. Calibrate with it among stages.")
    require_stages_for(like, assembly)
    if contents.calendar is not None:
        contents.calendar.require_alike(like.dated)


def _is_issued_by_replay(contents: Contents, has_origins: bool, periods: int) -> bool:
    """Whether what the tracker makes of the rows, as it learns them, is the forecast that they were given."""
    live = contents.live
    if live is None or live.tracked_from is None or contents.fit.steps[-1].name != "tracking":
        return False
    # Rows of several times with no origin were all forecast before this update.
    return has_origins or periods == 1


def _with_sightings(contents: Contents, rows: Rows[Batch], like: Batch) -> Contents:
    sightings = contents.fit.find(Sightings)
    if sightings is not None:
        return contents.with_state("censoring", Sightings.join([sightings, Sightings.over(rows)]))
    return contents if like.censored is None else contents.with_state("censoring", Sightings.over(rows))


def _without_ended_series(before: Contents, later: Contents) -> Contents:
    """The sightings let go of the series that the tracker does."""
    sightings = later.fit.find(Sightings)
    if sightings is None or before.live is None:
        return later
    ended = np.setdiff1d(before.live.track.series, cast(Live, later.live).track.series)
    return later.with_state("censoring", sightings.take(~np.isin(sightings.series, ended)))


def _as_the_model_has_them(contents: Contents, rows: Rows[Batch], like: Batch) -> Rows[Batch]:
    """The complete rows, with the model's own context columns and its own order of classes."""
    if (like.series is None) != (contents.coding.series is None):
        how, remedy = ("with", "Give each row's") if like.series is None else ("without", "Leave out the")
        raise InputError(f"The model was calibrated {how} series. {remedy} series.", role="series")
    names = contents.context
    numeric = contents.coding.numeric
    categorical = tuple(contents.coding.categorical)

    def with_context(batch: Batch) -> Batch:
        context = dict(read_context(batch.context, len(batch), names))
        context |= {name: as_numbers(name, context[name]) for name in numeric}
        return evolve(batch, context=context | {name: as_keys(name, context[name]) for name in categorical})

    with_context(like.take(slice(0)))  # refuses columns that are absent, before any work
    domain = contents.domain
    order = column_order(domain, like.forecast.domain)
    require_by(contents, like, only=True)

    def complete(batch: Batch) -> Batch:
        batch = with_context(batch).take(~batch.incomplete() & (batch.weights > 0))
        batch = evolve(batch, ids=batch.tracked, beside={})
        if order is None or not len(batch):
            return batch
        atoms = atoms_of(batch.forecast)
        codes = np.argsort(order)[batch.outcomes.astype(np.intp)]
        forecast = Mixture(domain, evolve(atoms, kind=domain.kind, weights=atoms.weights[:, order]))
        return evolve(batch, forecast=forecast, outcomes=codes.astype(np.float64))

    counts = rows.total(lambda block: {"rows": np.array([block.incomplete().sum(), len(block)], np.float64)})
    incomplete, total = map(int, counts.get("rows", (0, 0)))
    if incomplete:
        message = f"Left out {ROWS} of {TOTAL} with a missing outcome or forecast. They can be given again later."
        warn(message, code="incomplete-rows", count=incomplete, total=total)
    return rows.update(complete)


def _calendar_after(calendar: Calendar | None, timeline: Timeline, like: Batch, given: Index, style: str) -> Calendar:
    """A model that has no clock starts one, at the first of these times."""
    times = timeline.times
    origins = None if like.origin is None else timeline.origins
    if calendar is None:
        calendar = Calendar.of(times, origins, bool(like.dated), float(times[0]))
        calendar = evolve(calendar, longest_gap=0.0, spelling=style if style in SPELLINGS else "")
    try:
        return calendar.after(times, timeline.counts, origins)
    except InputError as error:
        raise error.changed(row=int(given.row[given.time >= times[cast(int, error.row)]].min())) from None


def _unit(rows: Rows[Batch], like: Batch) -> Array:
    """In which the dimensions of a vector are scored."""
    if like.outcomes.shape[1] == 1:
        return np.ones(1)
    sample = sample_of(rows, np.random.default_rng(0))
    return unit_of(sample.outcomes, sample.weights)
