"""What a report opens with: whether the promises hold, within how much, and what calibrating saved."""

import math
from typing import Literal

from deccal.core.errors import counted
from deccal.report.findings import Findings, LossFinding
from deccal.report.formats import number, percent
from deccal.report.ranking import side

Standing = Literal["fail", "hold", "open"]

_MATTERS = 0.05  # a promise that is clearly off by more than this share has failed
_TELLS = 0.25  # a wider band says too little for promises to be said to hold
_VAST = 10  # shares from here up are not spelt out


def standing(report: Findings) -> Standing:
    if report.beyond > _MATTERS:
        return "fail"
    return "hold" if report.within <= _TELLS and not (report.coverage and report.miscalibrated) else "open"


def headline(report: Findings) -> str:
    """The answer in a few words, with no full stop."""
    subject = "Promises" if report.before is None else "After calibration, promises"
    if standing(report) == "fail":
        return f"{subject} fail{_by(report)}"
    if report.coverage and report.miscalibrated:
        return "The stated quantiles are off"
    if standing(report) == "open":
        return f"{subject} may be off by {f'up to {_up(report.within)}' if report.within < _VAST else 'any amount'}"
    apart = any(each.miscalibrated for each in report.by.values()) or (report.series and report.series.found)
    return f"{subject} hold to within {_up(report.within)}{' overall, but some series are off' if apart else ''}"


def promises(report: Findings) -> str:
    """What the headline rests on."""
    if not report.losses:
        return "No decision maker is listed."
    count, limit = len(report.losses), report.within < _VAST
    who = "the listed decision maker" if count == 1 else f"each of the {count} listed decision makers"
    if standing(report) == "fail":
        worst, opening = furthest(report), f"Furthest off of {count}: " if count > 1 else ""
        told = f"{opening}{worst.name} was promised {number(worst.promised)} per row and got {number(worst.realised)}."
        told += f" None is off by more than {_up(report.within)} (95% confidence)." if limit else ""
    elif not limit:
        told = f"These rows set no useful limit on the mean loss of {who}."
    elif report.coverage and report.miscalibrated:
        told = f"With 95% confidence, {who} gets a mean loss within {_up(report.within)} of their promise."
    else:
        told = f"That is with 95% confidence, for the mean loss of {who}."
    return f"{told} Promises rest on deccal's filling between and beyond the quantiles." if report.coverage else told


def furthest(report: Findings) -> LossFinding:
    """The decision maker who is most clearly off, as a share of their promise."""
    return max(report.losses, key=lambda each: (each.beyond, abs(each.realised - each.promised)))


def saving(report: Findings) -> str:
    """What calibrating did to the realised losses and the promises; empty if no model was audited."""
    if (before := report.before) is None or not report.losses:
        return ""
    pairs = [(old.realised, new.change) for old, new in zip(before.losses, report.losses, strict=True) if new.change]
    sides = [side(change.interval) for _, change in pairs]
    told = "Calibrating made no clear change to realised loss."
    if any(sides):
        clauses = list[str]()
        for sign, verb in ((-1, "cut"), (1, "raised")):
            if clear := [pair for pair, each in zip(pairs, sides, strict=True) if each == sign]:
                who = f" for {len(clear)} of {counted(len(pairs), 'decision maker')}" * (len(pairs) > 1)
                shares = [abs(change.value / old) for old, change in clear if old]
                by = f" by {' to '.join(dict.fromkeys(map(_near, (min(shares), max(shares)))))}" if shares else ""
                clauses.append(f"{verb} {'it' if clauses else 'realised loss'}{by}{who}")
        told = f"Calibrating {', and '.join(clauses)}."
    if standing(before) == "fail":
        return f"{told} Before, promises failed{_by(before)}."
    return told


def ceiling(report: Findings) -> str:
    """The ceiling, and what it leaves out."""
    if not math.isfinite(report.ceiling):
        return "These rows set no ceiling on the gap."
    told = f"Ceiling {number(report.ceiling, 2)} (95%), for {report.ceiling_over}. It cannot see a fault inside a cell."
    if report.outside > report.detectable:
        return f"{told} Losses outside the kernel's coordinates have a gap of about {number(report.outside, 2)}."
    return told


def _by(report: Findings) -> str:
    some = ", one" if len(report.losses) > 1 else ""
    return f"{some} by {_down(report.beyond)} or more" if report.beyond < _VAST else ""


def _up(share: float) -> str:
    """An upper limit is rounded up, and a lower one down."""
    return f"{math.ceil(share * 100 - 1e-9)}%"


def _down(share: float) -> str:
    return f"{math.floor(share * 100 + 1e-9)}%"


def _near(share: float) -> str:
    return percent(share) if share >= 0.001 else "under 0.1%"
