"""A monitor's report: a first screen for a manager, with none of deccal's own terms, and then how the evidence grew."""

from attrs import frozen

from deccal.core.arrays import Array
from deccal.core.errors import counted, listed
from deccal.report import bottom_line_words as words
from deccal.report.bottom_line import BottomLine
from deccal.report.document import Block, Detail, Document, Figure, Paragraph, Plot, Section, labelled
from deccal.report.formats import percent
from deccal.report.sentences import lowered

_PLOT_HEIGHT = 2.6
_FAR = 2  # times a promised cost, shortage or frequency
_OF_COSTS = ("more loss", "less loss")
_FAULTS = {
    "more loss": "costs were higher than the forecast promised",
    "less loss": "costs were lower than the forecast promised",
    "too narrow": "the forecast allowed for too little error",
    "too wide": "the forecast allowed for too much error",
    "too sure": "the forecast was too sure of itself",
    "too unsure": "the forecast was too unsure of itself",
}


@frozen(eq=False, kw_only=True)
class MonitorFindings:
    """What a report needs of `deccal.Monitor`, which lies in a higher layer."""

    time: str | None
    """Of the alarm, if there is one."""
    since: str | None
    """When the fault is likeliest to have begun, if that is known."""
    sentence: str
    direction: str | None
    series: tuple[str, ...]
    evidence: float
    tolerance: float
    periods: int
    rows: int
    bottom_line: BottomLine | None
    """Of all rows since then. A model keeps no rows, and has only `recent`."""
    recent: BottomLine | None
    recent_periods: int
    """How many periods `recent` is of. They end with the alarm, or else with the last."""
    history: Array
    dated: bool
    """Whether the times in `history` are seconds since 1970."""


def monitor_document(monitor: MonitorFindings) -> Document:
    headline = _headline(monitor)
    line = monitor.bottom_line
    note = "These differences may be chance." if monitor.time is None else ""
    return Document(
        title=f"Monitor: {lowered(headline)}",
        opening=[
            Detail(Paragraph("Forecast monitor", style="note")),
            Paragraph(headline, style="headline"),
            Paragraph(*_answer(monitor), style="lead"),
            labelled("How sure:", _certainty(monitor)),
            labelled("What to do:", _next_step(monitor), _hint(monitor)),
        ],
        sections=[] if line is None else words.sections(line, note, named_first=True),
        alarm=monitor.time is not None,
        details=[Section("How the evidence grew", _evidence(monitor))],
    )


def _headline(monitor: MonitorFindings) -> str:
    if monitor.time is None:
        return f"No alarm in {counted(monitor.periods, 'period')} ({counted(monitor.rows, 'row')})"
    if monitor.recent is not None and _is_of_an_event(monitor):
        return f"Alarm at {monitor.time}: {lowered(words.headline(monitor.recent))}"
    fault = _FAULTS.get(monitor.direction or "", f"the forecast was {monitor.direction}")
    return f"Alarm at {monitor.time}: {fault}"


def _answer(monitor: MonitorFindings) -> list[str]:
    if not monitor.periods:
        return ["No outcomes have come yet."]
    line = monitor.bottom_line
    recent = monitor.recent
    periods = "period" if monitor.recent_periods == 1 else counted(monitor.recent_periods, "period")
    when = f"the last {periods}{'' if monitor.time is None else ' up to the alarm'}"
    parts = []
    if _is_of_an_event(monitor):
        parts.append(f"That was in {when}.")
    elif recent is not None and line is None:
        parts.append(f"In {when}, {lowered(words.headline(recent))}.")
    if line is not None:
        figures = words.figures(line)
        since = monitor.since and _in_a_sentence(monitor.since)
        parts += [f"From {since} on, {lowered(figures)}" if since else figures, words.caveat(line)]
    if monitor.series:
        parts.append(f"Furthest off at the alarm: {listed(monitor.series)}.")
    return parts


def _certainty(monitor: MonitorFindings) -> str:
    if monitor.time is not None:
        return (
            f"a forecast that is within {100 * monitor.tolerance:g}% of its promises sets off an alarm at most one "
            "time in twenty, however long it is watched. The figures are of a bad stretch, and may overstate the fault."
        )
    nearness = f" The signs so far come to {percent(monitor.evidence)} of an alarm." if monitor.periods else ""
    return f"this does not prove the forecast right: a small or recent fault takes time to show.{nearness}"


def _next_step(monitor: MonitorFindings) -> str:
    if monitor.time is None:
        if _looks_bad(monitor.bottom_line or monitor.recent):
            return "check the latest data now. The figure is far from its promise, though that may yet be chance."
        return "keep watching as new outcomes come."
    if words.is_certain(monitor.bottom_line):
        return "give the forecast a safety margin (deccal fit), and watch that as new outcomes come (deccal update)."
    when = _in_a_sentence(monitor.since or monitor.time)
    where = " in those series" if monitor.series else ""
    look = f"find out what changed around {when}{where}, in the data or in the world."
    if _is_of_model(monitor):
        return f"{look} Give any wrong rows again, corrected. Then clear the alarm (deccal update --clear-alarm)."
    return f"{look} If the change is real, correct the forecast (deccal fit), and keep that up to date (deccal update)."


def _looks_bad(line: BottomLine | None) -> bool:
    """Periods that were forecast together count as about one, so even a gross fault may raise no alarm at first."""
    if line is None:
        return False
    if line.measure in ("service", "fill_rate"):
        return 1 - line.realised > _FAR * (1 - line.promised)
    return line.promised > 0 and not line.promised / _FAR <= line.realised <= _FAR * line.promised


def _in_a_sentence(time: str) -> str:
    """A bare number needs a word."""
    return f"time {time}" if time.lstrip("-").replace(".", "", 1).isdigit() else time


def _hint(monitor: MonitorFindings) -> str:
    return "" if _is_of_model(monitor) else words.hint(monitor.bottom_line)


def _is_of_an_event(monitor: MonitorFindings) -> bool:
    """Whether there is an alarm that is best told by how often something came."""
    if monitor.time is None or monitor.recent is None:
        return False
    return monitor.recent.measure == "frequency" and monitor.direction not in _OF_COSTS


def _is_of_model(monitor: MonitorFindings) -> bool:
    return not len(monitor.history)


def _evidence(monitor: MonitorFindings) -> list[Block]:
    plots = []
    if len(monitor.history):
        function = "deccal.report.time_plots:evidence"
        plots.append(Plot(function, monitor.history, _PLOT_HEIGHT, {"dated": monitor.dated}, "Evidence so far"))
    text = [
        Paragraph(
            "The monitor bets, period by period, that a loss or the frequency of an event is more than "
            f"{100 * monitor.tolerance:g}% off its promise. The evidence is what it has won."
        ),
        Paragraph(
            "If the forecasts are within that tolerance, the chance that it ever reaches an alarm is at most 5%. "
            "No alarm is no proof that they are."
        ),
        Paragraph(f"Rows: {monitor.rows:,}. Periods: {monitor.periods:,}.", style="note"),
    ]
    return [Paragraph(monitor.sentence), Detail(Figure("The evidence against the forecast over time", plots, text))]
