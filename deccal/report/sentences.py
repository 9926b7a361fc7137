"""An audit's sentences, which its document and its JSON share. Names are left as they are: renderers escape them."""

import math

from deccal.core.errors import counted
from deccal.core.summary import Summary
from deccal.report.findings import Coverage, Findings, SeriesCheck
from deccal.report.formats import chance, number, percent, span
from deccal.report.ranking import sign, strongest

_MOST_UNITS = 4
_SCORE_CHANGES = {-1: "better", 0: "no clear change", 1: "worse"}


def meaning(report: Findings) -> str:
    """What the verdict means."""
    found = sum(part.miscalibrated for part in report.by.values())
    the = "The" if report.before is None else "After calibration, the"
    if found:
        return f"{the} forecast misleads someone in {found} of {len(report.by)} series."
    if report.series is not None and report.series.found:
        return f"{the} forecast misleads someone in some series."
    if report.miscalibrated:
        return f"{the} forecast misleads someone."
    return f"{the} search found no fault beyond chance."


def gap(report: Findings) -> str:
    """The gap, its interval and its p-value."""
    p_value = _p(report.p_value)
    figures = f"{number(report.gap, 2)} (95% interval {span(report.interval)})"
    what = "coverage gap" if report.coverage else "gap"
    if report.by or (report.series is not None and report.series.p_value is not None):
        return f"Pooled {what} {figures}; lowest corrected {p_value}."
    return f"{what.capitalize()} {figures}, {p_value}."


def detectable(report: Findings) -> str:
    """The detectable gap alone, as a number or a word."""
    return number(report.detectable, 2) if math.isfinite(report.detectable) else "unbounded"


def warning(report: Findings) -> str:
    """That the test has limited power, and how limited."""
    if not math.isfinite(report.detectable):
        return "A search can miss, and on so little evidence no gap of any size is detectable."
    cost = "a worse case" if report.miscalibrated else "a real fault"
    few = " and ".join(report.too_few)
    scope = f" With too few {few} to compare, the verdict holds for these alone." if few else ""
    return f"A search can miss {cost}. The detectable gap was {detectable(report)} (80% power).{scope}"


def unit(report: Findings) -> str:
    """What the gap is measured in."""
    if report.coverage:
        return "A coverage gap is a misjudged chance per row. Only the stated quantiles are tested."
    opening = "A gap is misjudged loss per row, for losses of a standard size"
    if not report.unit:
        return f"{opening} over the {'label sets' if report.labels else 'classes'}."
    units = " and ".join(number(each).removesuffix(".00") for each in report.unit[:_MOST_UNITS])
    more = f" for the first {_MOST_UNITS} dimensions" if len(report.unit) > _MOST_UNITS else ""
    return f"{opening}, with outcomes in units of {units}{more} (their 1st to 99th percentile)."


def rows(report: Findings) -> str:
    """How many rows were searched, measured and left out."""
    left_out = f"; {report.left_out:,} more left out for missing values" if report.left_out else ""
    return (
        f"{counted(report.rows, 'row')} ({report.searched_rows:,} searched, "
        f"{report.measured_rows:,} measured){left_out}."
    )


def score(report: Findings) -> str:
    """The score, and with a model whether calibrating helped it."""
    name = capitalised(report.score_name)
    if report.before is None or report.score_change is None:
        return f"{name} {number(report.score, 4)}."
    change = report.score_change.interval
    reading = _SCORE_CHANGES[sign(change)]
    return (
        f"{name} {number(report.before.score, 4)} before, {number(report.score, 4)} after: "
        f"{reading} (change {span(change, signed=True)})."
    )


def story(report: Findings) -> str:
    """The witness. A search always ends somewhere, so this says when its result is not significant."""
    key, part = strongest(report)
    if not part.miscalibrated:
        return f"Not a finding, only the search's best try: {lowered(str(part.witness))}"
    return str(part.witness) if key is None else f"In series {key}: {lowered(str(part.witness))}"


def series(check: SeriesCheck) -> str:
    """What the test by series found."""
    if check.p_value is None:
        return "The series could not be compared: that takes several, each with rows to learn from and rows to test on."
    if check.found:
        return f"Faults differ among the {check.count:,} series ({_p(check.p_value)})."
    return f"No fault was found that differs among the {check.count:,} series ({_p(check.p_value)})."


def coverage(report: Findings, most: int) -> str:
    """Each level's coverage, or that of `most` levels from the first to the last."""
    count = len(report.coverage)
    indices = sorted({round(step * (count - 1) / (most - 1)) for step in range(most)})
    shown = [report.coverage[index] for index in indices]
    which = "level" if len(shown) == count else f"level ({len(shown)} of {count:,})"
    figures = ", ".join(f"{level(each)} → {_covered(each)}" for each in shown)
    return f"Coverage by {which}: {figures}."


def level(each: Coverage) -> str:
    """A quantile's level, with all its digits."""
    return f"{100 * each.level:g}%"


def _covered(each: Coverage) -> str:
    """A range, where outcomes that equal the quantile make one."""
    return " to ".join(dict.fromkeys(map(percent, (each.below, each.at_most))))


def bound(report: Findings) -> str:
    """An exact auditor's bound and what it covers; empty if there is none."""
    if report.bound is None:
        return ""
    rules = report.bound_over or "the rules that the auditor tried"
    if not math.isfinite(report.bound):
        return f"The auditor proved no bound on the gap over {rules}."
    return f"Bound: on the searched rows, no gap exceeds {number(report.bound)} among {rules}."


def fit(summary: Summary, refitted: bool) -> list[str]:
    """What the pooled fit chose and gained. `refitted` says whether any series' own fit changes its forecasts."""
    if summary.changed or not refitted:
        return summary.sentences()
    return [
        f"Calibrated on {counted(summary.rows, 'row')}. Some series are changed by fits of their own. "
        "The pooled fit, which serves series that have none, changes nothing."
    ]


def capitalised(text: str) -> str:
    """Unlike `str.capitalize`, this leaves the other letters alone, as in CRPS."""
    return text[:1].upper() + text[1:]


def _p(p_value: float) -> str:
    return f"p = {chance(p_value)}".replace("= <", "< ")


def lowered(sentence: str) -> str:
    return sentence[:1].lower() + sentence[1:]
