"""An update: which rows are new, what the tracker makes of them, and whether the fit is due to be made again."""

import warnings
from functools import partial
from typing import cast

import numpy as np
from attrs import evolve

from deccal.base.arrays import Array, Indices, State, unit_of
from deccal.base.errors import ROWS, TOTAL, ConfigError, DeccalWarning, InputError, warn
from deccal.data.calendar import Calendar
from deccal.data.cases import Cases, in_memory, sample_of
from deccal.data.censoring import as_seen, filled
from deccal.data.context import read_context
from deccal.data.rows import Rows, drawn
from deccal.data.timeline import Timeline, origins_of, span_of
from deccal.fitting.coding import as_keys, as_numbers
from deccal.forecasts.calibrated import Calibrated
from deccal.forecasts.inner import atoms_of
from deccal.forecasts.piece import Mixture
from deccal.models.contents import Contents
from deccal.models.learning import learn, with_horizon
from deccal.models.repair import RowFits
from deccal.models.replaying import replayed
from deccal.models.sightings import Sightings
from deccal.models.watching import Watcher
from deccal.tracking.kept import Kept
from deccal.tracking.ledger import Ledger, window_of
from deccal.tracking.live import Live
from deccal.tracking.update import Update

_REFITTED_ROWS = 200_000  # of one update, at most


def updated(contents: Contents, given: Rows[Cases], like: Cases, style: str) -> Contents:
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
    if like.censored is not None or contents.sightings is not None:
        contents, rows = _uncensored(contents, rows)
    contents, total = evolve(contents, calendar=calendar), int(timeline.counts.sum())
    since = calendar.last - calendar.period * window_of(total / periods) if calendar.longest_gap else -np.inf
    watcher = Watcher(contents, like, _unit(rows, like), style)
    last = None if before is None else before.last
    track = replayed(contents, live.track if live else None, rows, last, since, watcher.onlooker)
    ledger = Ledger.join([*([live.ledger] if live else []), Ledger.over(rows, since)]).from_time(since)
    new_series = len(track.series) if live is None else int(np.sum(live.track.places(track.series) < 0))
    score, raw_score = watcher.scores
    told = evolve(told, rows=total, periods=periods, new_series=new_series * (like.series is not None))
    told = evolve(told, score_name=like.kind.score_name, score=score, raw_score=raw_score)
    tracked_from = calendar.last if live is None or live.tracked_from is None else live.tracked_from
    if live is not None and contents.sightings is not None:  # it lets go of the series that the track does
        ended = np.isin(contents.sightings.series, np.setdiff1d(live.track.series, track.series))
        contents = evolve(contents, sightings=contents.sightings.take(~ended))
    live = Live(track, ledger, live.kept if live else None, tracked_from, told)
    return _refitted_if_due(evolve(contents, monitor=watcher.monitor(), live=live), rows)


def _as_the_model_has_them(contents: Contents, rows: Rows[Cases], like: Cases) -> Rows[Cases]:
    """The complete rows, with the model's own context columns and its own order of classes."""
    if (like.series is None) != (contents.pooled.coding.series is None):
        how, remedy = ("with", "Give each row's") if like.series is None else ("without", "Leave out the")
        raise InputError(f"The model was calibrated {how} series. {remedy} series.", role="series")
    names, numeric, categorical = contents.context, contents.numeric, tuple(contents.pooled.coding.categorical)

    def with_context(cases: Cases) -> Cases:
        context = dict(read_context(cases.context, len(cases), names))
        context |= {name: as_numbers(name, context[name]) for name in numeric}
        return evolve(cases, context=context | {name: as_keys(name, context[name]) for name in categorical})

    none, domain = with_context(like.take(slice(0))), contents.pooled.domain
    order = RowFits.of(evolve(contents, live=None), none.forecast, none.known, none.by).order

    def complete(cases: Cases) -> Cases:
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


