"""The page's plots. Each draws on the Axes that it is given, and returns it.

Where a model was audited, `before=True` draws the raw forecast on the same scale as the calibrated one.
"""

from itertools import cycle
from typing import Literal

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter
from numpy.typing import NDArray

from deccal.core.errors import InputError
from deccal.core.summary import Summary
from deccal.report import drawing
from deccal.report.drawing import BLUE, GREY, INK, LITERAL, RED, SERIES
from deccal.report.findings import Findings
from deccal.report.formats import frequency, number
from deccal.report.ranking import listed_losses, misled, strongest, worst_parts

__all__ = ["by", "losses", "ratios", "reliability", "rounds", "witness"]

# Along the x-axis of `losses`, where the longest bar is 1.
_WHISKER_END = 1.15
_VALUES_AT = 1.58
_SHARES_AT = 1.9


def losses(report: Findings, ax: Axes, *, before: bool = False, most: int = 6) -> Axes:
    """Promised against realised loss, for the `most` most misled decision makers.

    Each has its own scale, since losses differ in unit. The whisker is the band of the difference.

    Args:
        report: What an audit returned.
        ax: Where to draw.
        before: Whether to draw the raw forecast of an audited model.
        most: How many decision makers to draw.

    Example:
        >>> plots.losses(report, plt.gca(), most=3)
    """
    indices = listed_losses(report, most)
    shown = _side(report, before)
    left = 0.0
    for row, index in enumerate(indices):
        loss = shown.losses[index]
        both = [each.losses[index] for each in (report, report.before or report)]
        size = max(abs(value) for each in both for value in (each.promised, each.realised)) or 1.0
        lengths = np.array([loss.promised, loss.realised]) / size
        floor = -_WHISKER_END if min(min(each.promised, each.realised) for each in both) < 0 else 0.0
        whisker = (lengths[0] + np.array(loss.band) / size).clip(floor, _WHISKER_END)
        left = min(left, floor)
        drawing.row_name(ax, row + 0.36, f"{loss.name} (depends on tails)" if loss.depends_on_tails else loss.name)
        ax.barh([row + 0.5, row + 0.77], lengths, 0.23, color=[GREY, RED if misled(loss) else BLUE])
        ax.plot(whisker, [row + 0.77] * 2, color="black", linewidth=1)
        for value, height in ((loss.promised, 0.51), (loss.realised, 0.78)):
            ax.text(_VALUES_AT, row + height, number(value), ha="right", va="center")
        # A share of a promise near zero, or below it, would say nothing.
        if 0 <= loss.realised < 10 * loss.promised:
            share = f"{loss.realised / loss.promised - 1:+z.0%}"
            ax.text(_SHARES_AT, row + 0.78, share, ha="right", va="center", color=RED if misled(loss) else INK)
    ax.set(xlim=(left, _SHARES_AT), ylim=(max(len(indices), 1), 0))
    drawing.no_frame(ax)
    keys = {GREY: "promised", BLUE: "realised", RED: "clearly off"}
    drawing.legend(ax, [(Patch(color=colour), name) for colour, name in keys.items()], 3)
    return ax


def ratios(report: Findings, ax: Axes, *, before: bool = False) -> Axes:
    """Promised against realised loss at every cost ratio, with a 95% band that holds for all ratios at once.

    Args:
        report: What an audit returned.
        ax: Where to draw.
        before: Whether to draw the raw forecast of an audited model.

    Example:
        >>> plots.ratios(report, plt.gca())
    """
    if not report.ratios:
        raise InputError("This report has no cost ratios to plot. Use the report of an audit.")

    def curves(side: Findings) -> NDArray[np.float64]:
        """Levels, promised and realised losses, and the band's two ends: (5, ratios)."""
        points = [(each.level, each.promised, each.realised, *np.add(each.promised, each.band)) for each in side.ratios]
        return np.array(points).T

    levels, promised, realised, low, high = curves(_side(report, before))
    both = np.array([curves(each)[1:] for each in (report, report.before or report)])
    top = 1.05 * min(both.max(), 2 * both[:, :2].max()) or 1.0
    bottom = min(0.0, 1.05 * both[:, :2].min())
    places = np.arange(1, len(levels) + 1) / (len(levels) + 1)  # a rare event's levels would all lie next to 1
    shade = ax.fill_between(places, low.clip(bottom, top), high.clip(bottom, top), color=BLUE, alpha=0.2, linewidth=0)
    (said,) = ax.plot(places, promised, color=INK, linestyle="--", linewidth=1.5)
    (got,) = ax.plot(places, realised, color=BLUE, linewidth=2)
    costs = "a miss : a false alarm" if report.is_by_class else "a unit short : a unit over"
    ax.set(xlim=(0, 1), ylim=(bottom, top), xlabel=f"Cost of {costs}", ylabel="Loss per row")
    marked = [0, len(levels) // 4, len(levels) // 2, -1 - len(levels) // 4, -1]
    odds = levels[marked] / (1 - levels[marked])
    ax.set_xticks(places[marked], [f"{each:.0f}:1" if each >= 1 else f"1:{1 / each:.0f}" for each in odds])
    ax.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: number(value, 2)))
    ax.spines[["top", "right"]].set_visible(False)
    drawing.legend(ax, [(said, "promised"), (got, "realised"), (shade, "95% band")], 3)
    return ax


