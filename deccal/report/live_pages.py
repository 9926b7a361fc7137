"""A backtest and a monitor's verdict as HTML, with their plots over time."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import FuncFormatter, MaxNLocator

from deccal.core.arrays import Array
from deccal.report import backtest_words, drawing
from deccal.report.backtest_findings import BacktestFindings
from deccal.report.drawing import BLUE, GREY, INK, RED
from deccal.report.formats import number
from deccal.report.page import filled_in, picture_of

_HEIGHT = 2.6
_MOST_POINTS = 2000


def backtest_html(found: BacktestFindings, *, whole: bool = False) -> str:
    """The body, with styles that reach nothing outside it; or the `whole` document, which needs no other file."""
    pictures = {
        "saving": [picture_of(partial(_saving, found), _HEIGHT, "Saved so far")],
        "promise": [picture_of(partial(_promise, found), _HEIGHT, "Loss per row")],
    }
    title = f"Backtest: {backtest_words.verdict(found)}"
    values = {"found": found, "tell": backtest_words, "pictures": pictures, "title": title}
    return filled_in("titled.html" if whole else "backtest.html", body="backtest.html", **values)


def monitor_html(monitor: object, title: str, history: Array, dated: bool, *, whole: bool = False) -> str:
    """`history` is each period's time and evidence."""
    pictures = [picture_of(partial(_evidence, history, dated), _HEIGHT, "Evidence so far")] if len(history) else []
    values = {"monitor": monitor, "pictures": pictures, "title": title}
    return filled_in("titled.html" if whole else "monitor.html", body="monitor.html", **values)


def _times(found: BacktestFindings) -> np.ndarray:
    return _read([each.time for each in found.periods])


def _read(times: Sequence[float | str]) -> np.ndarray:
    if isinstance(times[0], str):
        return np.array([str(each).removesuffix(" UTC") for each in times], "datetime64[us]")
    return np.array(times)


def _saving(found: BacktestFindings, ax: Axes) -> Axes:
    times = _times(found)
    end = _read([found.last if times.dtype.kind == "M" else float(found.last)])
    if len(times) > 1 and end[0] == times[-1]:  # the last period has one time, and needs a width like the others'
        end = end + (times[-1] - times[-2])
    times = np.r_[times, end]
    saved = np.cumsum([0, *((each.against - each.realised) * each.weight for each in found.periods)])
    ax.axhline(0, color=INK, linewidth=0.8)
    for among, colour in ((saved >= 0, BLUE), (saved <= 0, RED)):
        ax.fill_between(times, saved, where=among.tolist(), interpolate=True, color=colour, alpha=0.15, linewidth=0)
    ax.plot(times, saved, color=BLUE if saved[-1] >= 0 else RED)
    return _over_time(ax, times)


def _promise(found: BacktestFindings, ax: Axes) -> Axes:
    times, entries = _times(found), []
    styles = {"against": (GREY, "-"), "promised": (INK, "--"), "realised": (BLUE, "-")}
    for name, (colour, dashes) in styles.items():
        values = [getattr(each, name) for each in found.periods]
        (line,) = ax.plot(times, values, dashes, color=colour, linewidth=1.3, marker="o" if len(times) == 1 else "")
        entries.append((line, name.replace("against", "rival")))
    ax.set_ylim(bottom=min(0, ax.get_ylim()[0]))
    drawing.legend(ax, entries[::-1], 3)
    return _over_time(ax, times)


def _evidence(history: Array, dated: bool, ax: Axes) -> Axes:
    times, evidence = history[:: -max(1, len(history) // _MOST_POINTS)][::-1].T
    times = np.rint(times * 1e6).astype(np.int64).astype("datetime64[us]") if dated else times
    (line,) = ax.plot(times, evidence, color=BLUE, marker="o", markevery=[-1], markersize=4)
    drawing.legend(ax, [(line, "evidence"), (ax.axhline(1, color=RED, linestyle="--"), "alarm")], 2)
    _over_time(ax, times).set_yscale("log")
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    ax.yaxis.set_minor_formatter(FuncFormatter(lambda *_: ""))
    return ax


def _over_time(ax: Axes, times: np.ndarray) -> Axes:
    if times.dtype.kind == "M":
        ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=6))  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    else:
        ax.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    ax.yaxis.set_major_locator(MaxNLocator(5))
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: number(value)))
    ax.spines[["top", "right"]].set_visible(False)
    return ax