def _uncensored(contents: Contents, rows: Rows[Cases]) -> tuple[Contents, Rows[Cases]]:
    """Censored outcomes are drawn from their forecasts as issued, and the model notes how high it has now seen."""

    def filled_in(cases: Cases) -> Cases:
        issued = Calibrated(cases.forecast, RowFits.of(contents, cases.forecast, cases.known, cases.by))
        return evolve(cases, outcomes=filled(evolve(cases, forecast=issued)).outcomes)

    seen = Sightings.join([*([] if contents.sightings is None else [contents.sightings]), Sightings.over(rows)])
    return evolve(contents, sightings=seen), rows.update(filled_in)


def _new_rows(rows: Rows[Cases], live: Live | None) -> tuple[Rows[Cases], Update]:
    """The rows that the model has not had, and the counts of the others."""
    if live is None or (ends := span_of(rows)) is None:
        return rows, Update(rows=0)
    had, since = live.ledger.between(*ends), live.ledger.since
    if not len(had) and ends[0] >= since:
        return rows, Update(rows=0)

    def standing(cases: Cases) -> Indices:
        """0 for a row that is new, 1 for one that is repeated, and 2 for one that is late."""
        entries = Ledger.of(cases)
        return np.where(entries.times < since, 2, entries.among(had))

    def counts(cases: Cases) -> State:
        return {"rows": np.bincount(standing(cases), minlength=3).astype(np.float64)}

    new, repeated, late = map(int, rows.total(counts)["rows"])
    if repeated or late:
        message = (
            f"Skipped {ROWS} of {TOTAL}: {repeated:,} that the model has had already, "
            f"and {late:,} from before the times that it remembers."
        )
        warn(message, code="skipped-rows", role="time", count=repeated + late, total=new + repeated + late)
    return rows.update(lambda block: block.take(standing(block) == 0)), Update(rows=new, repeated=repeated, late=late)


def _calendar_after(calendar: Calendar | None, timeline: Timeline, like: Cases) -> Calendar:
    """A model that has no clock starts one, at the first of these times."""
    times, origins = timeline.times, None if like.origin is None else timeline.origins
    calendar = calendar or evolve(Calendar.of(times, origins, bool(like.dated), float(times[0])), longest_gap=0.0)
    try:
        return calendar.after(times, timeline.counts, origins)
    except InputError as error:
        raise error.changed(row=timeline.first_row(cast(int, error.row))) from None


def _unit(rows: Rows[Cases], like: Cases) -> Array:
    """In which the dimensions of a vector are scored."""
    if like.outcomes.shape[1] == 1:
        return np.ones(1)
    sample = sample_of(rows, np.random.default_rng(0))
    return unit_of(sample.outcomes, sample.weights)


def _refitted_if_due(contents: Contents, rows: Rows[Cases]) -> Contents:
    live = cast(Live, contents.live)
    if live.kept is None:
        return contents
    new = drawn(rows, _REFITTED_ROWS, np.random.default_rng(0))
    old = live.kept.cases(contents.pooled.domain)
    if (old.censored is None) != (new.censored is None):
        old, new = (
            each if each.censored is not None else evolve(each, censored=np.full(len(each), np.nan))
            for each in (old, new)
        )
    cases = evolve(Cases.join([old, _like(old, new)]), row=np.arange(len(old) + len(new)), dated=new.dated)
    if not live.kept.is_due(len(cases)):
        return evolve(contents, live=evolve(live, kept=Kept.of(cases, live.kept.fitted_rows)))
    with warnings.catch_warnings(action="ignore", category=DeccalWarning):  # they would be of rows given long ago
        fresh = learn(in_memory(as_seen(cases)), contents.pooled.assembly, None)
    told = evolve(cast(Update, live.last), refitted=True)
    live = evolve(live, track=cast(Live, fresh.live).track, kept=cast(Live, fresh.live).kept, last=told)
    return evolve(contents, pooled=fresh.pooled, by=fresh.by, mix=fresh.mix, fingerprint=fresh.fingerprint, live=live)


def _like(old: Cases, new: Cases) -> Cases:
    """The new rows, with just the roles that the old have. Each new time is a group."""
    origin = None if old.origin is None else origins_of(new, float(cast(Array, old.time).max()))
    return evolve(new, origin=origin, groups=None if old.groups is None else cast(Array, new.time).view(np.uint64))