def witness(report: Findings, ax: Axes, *, before: bool = False) -> Axes:
    """How often the witness's event was promised and how often it happened. Grey if nothing was found.

    Args:
        report: What an audit returned.
        ax: Where to draw.
        before: Whether to draw the raw forecast of an audited model.

    Example:
        >>> plots.witness(report, plt.gca())
    """
    _, shown = strongest(_side(report, before))
    story = shown.witness
    bars = ax.barh([0, 1], [story.promised, story.happened], 0.7, color=[GREY, RED if shown.miscalibrated else GREY])
    ax.bar_label(bars, [frequency(story.promised), frequency(story.happened)], padding=4, **LITERAL)
    ax.set(xlim=(0, 1.2 * max(story.promised, story.happened, 0.001)), ylim=(1.5, -0.5))
    drawing.no_frame(ax)
    ax.set_yticks([0, 1], ["forecast said", "happened"])
    ax.tick_params(left=False)
    prefix = "" if shown.miscalibrated else "Not a finding: "
    ax.set_xlabel(prefix + drawing.label(story.event, 36 - len(prefix)), loc="left", **LITERAL)
    return ax


def reliability(report: Findings, ax: Axes, *, before: bool = False) -> Axes:
    """A PIT histogram for numbers and vectors; for classes, frequency against probability.

    Args:
        report: What an audit returned.
        ax: Where to draw.
        before: Whether to draw the raw forecast of an audited model.

    Example:
        >>> plots.reliability(report, plt.gca(), before=True)
    """
    shown = _side(report, before)
    if report.is_by_class:
        entries = _class_reliability(shown, ax)
    else:
        entries = _pit_histogram(shown, ax)
        if shown.reliability:
            top = max(max(each.shares) for side in (report, report.before or report) for each in side.reliability)
            ax.set(ylim=(0, 1.1 * top), xlabel="Where the outcome fell in its forecast", ylabel="Share of rows")
        ax.set_xlim(0, 1)
    ax.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0 if ax.get_xlim()[1] == 1 else None))
    ax.spines[["top", "right"]].set_visible(False)
    drawing.legend(ax, entries, 3 if len(entries) > 4 else min(len(entries), 2) or 1)
    return ax


def by(report: Findings, ax: Axes, *, most: int = 12) -> Axes:
    """The gap and its interval for the `most` worst values of `by`.

    Args:
        report: What an audit with `by` returned.
        ax: Where to draw.
        most: How many values to draw.

    Example:
        >>> plots.by(deccal.audit(forecast, outcomes, by=shops), plt.gca())
    """
    parts = worst_parts(report)[:most]
    if not parts:
        raise InputError("This report has no series to plot. Audit with `by`.")
    sides = [each for _, part in parts for each in (part, part.before) if each is not None]
    ends = np.array([0, *(value for each in sides for value in (each.gap, *each.interval))])
    ends = ends[np.isfinite(ends)]
    margin = 0.04 * np.ptp(ends) or 1.0
    limits = ends.min() - margin, ends.max() + margin
    for row, (key, part) in enumerate(parts):
        drawing.row_name(ax, row + 0.45, key)
        marks = [(part, RED if part.miscalibrated else BLUE, 0.65)]
        if part.before is not None:
            marks.append((part.before, GREY, 0.85))
        for each, colour, height in marks:
            ax.plot(np.clip(each.interval, *limits), [row + height] * 2, color=colour, linewidth=2)
            ax.plot(each.gap, row + height, "o", color=colour, markersize=5)
    # In pieces, so that it does not run through the names.
    ax.vlines([0] * len(parts), np.arange(len(parts)) + 0.48, np.arange(len(parts)) + 1, INK, linewidth=1)
    ax.set(xlim=limits, ylim=(len(parts), 0), yticks=[], xlabel="Gap, with its 95% interval")
    ax.xaxis.set_major_locator(MaxNLocator(4))
    ax.spines[["top", "right", "left"]].set_visible(False)
    keys = {RED: "miscalibrated", BLUE: "none found"}
    if report.before is not None:
        keys[GREY] = "before"
    drawing.legend(ax, [(Line2D([], [], color=colour, marker="o"), name) for colour, name in keys.items()], 3)
    return ax


