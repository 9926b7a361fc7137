"""What a report's details open with: whether the promises hold, within how much, and what calibrating saved."""

import math
from typing import Literal

from deccal.core.errors import counted
from deccal.report.findings import Findings, LossFinding
from deccal.report.formats import number, percent
from deccal.report.ranking import sign

Standing = Literal["fail", "hold", "open"]

FAILING_SHARE = 0.05  # a promise that is clearly off by more than this share has failed
_WIDEST_BAND = 0.25  # a wider band says too little for promises to be said to hold
_LARGEST_SHARE = 10  # shares from here up are not spelt out


def standing(report: Findings) -> Standing:
    """Whether the promises clearly fail, clearly hold, or neither."""
    if report.beyond > FAILING_SHARE:
        return "fail"
    if report.within <= _WIDEST_BAND and not _quantiles_are_off(report):
        return "hold"
    return "open"


def headline(report: Findings) -> str:
    """The answer in a few words, with no full stop."""
    subject = "Promises" if report.before is None else "After calibration, promises"
    if standing(report) == "fail":
        return f"{subject} fail{_by_how_much(report)}"
    if _quantiles_are_off(report):
        return "The stated quantiles are off"
    if standing(report) == "open":
        amount = f"up to {rounded_up(report.within)}" if report.within < _LARGEST_SHARE else "any amount"
        return f"{subject} may be off by {amount}"
    holds = f"{subject} hold to within {rounded_up(report.within)}"
    if any(part.miscalibrated for part in report.by.values()) or (report.series and report.series.found):
        return f"{holds} overall, but some series are off"
    return holds


def promises(report: Findings) -> str:
    """What the headline rests on."""
    if not report.losses:
        return "No decision maker is listed."
    count = len(report.losses)
    bounded = report.within < _LARGEST_SHARE
    who = "the listed decision maker" if count == 1 else f"each of the {count} listed decision makers"
    if standing(report) == "fail":
        worst = furthest(report)
        text = f"{worst.name} was promised {number(worst.promised)} per row and got {number(worst.realised)}."
        if count > 1:
            text = f"Furthest off of {count}: {text}"
        if bounded:
            text += f" None is off by more than {rounded_up(report.within)} (95% confidence)."
    elif not bounded:
        text = f"These rows set no useful limit on the mean loss of {who}."
    elif _quantiles_are_off(report):
        text = f"With 95% confidence, {who} gets a mean loss within {rounded_up(report.within)} of their promise."
    else:
        text = f"That is with 95% confidence, for the mean loss of {who}."
    if report.coverage:
        text += " Promises rest on deccal's filling between and beyond the quantiles."
    return text


def furthest(report: Findings) -> LossFinding:
    """The decision maker who is most clearly off, as a share of their promise."""
    return max(report.losses, key=lambda each: (each.beyond, abs(each.realised - each.promised)))


def saving(report: Findings) -> str:
    """What calibrating did to the realised losses and the promises; empty if no model was audited."""
    before = report.before
    if before is None or not report.losses:
        return ""
    pairs = zip(before.losses, report.losses, strict=True)
    changes = [(old.realised, new.change) for old, new in pairs if new.change is not None]
    clauses: list[str] = []
    for direction, verb in ((-1, "cut"), (1, "raised")):
        clear = [(old, change) for old, change in changes if sign(change.interval) == direction]
        if not clear:
            continue
        clause = f"{verb} it" if clauses else f"{verb} realised loss"
        shares = [abs(change.value / old) for old, change in clear if old]
        if shares:
            low = _rounded(min(shares))
            high = _rounded(max(shares))
            clause += f" by {low}" if low == high else f" by {low} to {high}"
        if len(changes) > 1:
            clause += f" for {len(clear)} of {counted(len(changes), 'decision maker')}"
        clauses.append(clause)
    text = f"Calibrating {', and '.join(clauses)}." if clauses else "Calibrating made no clear change to realised loss."
    if standing(before) == "fail":
        text += f" Before, promises failed{_by_how_much(before)}."
    return text


def ceiling(report: Findings) -> str:
    """The ceiling, and what it leaves out."""
    if not math.isfinite(report.ceiling):
        return "These rows set no ceiling on the gap."
    text = f"Ceiling {number(report.ceiling, 2)} (95%), for {report.ceiling_over}. It cannot see a fault inside a cell."
    if report.outside > report.detectable:
        return f"{text} Losses outside the kernel's coordinates have a gap of about {number(report.outside, 2)}."
    return text


def by_at_least(report: Findings) -> str:
    """` by 37% or more`, or nothing if the share is too large to mean anything."""
    return f" by {_rounded_down(report.beyond)} or more" if report.beyond < _LARGEST_SHARE else ""


def _quantiles_are_off(report: Findings) -> bool:
    return bool(report.coverage) and report.miscalibrated


def _by_how_much(report: Findings) -> str:
    some = ", one" if len(report.losses) > 1 else ""
    return by_at_least(report) and f"{some}{by_at_least(report)}"


def rounded_up(share: float) -> str:
    """An upper limit is rounded up, and a lower one down."""
    return f"{math.ceil(share * 100 - 1e-9)}%"


def _rounded_down(share: float) -> str:
    return f"{math.floor(share * 100 + 1e-9)}%"


def _rounded(share: float) -> str:
    return percent(share) if share >= 0.001 else "under 0.1%"
