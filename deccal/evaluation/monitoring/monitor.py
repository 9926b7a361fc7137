"""A monitor's verdict, and the test of a whole stream."""

import json
from collections.abc import Sequence
from functools import partial
from typing import Self, cast

import numpy as np
from attrs import evolve, field, frozen

from deccal.core.arrays import Array, first
from deccal.core.errors import InputError, counted, listed
from deccal.core.files import PathLike
from deccal.data.batch import Batch, in_memory, usable
from deccal.data.censoring import filled, filled_rows
from deccal.data.reading import read_batch
from deccal.data.rows import Rows, drawn
from deccal.deciding.losses import Loss, members_of
from deccal.evaluation.bottom_line import bottom_line
from deccal.evaluation.evidence.uncertainty import Buckets
from deccal.evaluation.measures import BINNING_ROWS, measuring
from deccal.evaluation.monitoring import stepping, times
from deccal.evaluation.monitoring.state import Alarm, Gauge, MonitorState
from deccal.forecasts.forecast import Forecast
from deccal.forecasts.inner import check_loss, committed, rates_of, selected, stated_levels, typical_outcomes
from deccal.report.bottom_line import BottomLine
from deccal.report.document import Document
from deccal.report.formats import percent, visible
from deccal.report.monitor_document import MonitorFindings, monitor_document
from deccal.report.records import as_json

_FIRST_ROWS = 1000  # and the rest of their last period


@frozen(eq=False, repr=False)
class Monitor:
    """Whether a forecaster has broken its promise. `str()` of it is its `sentence`."""

    alarm: bool
    time: object
    """The time of the first alarm, in the type that times were given in. None without an alarm."""
    sentence: str
    """Who was misled, in which direction and in which series; or that there is no alarm."""
    loss: str | None
    """The name of the decision maker who was misled most clearly, if any was."""
    direction: str | None
    """What the forecast was: `too low`, `too high`, `too narrow`, `too wide`, `too sure` or `too unsure`. If
    only a loss shows the fault, `more loss` or `less loss`."""
    series: tuple[str, ...]
    """The series that were furthest off at the alarm."""
    evidence: float
    """As a share of what raises an alarm."""
    tolerance: float
    periods: int
    rows: int
    history: Array = field(factory=lambda: np.zeros((0, 2)))
    """Each period's time, with dates as seconds since 1970, and its evidence, up to the alarm. A model keeps none."""

    bottom_line: BottomLine | None = None
    """The cost or service against its promise: since the fault is likeliest to have begun, or with no alarm in all
    rows. A model's is of the periods that raised the alarm, or else of the last 16."""

    _state: MonitorState = field(kw_only=True, alias="state")
    _dated: bool = field(default=False, alias="dated")

    @classmethod
    def of(cls, state: MonitorState) -> Self:
        counts = state.evidence, state.tolerance, state.periods, state.rows
        alarm = state.alarm
        line = _recent(state)
        if alarm is None:
            sentence = (
                f"No alarm in {counted(state.periods, 'period')} ({counted(state.rows, 'row')}): nothing is shown to "
                f"be more than {100 * state.tolerance:g}% off its promise."
            )
            nearness = f" The evidence is at {percent(state.evidence)} of an alarm's." if state.periods else ""
            return cls(False, None, sentence + nearness, None, None, (), *counts, bottom_line=line, state=state)
        where = f" Furthest off: series {listed(alarm.series)}." if alarm.series else ""
        sentence = f"Alarm at {times.written(alarm.time, state.style)}. {alarm.fault}{where}"
        time = times.restored(alarm.time, state.style)
        return cls(
            True, time, sentence, alarm.loss, alarm.direction, alarm.series, *counts, bottom_line=line, state=state
        )

    def __repr__(self) -> str:
        return visible(self.sentence)

    def to_dict(self) -> dict[str, object]:
        """Plain data, as `deccal monitor --json` prints it. A date is ISO text."""
        time = self.time if self.time is None or isinstance(self.time, int | float) else str(self.time)
        fault = {"loss": self.loss, "direction": self.direction, "series": list(self.series)}
        counts = {"evidence": self.evidence, "tolerance": self.tolerance, "periods": self.periods, "rows": self.rows}
        line = {"bottom_line": as_json(self.bottom_line)}
        return {"alarm": self.alarm, "time": time, "sentence": self.sentence, **fault, **counts, **line}

    def to_json(self) -> str:
        """`to_dict`, as JSON text."""
        return json.dumps(self.to_dict(), indent=2, allow_nan=False)

    def to_html(self, path: PathLike | None = None) -> str:
        """One page that works offline. It is also written to `path`, if that is given."""
        from deccal.report.page import html_page

        return html_page(document_of(self), path)

    def __rich__(self) -> object:
        """The first screen and the sentence, for `rich.print`."""
        from deccal.report.terminal import Rendered

        return Rendered(document_of(self))

    def _repr_html_(self) -> str:
        from deccal.report.page import html_fragment

        return html_fragment(document_of(self))