def rounds(summary: Summary, ax: Axes, *, figure: Literal["score", "gap"] = "score") -> Axes:
    """A fit's score after each round, or the gap that each round found. Round 0 is the start.

    Args:
        summary: A model's `summary`.
        ax: Where to draw.
        figure: Which of the two to draw.

    Example:
        >>> plots.rounds(model.summary, plt.gca(), figure="gap")
    """
    if figure not in ("score", "gap"):
        raise InputError(f"figure is {figure!r}. Choose 'score' or 'gap'.")
    points = [(count, getattr(each, figure), each.kept) for count, each in enumerate(summary.history, 1)]
    if figure == "score" and summary.start_score is not None:
        points.insert(0, (0, summary.start_score, summary.changed))
    counts, values, kept = np.array(points, np.float64).reshape(-1, 3).T
    ax.plot(counts, values, color=GREY, linewidth=1)
    entries: list[tuple[Artist, str]] = []
    for chosen, colour, name in ((kept == 1, BLUE, "kept"), (kept == 0, GREY, "not kept")):
        (dots,) = ax.plot(counts[chosen], values[chosen], "o", color=colour, ms=5 if len(points) < 40 else 2)
        entries.append((dots, name))
    if figure == "score" and summary.raw_score is not None:
        entries.append((ax.axhline(summary.raw_score, color=INK, linestyle="--", linewidth=1), "as given"))
    if figure == "gap":
        ax.set_ylim(values.min(initial=0), 1.1 * values.max(initial=0) or 1)
    held_out = "" if summary.raw_score is None else "Held-out "
    ax.set_xlabel("Round (0 is the start)" if 0 in counts else "Round")
    ax.set_ylabel(held_out + summary.score_name if figure == "score" else "Gap on the fitted rows", **LITERAL)
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    ax.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    low, high = ax.get_ylim()
    # Enough digits to tell the ticks apart, where the axis spans little of its own size.
    digits = 2 + int(np.log10(max(abs(low), abs(high), abs(high - low)) / abs(high - low)) + 0.7)
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: number(value, digits)))
    ax.spines[["top", "right"]].set_visible(False)
    drawing.legend(ax, entries, 3)
    return ax


def _class_reliability(report: Findings, ax: Axes) -> list[tuple[Artist, str]]:
    """Draw a dot for each bin of each class's probability, and return the legend's entries."""
    entries: list[tuple[Artist, str]] = []
    for curve, colour in zip(report.reliability, cycle(SERIES)):
        areas = np.sqrt(np.array(curve.shares) * report.rows).clip(max=25) * 4
        ax.scatter(curve.promised, curve.observed, areas, colour, alpha=0.75, linewidths=0, clip_on=False)
        entries.append((Line2D([], [], color=colour, marker="o", linestyle=""), curve.name))
    ax.plot([0, 1], [0, 1], color=INK, linestyle="--", linewidth=1)
    highest = max((max(*curve.promised, *curve.observed) for curve in report.reliability), default=0.0)
    top = 1.2 * highest if 0 < highest < 0.25 else 1.0  # a rare event's dots would all lie in the corner
    ax.set(xlim=(0, top), ylim=(0, 1.05 * top), xlabel="Probability given", ylabel="How often it happened")
    return entries


def _pit_histogram(report: Findings, ax: Axes) -> list[tuple[Artist, str]]:
    """Draw a histogram for each dimension, and return the legend's entries."""
    entries: list[tuple[Artist, str]] = []
    alone = len(report.reliability) == 1
    for curve, colour in zip(report.reliability, cycle(SERIES)):
        steps = ax.stairs(curve.shares, [0, *curve.promised], color=colour, fill=alone, linewidth=2)
        entries.append((steps, curve.name))
    if report.reliability:
        levels = [0, *report.reliability[0].promised]
        ax.stairs(np.diff(levels), levels, baseline=None, color="black", linestyle="--", linewidth=1)
    return entries


def _side(report: Findings, before: bool) -> Findings:
    """The findings before calibration, or after."""
    if not before:
        return report
    if report.before is None:
        raise InputError("This report has no `before`. Leave that out, or use the report of `model.audit`.")
    return report.before
