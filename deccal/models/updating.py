"""An update: which rows are new, what the tracker makes of them, and whether the fit is due to be made again."""

import warnings
from typing import cast

import numpy as np
from attrs import evolve

from deccal.base.arrays import Array, unit_of
from deccal.base.errors import ROWS, TOTAL, ConfigError, DeccalWarning, InputError, warn
from deccal.data.calendar import Calendar
from deccal.data.cases import Cases, in_memory
from deccal.data.censoring import as_seen, filled
from deccal.data.context import read_context
from deccal.fitting.coding import as_keys, as_numbers
from deccal.forecasts.calibrated import Calibrated
from deccal.forecasts.forecast import Mixture
from deccal.forecasts.inner import atoms_of, selected
from deccal.models.contents import Contents
from deccal.models.learning import learn
from deccal.models.repair import RowFits
from deccal.models.replaying import in_order, origins_of, replayed
from deccal.models.sightings import Sightings
from deccal.models.watching import watched
from deccal.tracking.kept import Kept
from deccal.tracking.learning import Issued
from deccal.tracking.ledger import Ledger, window_of
from deccal.tracking.live import Live
from deccal.tracking.update import Update


def updated(contents: Contents, given: Cases, style: str) -> Contents:
    """`style` is the user's type of time."""
    if contents.pooled.assembly.tracker is None:
        raise ConfigError("The model has no tracker, as its registry had none. Calibrate with the installed plugins.")
    live, before = contents.live, contents.calendar
    if before is not None:
        before.require_alike(given.dated)
    cases, entries, told = _new_rows(_as_the_model_has_them(contents, given), live)
    if not len(cases):
        return evolve(contents, live=live and evolve(live, last=told))
    time, calendar = cast(Array, cases.time), _calendar_after(before, cases)
    cases = evolve(cases, horizon=(before or calendar).horizons(time, cases.origin))
    contents, cases = _uncensored(contents, cases)
    contents, periods = evolve(contents, calendar=calendar), len(np.unique(time))
    since = calendar.last - calendar.period * window_of(len(cases) / periods) if calendar.longest_gap else -np.inf
    ordered, issued = in_order(cases, None if before is None else before.last), list[Issued]()
    track = replayed(contents, live.track if live else None, ordered, since, issued.append)
    ledger = Ledger.join([*([live.ledger] if live else []), entries]).from_time(since)
    new_series = len(track.series) if live is None else int(np.sum(live.track.places(track.series) < 0))
    told = evolve(_scored(told, ordered, issued), periods=periods, new_series=new_series * (cases.series is not None))
    contents = evolve(contents, monitor=watched(contents, given, ordered, issued, style))
    tracked_from = calendar.last if live is None or live.tracked_from is None else live.tracked_from
    return _refitted_if_due(
        evolve(contents, live=Live(track, ledger, live.kept if live else None, tracked_from, told)), cases
    )


def _as_the_model_has_them(contents: Contents, cases: Cases) -> Cases:
    """The complete rows, with the model's own context columns and its own order of classes."""
    if (cases.series is None) != (contents.pooled.coding.series is None):
        how, remedy = ("with", "Give each row's") if cases.series is None else ("without", "Leave out the")
        raise InputError(f"The model was calibrated {how} series. {remedy} series.", role="series")
    context = dict(read_context(cases.context, len(cases), contents.context))
    context |= {name: as_numbers(name, context[name]) for name in contents.numeric}
    context |= {name: as_keys(name, context[name]) for name in contents.pooled.coding.categorical}
    cases = evolve(cases, context=context)
    order = RowFits.of(evolve(contents, live=None), cases.forecast, cases.known, cases.by).order
    if (incomplete := cases.incomplete()).any():
        message = f"Left out {ROWS} of {TOTAL} with a missing outcome or forecast. They can be given again later."
        warn(message, code="incomplete-rows", count=int(np.sum(incomplete)), total=len(cases))
    cases = cases.take(~incomplete & (cases.weights > 0))
    if order is None or not len(cases):
        return cases
    atoms, codes = atoms_of(cases.forecast), np.argsort(order)[cases.outcomes.astype(np.intp)]
    forecast = Mixture(contents.pooled.domain, evolve(atoms, weights=atoms.weights[:, order]))
    return evolve(cases, forecast=forecast, outcomes=codes.astype(np.float64))


def _uncensored(contents: Contents, cases: Cases) -> tuple[Contents, Cases]:
    """Censored outcomes are drawn from their forecasts as issued, and the model notes how high it has now seen."""
    if cases.censored is None and contents.sightings is None:
        return contents, cases
    issued = Calibrated(cases.forecast, RowFits.of(contents, cases.forecast, cases.known, cases.by))
    seen = Sightings.join([*([] if contents.sightings is None else [contents.sightings]), Sightings.of(cases)])
    return evolve(contents, sightings=seen), evolve(cases, outcomes=filled(evolve(cases, forecast=issued)).outcomes)


def _new_rows(cases: Cases, live: Live | None) -> tuple[Cases, Ledger, Update]:
    entries = Ledger.of(cases)
    if live is None or not len(cases):
        return cases, entries, Update(rows=len(cases))
    late, repeated = entries.times < live.ledger.since, live.ledger.has(entries)
    told = Update(rows=int(np.sum(new := ~late & ~repeated)), repeated=int(repeated.sum()), late=int(late.sum()))
    if not new.all():
        message = (
            f"Skipped {ROWS} of {TOTAL}: {told.repeated:,} that the model has had already, "
            f"and {told.late:,} from before the times that it remembers."
        )
        warn(message, code="skipped-rows", role="time", count=len(cases) - told.rows, total=len(cases))
    return cases.take(new), entries.take(new), told


def _calendar_after(calendar: Calendar | None, cases: Cases) -> Calendar:
    """A model that has no clock starts one, at the first of these times."""
    time = cast(Array, cases.time)
    calendar = calendar or evolve(
        Calendar.of(time, cases.origin, bool(cases.dated), float(time.min())), longest_gap=0.0
    )
    try:
        return calendar.after(time, cases.origin)
    except InputError as error:
        raise error.changed(row=int(cases.row[cast(int, error.row)])) from None


def _scored(told: Update, cases: Cases, issued: list[Issued]) -> Update:
    unit = unit_of(cases.outcomes, cases.weights) if cases.outcomes.shape[1] > 1 else np.ones(1)
    sums = np.zeros(2)
    for each in issued:
        pair = (each.forecast, atoms_of(selected(cases.forecast, each.rows)))
        sums += [cases.kind.score(atoms, cases.outcomes[each.rows], unit) @ cases.weights[each.rows] for atoms in pair]
    score, raw_score = (sums / cases.weights.sum()).tolist()
    return evolve(told, score_name=cases.kind.score_name, score=score, raw_score=raw_score)


def _refitted_if_due(contents: Contents, new: Cases) -> Contents:
    live = cast(Live, contents.live)
    if live.kept is None:
        return contents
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