def document_of(found: Monitor) -> Document:
    state = found._state
    alarm = state.alarm
    gauge = _gauge(state)
    findings = MonitorFindings(
        time=None if alarm is None else times.written(alarm.time, state.style),
        since=None if alarm is None or alarm.since is None else times.written(alarm.since, state.style),
        sentence=found.sentence,
        direction=found.direction,
        series=found.series,
        evidence=found.evidence,
        tolerance=found.tolerance,
        periods=found.periods,
        rows=found.rows,
        bottom_line=found.bottom_line if found.bottom_line and found.bottom_line.rows else None,
        recent=_recent(state),
        recent_periods=0 if gauge is None else gauge.periods,
        history=found.history,
        dated=found._dated,
    )
    return monitor_document(findings)


def _gauge(state: MonitorState) -> Gauge | None:
    return state.gauge if state.alarm is None else state.alarm.gauge


def _recent(state: MonitorState) -> BottomLine | None:
    gauge = _gauge(state)
    if gauge is None:
        return None
    return BottomLine(measure=gauge.measure, subject=gauge.event, promised=gauge.promised, realised=gauge.happened)


def monitor(
    forecast: Forecast,
    outcomes: object,
    losses: Loss | Sequence[Loss] | None = None,
    *,
    time: object,
    origin: object = None,
    series: object = None,
    weights: object = None,
    censored: object = None,
    tolerance: float = stepping.TOLERANCE,
) -> Monitor:
    """Test a stream of forecasts from any source, period by period, and say when it first broke its promise.

    If the forecasts are within the tolerance, the chance of an alarm is at most 5%, however long the stream. For a
    class with a probability under 15%, that needs a period's rows to be about independent, given a shock to all their
    rates that varies no more than a lognormal one of σ = 0.6.

    Args:
        forecast: The forecasts, as they were issued. Quantiles are tested only at their stated levels.
        outcomes: What happened.
        losses: The decision makers to watch. By default newsvendors, or thresholds for classes.
        time: When each outcome occurred. Rows with one time are a period, and may depend on each other.
        origin: The last time whose outcome was known to each forecast. By default, the period before its own.
        series: Which thing each row is about. Small series then count as much as large, and the worst are named.
        weights: How much each row counts.
        censored: True where the outcome is only known to be at least the value given.
        tolerance: The share by which a loss, or the frequency of an event, may be off its promise.

    Returns:
        Whether there was an alarm and when, with who was misled and how.

    Example:
        >>> import numpy as np, deccal
        >>> rng = np.random.default_rng(0)
        >>> forecast = deccal.Samples(rng.normal(10, 1, (400, 50)))
        >>> deccal.monitor(forecast, rng.normal(13, 1, 400), time=np.arange(400) // 20).direction
        'too low'
    """
    if time is None:
        raise InputError("A monitor takes periods in turn, so it needs each row's time.", role="time")
    batch = read_batch(forecast, outcomes, time=time, origin=origin, series=series, weights=weights, censored=censored)
    found = monitor_cases(batch, losses, tolerance, times.style_of(time))
    if not found.alarm:
        return found
    return evolve(found, time=times.cell_of(time, first(np.asarray(batch.time == found.history[-1, 0]))))


def monitor_cases(batch: Batch, losses: Loss | Sequence[Loss] | None, tolerance: float, style: str) -> Monitor:
    rows = filled_rows(usable(in_memory(batch))[0])  # refuses a table with nothing to test, and warns of gaps
    forecast = batch.forecast
    batch = filled(batch)
    rates = _first_rates(batch)
    members = members_of(() if losses is None else losses, forecast.domain, partial(typical_outcomes, forecast), rates)
    for member in members:
        check_loss(forecast, member)
    members = [committed(forecast, each) for each in members]
    state = evolve(stepping.begin(forecast.domain, batch.names, members or None, tolerance, rates), style=style)
    state, history = stepping.traced(
        state, evolve(batch, weights=batch.weights / np.nanmax(batch.weights)), members or None
    )
    found = evolve(Monitor.of(state), history=history, dated=bool(batch.dated))
    return evolve(found, bottom_line=_bottom_line(rows, state.alarm, members) or found.bottom_line)


def _bottom_line(rows: Rows[Batch], alarm: Alarm | None, losses: Sequence[Loss]) -> BottomLine | None:
    """For the loss that raised the alarm, or else the first."""
    since = -np.inf if alarm is None or alarm.since is None else alarm.since
    rows = rows.update(lambda block: block.take(cast(Array, block.time) >= since))
    misled = [each for each in losses if alarm and each.name == alarm.loss]
    loss = next(iter([*misled, *losses]), None)
    # A draw would turn stated quantiles into atoms.
    levels = rows.fold(lambda block: stated_levels(block.forecast), lambda parts: parts[0])
    how = measuring(drawn(rows, BINNING_ROWS, np.random.default_rng(0)), loss, loss is not None, levels)
    if how is None:
        return None
    line = bottom_line(rows, lambda block: block, how, Buckets(None), alarm.series if alarm else ())
    # No interval would hold for rows that an alarm has picked.
    return evolve(line, interval=(-np.inf, np.inf), is_filled_in=line.is_stated and levels is not None)


def _first_rates(batch: Batch) -> Array | None:
    """The classes' mean probabilities in the earliest rows, so that a longer stream begins with the same bets."""
    time = np.where(batch.incomplete(), np.nan, cast(Array, batch.time))
    last = np.nanmax(np.sort(time)[:_FIRST_ROWS])
    return rates_of(selected(batch.forecast, np.flatnonzero(time <= last)))
