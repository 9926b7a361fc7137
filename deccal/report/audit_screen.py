"""An audit's first screen, for a manager: the answer, how sure it is, what matters most, and what to do next.

It uses none of deccal's own terms.
"""

from deccal.core.errors import listed
from deccal.report import answer, audit_tables, sentences
from deccal.report import bottom_line_words as words
from deccal.report.bottom_line import Part
from deccal.report.document import Block, Detail, Paragraph, Section, labelled
from deccal.report.findings import Change, Findings, LabelFinding
from deccal.report.formats import number, percent
from deccal.report.ranking import sign

_NAMED = 5
_OVERSTATED = "These were picked as the worst, so their figures may overstate the fault."
_WIDEST_FOR_TARGETS = 0.05  # an interval that reaches further from the promised service says too little


def opening(report: Findings) -> list[Block]:
    correction = []
    if report.before is not None:
        correction = [labelled("Before the correction:", *_before(report, report.before), _harm_to_others(report))]
    return [
        Detail(Paragraph("Forecast audit", style="note")),
        Paragraph(headline(report), style="headline"),
        Paragraph(*_answer(report), style="lead"),
        *correction,
        labelled("How sure:", *_certainty(report)),
        labelled("What to do:", _next_step(report), words.hint(report.bottom_line)),
    ]


def sections(report: Findings) -> list[Section]:
    line = report.bottom_line
    if line is None:
        return []
    note = _OVERSTATED if _has_fault(report) else "These differences may be chance."
    labels = _labels_in_the_lead(report)
    if labels:
        return [Section("Which labels are off most?", [audit_tables.labels(labels, _NAMED)])]
    return words.sections(line, note, named_first=not _leads(report))


def headline(report: Findings) -> str:
    """The answer in a few words, with no full stop."""
    text = _headline(report)
    if report.before is None:
        return text
    change = _change(report)
    old = report.before.bottom_line
    if change is None or old is None or not old.realised or not sign(change.interval):
        return f"With deccal's correction, {sentences.lowered(text)}"
    verb = "cut" if change.value < 0 else "raised"
    effect = f"The correction {verb} costs by {percent(abs(change.value / old.realised))}"
    if len(report.losses) > 1:
        effect += " in one case"
    return f"{effect}, but {sentences.lowered(text)}" if change.value < 0 and _has_fault(report) else effect


def is_bad_news(report: Findings) -> bool:
    return answer.standing(report) == "fail" or _is_far_off(report)


def _headline(report: Findings) -> str:
    line = report.bottom_line
    if line is not None and _leads(report):
        return words.headline(line)
    if _is_by_series(report):
        return "The forecast is off in some series"
    if _labels_in_the_lead(report):
        return "The forecast is off for some labels"
    if _has_fault(report) and _costs_little(report):
        return f"The forecast is off, but costs are within {answer.rounded_up(report.within)} of its promise"
    if _has_fault(report):
        return "The forecast is off for some decisions"
    if line is not None and sign(line.interval):
        return words.headline(line)
    if _says_enough(report):
        return "No fault was found in the forecast"
    return "No fault was found, but these rows leave room for a large one"


def _answer(report: Findings) -> list[str]:
    line = report.bottom_line
    parts = []
    if line is not None:
        parts += [words.figures(line, after_headline=_headline(report) == words.headline(line)), words.caveat(line)]
    if line is not None and line.is_stated and len(report.losses) > 1:
        parts.append(f"That is for {line.subject!r}, the furthest off of your {len(report.losses)} cases.")
    if _leads(report):
        return parts
    named = [each.name for each in _standing_out(report)] or [each.name for each in _labels_in_the_lead(report)]
    if named:
        parts.insert(0, f"These stand out: {listed(named, _NAMED)}.")
    elif report.miscalibrated:
        parts.insert(0, f"One case, measured on a sample: {sentences.lowered(sentences.story(report))}")
    if answer.standing(report) == "fail" and not (line and line.is_stated):
        parts.append(f"For some choices of costs, what was paid differs from the promise{answer.by_at_least(report)}.")
    return parts


def _before(report: Findings, before: Findings) -> list[str]:
    """What the forecast did as it was given, and what the correction saved."""
    if before.bottom_line is None:
        return [f"{sentences.lowered(_headline(before))}."]
    parts = [f"{sentences.lowered(words.headline(before.bottom_line))}."]
    line = report.bottom_line
    change = _change(report)
    if line is None or change is None:
        return parts
    low, high = sorted(map(abs, change.interval))
    if not sign(change.interval):
        return [*parts, "The correction made no clear change to what was really paid."]
    verb = "saved" if change.value < 0 else "added"
    old = before.bottom_line.realised
    share = f" ({percent(abs(change.value / old))})" if old else ""
    total = "" if line.weight is None else f", or {words.amount(abs(change.value) * line.weight)} in all"
    sure = f"with 95% confidence {number(low)} to {number(high)} a row"
    return [*parts, f"The correction {verb} {number(abs(change.value))} a row{share}{total}: {sure}."]


