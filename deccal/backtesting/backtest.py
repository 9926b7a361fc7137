"""A backtest, from the user's columns to its result."""

import numpy as np
from attrs import evolve
from numpy.typing import ArrayLike

from deccal.assembly.config import ConfigLike
from deccal.assembly.registry import Registry
from deccal.backtesting import scoring
from deccal.backtesting.replay import History, among
from deccal.backtesting.rival import Rival
from deccal.backtesting.scoring import Side
from deccal.backtesting.totals import Totalled
from deccal.base.arrays import Array, Indices, Mask, first
from deccal.base.errors import ROW, ROWS, TOTAL, InputError, about, listed, warn
from deccal.base.gathering import Tally, handling
from deccal.base.progress import Progress
from deccal.data.calendar import is_dated
from deccal.data.cases import Cases, read_cases, require_forecast
from deccal.data.censoring import filled, warn_of_censored
from deccal.deciding.losses import Loss, require_loss
from deccal.deciding.plan import planned
from deccal.forecasts.forecast import Forecast
from deccal.forecasts.inner import check_loss, outlooks
from deccal.monitoring.times import style_of, written
from deccal.report.backtest import Backtest
from deccal.report.backtest_findings import RowResults
from deccal.values import inputs
from deccal.values.domain import as_labels, label_key

_LEFT_OUT = f"Left {ROWS} of {TOTAL} out of the score, for a missing outcome, forecast, cost or rival decision."


def backtest(
    forecast: Forecast,
    outcomes: object,
    loss: Loss,
    *,
    time: object,
    start: object,
    against: object = None,
    origin: object = None,
    series: object = None,
    context: object = None,
    by: object = None,
    weights: object = None,
    groups: object = None,
    censored: object = None,
    total: ArrayLike | None = None,
    config: ConfigLike = None,
    registry: Registry | None = None,
    progress: Progress | None = None,
) -> Backtest:
    """Replay history with no look ahead: fit, decide, update, decide again. Say what that would have saved or cost.

    Each decision rests only on outcomes up to its row's `origin`, or without one on those of earlier times.
    The arguments that are not listed here are those of `deccal.calibrate`.

    Args:
        loss: The one decision maker.
        start: The first time that is scored. The model is fitted on what was known by then.
        against: The decision that was really made for each row. By default the rival adds each series' own past
            errors to the raw forecast, which for a newsvendor is to add their quantile. For classes it acts on the
            raw forecast.
        censored: True where the outcome is only known to be at least the value given. Both sides are then scored
            on one draw from the calibrated forecast above that value, and the rival takes the value for the outcome.
        total: Decide once for each path, for the sum of so many periods. The loss's columns and `against` are read
            in the path's first row, and the rival adds past errors of totals.
    """
    if time is None:
        raise InputError("A backtest replays rows in order, so it needs each row's time.", role="time")
    require_forecast(forecast, {"against": against})
    roles = {"origin": origin, "series": series, "context": context, "by": by, "weights": weights, "groups": groups}
    cases = read_cases(forecast, outcomes, time=time, censored=censored, **roles)
    later = _from(cases, start, style := style_of(time))
    paths = None if total is None else Totalled.of(cases, total)
    if paths is not None:  # a path that began before the start is not scored
        later = later[paths.layout.heads][paths.path]
    history = History.of(cases, later & _decidable(cases, later))
    heads = cases.row if paths is None else paths.layout.heads
    stakes = history if paths is None else History.of(paths.cases(cases), (later & _decidable(cases, later))[heads])
    loss = _resolved(loss, stakes.cases, stakes.turns[0].known)
    check_loss(forecast, loss)
    loss = loss.take(heads)
    _require_budgets_within_turns(loss, stakes)
    made, demand, rival = np.full((3, len(heads)), np.nan), cases.outcomes.copy(), Rival(stakes.cases)
    if against is not None:
        with about("against"):
            made[2] = _read_actions(against, loss, later & np.isin(cases.row, heads))[heads]
    tally = Tally()
    with handling(tally.add):
        for turn, issued in history.issued(config, registry, progress or (lambda _: None)):
            demand[turn.asked] = filled(evolve(cases.take(turn.asked), forecast=issued)).outcomes
            with among(turn.asked):
                asked, issued = (turn.asked, issued) if paths is None else paths.forecast(turn.asked, issued)
            made[:2, asked] = _decided(issued, loss, asked, heads)
        for turn in stakes.turns if against is None else ():
            made[2, turn.asked] = _decided(rival.forecast(turn), loss, turn.asked, heads)[0]
    tally.warn(int(later.sum()))
    if cases.censored is not None and (sold_out := int(np.isfinite(cases.censored[later]).sum())):
        warn_of_censored(sold_out, int(later.sum()))
    scored = evolve(cases, outcomes=demand) if paths is None else paths.cases(evolve(cases, outcomes=demand))
    name = rival.name if against is None else "today's decisions"
    found = _result(scored, later[heads], loss, name, style, history, made)
    return evolve(found, decisions=evolve(found.decisions, row=heads[found.decisions.row]))


def _from(cases: Cases, start: object, style: str) -> Mask:
    assert cases.time is not None
    with about("start"):
        try:
            (moment,) = inputs.times([start], "The start")
        except (InputError, ValueError):
            moment = np.nan
    if np.isnan(moment) or (is_dated([start]) != cases.dated and cases.dated is not None):
        example = "a date such as 2024-03-31" if cases.dated else "a number"
        raise InputError(f"The first scored time must be {example}, as the times are, not {start!r:.60}.", role="start")
    if not (later := np.asarray(cases.time >= moment)).any():
        known = cases.time[~np.isnan(cases.time)]
        span = " to ".join(written(float(each), style) for each in (known.min(), known.max())) if len(known) else ""
        message = f"No row is from {written(float(moment), style)} or later. The times run from {span or 'nowhere'}."
        raise InputError(f"{message} Start earlier.", role="start")
    return later


