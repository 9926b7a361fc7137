"""The plots over time of a backtest and a monitor. Each draws on the Axes that it is given, and returns it."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter, PercentFormatter

from deccal.core.arrays import Array
from deccal.report import drawing
from deccal.report.backtest_findings import BacktestFindings, Measure
from deccal.report.drawing import BLUE, GREY, INK, RED
from deccal.report.formats import number

_MOST_POINTS = 2000


def saving(backtest: BacktestFindings, ax: Axes) -> Axes:
    """The cumulative saving against the rival."""
    times = _as_times([each.time for each in backtest.periods])
    end = _as_times([backtest.last if times.dtype.kind == "M" else float(backtest.last)])
    if len(times) > 1 and end[0] == times[-1]:  # the last period has one time, and needs a width like the others'
        end = end + (times[-1] - times[-2])
    times = np.r_[times, end]
    saved = np.cumsum([0, *((each.against - each.realised) * each.weight for each in backtest.periods)])
    ax.axhline(0, color=INK, linewidth=0.8)
    for where, colour in ((saved >= 0, BLUE), (saved <= 0, RED)):
        ax.fill_between(times, saved, where=where.tolist(), interpolate=True, color=colour, alpha=0.15, linewidth=0)
    ax.plot(times, saved, color=BLUE if saved[-1] >= 0 else RED)
    _format_axes(ax, times)
    return ax


def promise(backtest: BacktestFindings, ax: Axes) -> Axes:
    """Each period's promised and realised loss, and the rival's."""
    times = _as_times([each.time for each in backtest.periods])
    curves = [
        ("rival", [each.against for each in backtest.periods], GREY, "-"),
        ("promised", [each.promised for each in backtest.periods], INK, "--"),
        ("realised", [each.realised for each in backtest.periods], BLUE, "-"),
    ]
    _draw_curves(ax, times, curves)
    ax.set_ylim(bottom=min(0, ax.get_ylim()[0]))
    return ax


def service(backtest: BacktestFindings, ax: Axes, *, measure: Measure) -> Axes:
    """The service that each side gave in each period, and that which was asked for."""
    found = {period.time: each for period in backtest.periods for each in period.targets if each.measure == measure}
    curves = [
        ("rival", [each.against for each in found.values()], GREY, "-"),
        ("asked", [each.asked for each in found.values()], INK, "--"),
        ("deccal", [each.reached for each in found.values()], BLUE, "-"),
    ]
    _draw_curves(ax, _as_times(list(found)), curves)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return ax


def evidence(history: Array, ax: Axes, *, dated: bool) -> Axes:
    """A monitor's evidence on a log scale. `history` is each period's time and evidence: (periods, 2)."""
    stride = max(1, len(history) // _MOST_POINTS)
    times, values = history[::-stride][::-1].T  # thinned from the end, so that the last period stays
    if dated:
        times = np.rint(times * 1e6).astype(np.int64).astype("datetime64[us]")
    (line,) = ax.plot(times, values, color=BLUE, marker="o", markevery=[-1], markersize=4)
    threshold = ax.axhline(1, color=RED, linestyle="--")
    drawing.legend(ax, [(line, "evidence"), (threshold, "alarm")], 2)
    _format_axes(ax, times)
    ax.set_yscale("log")
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    ax.yaxis.set_minor_formatter(NullFormatter())
    return ax


def _draw_curves(ax: Axes, times: np.ndarray, curves: Sequence[tuple[str, Sequence[float], str, str]]) -> None:
    """Each curve is a name, its values, a colour and a line style. The last is drawn on top, and named first."""
    entries = []
    for name, values, colour, dashes in curves:
        (line,) = ax.plot(times, values, dashes, color=colour, linewidth=1.3, marker="o" if len(times) == 1 else "")
        entries.append((line, name))
    drawing.legend(ax, entries[::-1], len(entries))
    _format_axes(ax, times)


def _as_times(times: Sequence[float | str]) -> np.ndarray:
    if isinstance(times[0], str):
        return np.array([str(each).removesuffix(" UTC") for each in times], "datetime64[us]")
    return np.array(times)


def _format_axes(ax: Axes, times: np.ndarray) -> None:
    if times.dtype.kind == "M":
        locator = AutoDateLocator(minticks=3, maxticks=6)  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    else:
        ax.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    ax.yaxis.set_major_locator(MaxNLocator(5))
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: number(value)))
    ax.spines[["top", "right"]].set_visible(False)
