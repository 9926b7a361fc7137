"""An update: which rows are new, what the tracker makes of them, and whether the fit is due to be made again."""

from functools import partial
from itertools import pairwise
from typing import Any, cast

import numpy as np
from attrs import evolve

from deccal.assembly.assemble import Configured
from deccal.core.arrays import Array, Indices, State, unit_of
from deccal.core.errors import ROWS, TOTAL, ConfigError, InputError, warn
from deccal.data.batch import Batch, sample_of
from deccal.data.calendar import Calendar
from deccal.data.censoring import filled
from deccal.data.coding import as_keys, as_numbers
from deccal.data.context import read_context
from deccal.data.dating import all_as_learnt
from deccal.data.keys import Hashes
from deccal.data.rows import Rows
from deccal.data.timeline import Timeline, in_order, span_of
from deccal.forecasts.calibrated import Calibrated
from deccal.forecasts.inner import as_atoms, atoms_of
from deccal.forecasts.piece import Mixture
from deccal.models.contents import Contents
from deccal.models.learning import with_calendar
from deccal.models.pipeline import require_stages_for
from deccal.models.refitting import refitted, with_rows_kept
from deccal.models.serving import Served, column_order, require_by
from deccal.models.stages.censoring.sightings import Sightings
from deccal.models.stages.tracking.learning import Onlooker
from deccal.models.stages.tracking.ledger import Ledger, window_of
from deccal.models.stages.tracking.live import Live
from deccal.models.stages.tracking.replaying import Replay
from deccal.models.watching import Watcher
from deccal.report.update import Update

_SHOWN_ROWS = 2**15  # at once, unless one time has more


def updated(contents: Contents, given: Rows[Batch], like: Batch, style: str) -> Contents:
    """`like` is any of the rows, to show which roles they have. `style` is the user's type of time."""
    given, like, style = all_as_learnt(contents.calendar, given, like, style)
    _require_updatable(contents, like)
    live = contents.live
    rows, told = _new_rows(_as_the_model_has_them(contents, given, like), live)
    timeline = Timeline.over(rows)
    if timeline is None:
        return contents.with_state("tracking", live and evolve(live, last=told))

    calendar = _calendar_after(contents.calendar, timeline, like)
    rows = in_order(rows.update(partial(with_calendar, contents.calendar or calendar, True)))
    periods = len(timeline.times)
    total = int(timeline.counts.sum())
    since = calendar.last - calendar.period * window_of(total / periods) if calendar.longest_gap else -np.inf
    watcher = Watcher(contents, like, _unit(rows, like), style)
    is_replayed = _is_issued_by_replay(contents, like, periods)
    if not is_replayed:
        _show_as_predicted(contents, rows, timeline, watcher.onlooker)
    contents = evolve(_with_sightings(contents, rows, like), calendar=calendar)
    contents, is_refitted = _learnt(contents, rows, timeline, since, watcher.onlooker if is_replayed else None)

    after = cast(Live, contents.live)
    series = after.track.series
    new_series = len(series) if live is None else int(np.sum(live.track.places(series) < 0))
    score, raw_score = watcher.scores
    told = evolve(
        told,
        rows=total,
        periods=periods,
        new_series=0 if like.series is None else new_series,
        refitted=is_refitted,
        score_name=like.kind.score_name,
        score=score,
        raw_score=raw_score,
    )
    if live is not None:
        contents = _without_sightings_of(contents, np.setdiff1d(live.track.series, series))
    ledger = Ledger.join([after.ledger, Ledger.over(rows, since)]).from_time(since)
    tracked_from = calendar.last if after.tracked_from is None else after.tracked_from
    contents = contents.with_state("tracking", evolve(after, ledger=ledger, tracked_from=tracked_from, last=told))
    return evolve(contents, monitor=watcher.monitor())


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


def _is_issued_by_replay(contents: Contents, like: Batch, periods: int) -> bool:
    """Whether what the tracker makes of the rows, as it learns them, is the forecast that they were given."""
    live = contents.live
    if live is None or live.tracked_from is None or contents.fit.steps[-1].name != "tracking":
        return False
    # Rows of several times with no origin were all forecast before this update.
    return like.origin is not None or periods == 1


def _with_sightings(contents: Contents, rows: Rows[Batch], like: Batch) -> Contents:
    sightings = contents.fit.find(Sightings)
    if sightings is not None:
        return contents.with_state("censoring", Sightings.join([sightings, Sightings.over(rows)]))
    return contents if like.censored is None else contents.with_state("censoring", Sightings.over(rows))


def _without_sightings_of(contents: Contents, ended: Hashes) -> Contents:
    sightings = contents.fit.find(Sightings)
    if sightings is None:
        return contents
    return contents.with_state("censoring", sightings.take(~np.isin(sightings.series, ended)))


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
    replay = Replay(contents.fit.before("tracking"), contents.assembly, cast(Calendar, contents.calendar))
    track = replay.learnt(live.track if live else None, rows, since, onlooker)
    if live is None:
        live = Live(cast(Configured, contents.assembly.tracker), track, Ledger.empty())
    return contents.with_state("tracking", evolve(live, track=track))


def _show_as_predicted(contents: Contents, rows: Rows[Batch], timeline: Timeline, onlooker: Onlooker[Any]) -> None:
    """Show the rows, which are in order of time, with the forecasts that the model gives before it learns them."""
    look = onlooker.look

    def seen(batch: Batch) -> object:
        repair = Served.of(contents, batch)
        predicted = as_atoms([Calibrated(batch.forecast, repair)])
        return look(filled(evolve(batch, forecast=predicted, before=batch.forecast)))

    starts = timeline.starts
    cuts = np.unique(np.r_[starts[np.searchsorted(starts, np.arange(0, starts[-1], _SHOWN_ROWS))], starts[-1]])
    for begin, end in pairwise(cuts.tolist()):
        onlooker.note(rows.span(slice(begin, end)).fold(seen, onlooker.join))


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
        batch = evolve(batch, ids=batch.tracked)
        if order is None or not len(batch):
            return batch
        atoms = atoms_of(batch.forecast)
        codes = np.argsort(order)[batch.outcomes.astype(np.intp)]
        forecast = Mixture(domain, evolve(atoms, weights=atoms.weights[:, order]))
        return evolve(batch, forecast=forecast, outcomes=codes.astype(np.float64))

    counts = rows.total(lambda block: {"rows": np.array([block.incomplete().sum(), len(block)], np.float64)})
    incomplete, total = map(int, counts.get("rows", (0, 0)))
    if incomplete:
        message = f"Left out {ROWS} of {TOTAL} with a missing outcome or forecast. They can be given again later."
        warn(message, code="incomplete-rows", count=incomplete, total=total)
    return rows.update(complete)


def _new_rows(rows: Rows[Batch], live: Live | None) -> tuple[Rows[Batch], Update]:
    """The rows that the model has not had, and the counts of the others."""
    ends = None if live is None else span_of(rows)
    if live is None or ends is None:
        return rows, Update(rows=0)
    had = live.ledger.between(*ends)
    since = live.ledger.since
    if not len(had) and ends[0] >= since:
        return rows, Update(rows=0)

    def standing(batch: Batch) -> Indices:
        """0 for a row that is new, 1 for one that is repeated, and 2 for one that is late."""
        entries = Ledger.of(batch)
        return np.where(entries.times < since, 2, entries.among(had))

    def counts(batch: Batch) -> State:
        return {"rows": np.bincount(standing(batch), minlength=3).astype(np.float64)}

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
    times = timeline.times
    origins = None if like.origin is None else timeline.origins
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