def _decidable(cases: Cases, later: Mask) -> Mask:
    """A row whose outcome has not come is still decided, if all else is known of it."""
    found = ~cases.forecast.missing
    found &= True if cases.origin is None else ~np.isnan(cases.origin)
    found &= True if cases.series is None else ~np.equal(cases.series, np.array(None))
    if not (later & ~cases.incomplete() & (cases.weights > 0)).any():
        raise InputError("No row from the first scored time on has a forecast and an outcome. Start earlier.")
    return found


def _resolved(loss: Loss, cases: Cases, known: Indices) -> Loss:
    """A family takes its actions from the outcomes that were known at the start."""
    domain = cases.forecast.domain
    points = cases.outcomes[known] if cases.kind.has_size else np.arange(len(domain.classes), dtype=np.float64)[:, None]
    members = require_loss(loss).members(domain, lambda: points)
    return members[0] if len(members) == 1 else cases.forecast.resolve(loss)  # which says why it cannot


def _require_budgets_within_turns(loss: Loss, history: History) -> None:
    if not loss.limits.joins_rows:
        return
    per = np.broadcast_to(loss.limits.values.get("per", 0.0), len(history.cases))
    purses = np.concatenate([np.unique(per[turn.asked]) for turn in history.turns])
    if len(np.unique(purses[~np.isnan(purses)])) < np.sum(~np.isnan(purses)):
        raise InputError(
            "Rows from different origins are decided at different times, so they cannot share a budget. "
            "Give a budget per origin, or per time if each time has one origin.",
            code="budget-in-parts",
        )


def _decided(forecast: Forecast, loss: Loss, rows: Indices, heads: Indices) -> Array:
    """Each row's action, as a number on a continuum and else as a position, and its promised loss: (2, n).

    `heads` has the user's row for each of the loss's.
    """
    own = loss.take(rows)
    present = np.flatnonzero(~own.missing(len(rows)))
    blocks = outlooks(forecast if len(present) == len(rows) else forecast[present])
    with among(heads[rows]):
        plan = planned(((present[places], each) for places, each in blocks), len(rows), forecast.domain, own)
    return np.array([plan["action"], plan["expected_loss"]])


def _read_actions(against: object, loss: Loss, later: Mask) -> Array:
    """As `_decided` gives them. Only the scored rows are read."""
    what = "The decisions to compare with"
    cells = inputs.column(inputs.array_of(against, what), what)
    inputs.require_rows(len(cells), len(later), "decisions to compare with")
    cells = np.where(later, cells, np.nan if cells.dtype.kind in "iuf" else np.array(None))
    if loss.continuum:
        return inputs.numbers(cells, what)
    codes, keys, labels = inputs.categories(cells, what)
    places = {label_key(action): place for place, action in enumerate(loss.actions)}
    found = np.array([*(places.get(key, -1) for key in keys), np.nan], np.float64)[codes]
    if (found < 0).any():
        raise InputError(
            f"The decision {labels[codes[row := first(found < 0)]]!r} in {ROW} is no action of the loss "
            f"{loss.name!r}, which has {listed(loss.actions)}. Correct it, or add it to the loss's actions.",
            row,
            code="unknown-action",
        )
    return found


def _presented(loss: Loss, chosen: Array) -> np.ndarray:
    if loss.continuum:
        return chosen
    actions = as_labels(loss.actions)[np.nan_to_num(chosen).astype(np.intp)]
    return np.where(np.isnan(chosen), np.nan if actions.dtype.kind in "iuf" else np.array(None), actions)


def _result(cases: Cases, later: Mask, loss: Loss, rival: str, style: str, history: History, made: Array) -> Backtest:
    """`made` is each row's action, its promised loss and the rival's action: (3, n)."""
    complete = ~cases.incomplete() & ~np.isnan(made).any(axis=0)
    if not (is_scored := complete & (cases.weights > 0)).any():
        raise InputError("No scored row has both decisions and an outcome. Fill in the costs and rival decisions.")
    if left_out := int((later & ~complete).sum()):
        warn(_LEFT_OUT, code="unscored-rows", count=left_out, total=int(later.sum()))
    scored, (chosen, promised, other) = cases.take(is_scored), made[:, is_scored]
    ours, theirs = Side.of(scored, loss, chosen), Side.of(scored, loss, other)
    costs, rows = np.full((2, len(cases)), np.nan), np.flatnonzero(later)
    costs[:, is_scored] = ours.realised, theirs.realised
    actions = _presented(loss, made[0, rows]), _presented(loss, made[2, rows])
    assert scored.time is not None
    return Backtest(
        loss=loss.name,
        rows=len(scored),
        left_out=left_out,
        fitted_rows=len(history.turns[0].known),
        updates=sum(bool(len(turn.known)) for turn in history.turns[1:]),
        first=written(float(scored.time.min()), style),
        last=written(float(scored.time.max()), style),
        promised=scoring.mean(scored, promised),
        realised=scoring.mean(scored, ours.realised),
        interval=scoring.change_of(scored, ours.realised - promised).interval,
        service=scoring.service_of(scored, loss, ours),
        against=scoring.against_of(scored, loss, rival, ours, theirs),
        periods=scoring.periods_of(scored, style, promised, ours, theirs),
        series=scoring.series_of(scored, promised, ours, theirs),
        decisions=RowResults(rows, actions[0], made[1, rows], costs[0, rows], actions[1], costs[1, rows]),
    )
