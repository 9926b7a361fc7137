"""A monitor's report: its verdict, and how the evidence grew."""

from typing import Protocol

from deccal.core.arrays import Array
from deccal.report.document import Detail, Document, Figure, Paragraph, Plot, Section

_PLOT_HEIGHT = 2.6


class MonitorFindings(Protocol):
    """What a report needs of `deccal.Monitor`, which lies in a higher layer."""

    @property
    def alarm(self) -> bool: ...
    @property
    def sentence(self) -> str: ...
    @property
    def tolerance(self) -> float: ...
    @property
    def rows(self) -> int: ...
    @property
    def periods(self) -> int: ...
    @property
    def history(self) -> Array: ...


def monitor_document(monitor: MonitorFindings, *, dated: bool) -> Document:
    """The document of a monitor. A terminal shows only its sentence.

    Args:
        monitor: The verdict.
        dated: Whether the times in its `history` are seconds since 1970.
    """
    title = f"Monitor: {'alarm' if monitor.alarm else 'no alarm'}"
    plots = []
    if len(monitor.history):
        function = "deccal.report.time_plots:evidence"
        plots.append(Plot(function, monitor.history, _PLOT_HEIGHT, {"dated": dated}, "Evidence so far"))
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
    figure = Figure("The evidence against the forecast over time", plots, text)
    return Document(
        title=title,
        opening=[Detail(Paragraph(title, style="headline")), Paragraph(monitor.sentence, style="lead")],
        sections=[Section("How the evidence grew", [Detail(figure)])],
        alarm=monitor.alarm,
    )