def _harm_to_others(report: Findings) -> str:
    line = report.bottom_line
    if line is None or not line.is_stated or line.measure != "cost":
        return ""
    changed = [(each.name, each.change) for each in report.losses if each.name != line.subject]
    harmed = [name for name, change in changed if change is not None and sign(change.interval) > 0]
    return f"It raised costs for {listed(harmed, _NAMED)}." if harmed else ""


def _certainty(report: Findings) -> list[str]:
    line = report.bottom_line
    parts = [] if line is None else [sentences.lowered(words.certainty(line))]
    if _has_fault(report) and line is not None and not _leads(report):  # the interval is then not of the fault
        parts = ["chance is unlikely to explain the fault.", f"As for the figure of all rows: {parts[0]}"]
    elif _has_fault(report):
        parts.append("Chance is unlikely to explain the fault.")
    else:
        parts.append("The audit does not prove the forecast right: a small fault, or one in a few rows, can go unseen.")
    if report.too_few:
        parts.append(f"With so few {' and '.join(report.too_few)}, this may not hold for others.")
    return parts


def _next_step(report: Findings) -> str:
    if _effect(report) > 0:
        return "use the forecast as it was given, and fit the correction again on recent rows (deccal fit)."
    is_off = report.bottom_line is not None and sign(report.bottom_line.interval)
    if not (_has_fault(report) or is_off):
        if not _says_enough(report):
            return "audit again with more rows, or a longer stretch of time."
        if report.before is None:
            return "go on using the forecast, and check it as new outcomes come (deccal monitor)."
        return "use the correction, and keep it up to date as new outcomes come (deccal update)."
    if report.before is not None:
        more = "--series" if _is_by_series(report) else "--context"
        first = "use the correction, since it helps, but bring it" if _effect(report) < 0 else "bring the correction"
        return f"{first} up to date (deccal update). If it was fitted without {more}, try a fit with that."
    command = "deccal fit --series" if _is_by_series(report) else "deccal fit"
    if is_bad_news(report):
        return f"correct the forecast before you plan by it ({command}), and see what that saves (deccal backtest)."
    return f"see whether a correction ({command}) would pay, with deccal backtest."


def _change(report: Findings) -> Change | None:
    """In what the user pays, if that is the bottom line."""
    line = report.bottom_line
    if line is None or line.measure != "cost" or not line.is_stated:
        return None
    return next(each.change for each in report.losses if each.name == line.subject)


def _effect(report: Findings) -> int:
    """−1 if a correction clearly helped, 1 if it clearly harmed, and otherwise 0."""
    change = _change(report) or report.score_change
    return 0 if change is None else sign(change.interval)


def _is_far_off(report: Findings) -> bool:
    """Whether the bottom line clearly misses its promise by enough to matter. A share is judged by its rarer side."""
    line = report.bottom_line
    if line is None or not sign(line.interval) or (line.is_filled_in and not report.miscalibrated):
        return False
    size = abs(line.promised) if line.measure == "cost" else min(line.promised, 1 - line.promised)
    return min(map(abs, line.interval)) > answer.FAILING_SHARE * size


def _leads(report: Findings) -> bool:
    """Whether the figure for all rows is the news. It is not if a few series that stand out make up most of it."""
    line = report.bottom_line
    if line is None or not _is_far_off(report):
        return False
    named = _standing_out(report)
    is_few = len(named) <= min(_NAMED, len(line.series) / 2)
    return not (is_few and sum(each.excess for each in named) * line.excess > line.excess**2 / 2)


def _standing_out(report: Findings) -> list[Part]:
    if report.bottom_line is None or not _is_by_series(report):
        return []
    return [each for each in report.bottom_line.series if each.stands_out]


def _labels_in_the_lead(report: Findings) -> list[LabelFinding]:
    """The labels that mislead, unless the figure for all rows or some series are the news."""
    if _leads(report) or _is_by_series(report):
        return []
    return [each for each in report.labels if each.misleads]


def _is_by_series(report: Findings) -> bool:
    return any(part.miscalibrated for part in report.by.values()) or bool(report.series and report.series.found)


def _has_fault(report: Findings) -> bool:
    return report.miscalibrated or is_bad_news(report)


def _costs_little(report: Findings) -> bool:
    """Whether the promises for the user's own costs are shown to hold closely."""
    line = report.bottom_line
    is_of_costs = line is not None and line.is_stated and line.measure == "cost"
    return is_of_costs and answer.standing(report) == "hold" and report.within <= answer.FAILING_SHARE


def _says_enough(report: Findings) -> bool:
    line = report.bottom_line
    if line is not None and line.is_stated and line.measure != "cost":
        return max(map(abs, line.interval)) <= _WIDEST_FOR_TARGETS
    return answer.standing(report) == "hold"
