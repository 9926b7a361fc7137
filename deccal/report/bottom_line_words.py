"""A bottom line in a manager's words, for the first screen of an audit and of a monitor."""

import math
from collections.abc import Sequence

from deccal.core.errors import counted
from deccal.report.bottom_line import BottomLine, Part
from deccal.report.document import Block, Detail, Section, Table
from deccal.report.formats import number, percent, rate
from deccal.report.sentences import capitalised

_SHOWN = 5
_WHOLE = (10, 999_999)  # the totals that are written as whole numbers
_GROSS = 50  # times a promise, beyond which a ratio says nothing more
_MEASURES = {"service": "Service", "fill_rate": "The fill rate"}
_NOUNS = {"cost": "Cost a row", "service": "Service", "fill_rate": "Fill rate", "frequency": "Share"}
_EXCESS_HEADINGS = {
    "cost": "Extra cost\nin all",
    "service": "Extra rows\nshort",
    "fill_rate": "Extra units\nshort",
    "frequency": "Extra\ncases",
}


def headline(line: BottomLine) -> str:
    """What came against what was promised, with no full stop."""
    if line.measure == "cost":
        return f"Costs were {_against(line.realised, line.promised)}"
    realised = rate(line.realised)
    promised = rate(line.promised)
    if line.measure == "frequency":
        return f"{capitalised(line.subject)} in {realised} of rows, where the forecast said {promised}"
    if is_certain(line):
        return f"{_MEASURES[line.measure]} was {realised}, with the forecast taken as certain"
    return f"{_MEASURES[line.measure]} was {realised}, where the forecast promised {promised}"


def figures(line: BottomLine, *, after_headline: bool = False) -> str:
    """The same with totals, for a line whose rows are known. `after_headline` leaves out the shares that it has."""
    rows = _rows(line)
    if line.measure == "cost":
        how = "" if line.is_stated else f", with the loss {line.subject},"
        side = "more" if line.excess > 0 else "less"
        total = f"{amount(abs(line.excess))} {side} than" if line.excess else "as"
        return (
            f"Acting on the forecast{how} cost {number(line.realised)} a row, where it promised "
            f"{number(line.promised)}. Over {rows}, that is {total} planned."
        )
    realised = rate(line.realised)
    promised = rate(line.promised)
    if line.measure == "frequency":
        came, expected = (_count((line.weight or 0) * each) for each in (line.realised, line.promised))
        if after_headline:
            return f"That is {came} of {rows}, where it expected {expected}."
        return (
            f"{capitalised(line.subject)} in {came} of {rows} ({realised}), where the forecast expected {expected} "
            f"({promised})."
        )
    asked = f"{100 * (line.asked or line.promised):.4g}%"
    side = "more" if line.excess < 0 else "fewer"
    if line.measure == "fill_rate":
        orders = f"Orders for a fill rate of {asked}"
        extra = f"{amount(abs(line.excess))} {side} units short than planned"
        if after_headline:
            return f"{orders} left {extra}, in {rows}."
        return f"{orders} met {realised} of demand in {rows}, with {promised} promised: {extra}."
    whole = f" of {line.subject}" if line.subject and not line.is_stated else ""
    orders = f"{'Orders' if line.is_stated else 'Amounts planned'} for {asked} service{whole}"
    short, planned = (_count((line.weight or 0) * (1 - each)) for each in (line.realised, line.promised))
    if is_certain(line) and not line.is_stated:
        return f"Planning for just the forecast{whole} fell short in {short} of {rows}."
    if after_headline:
        return f"{orders} fell short in {short} of {rows}, where it expected {planned}."
    return f"{orders} were enough in {realised} of {rows}, where the forecast promised {promised}."


def is_certain(line: BottomLine | None) -> bool:
    """Whether the forecast allowed for no error, and erred."""
    return line is not None and line.is_point and line.realised != line.promised


def caveat(line: BottomLine) -> str:
    if is_certain(line):
        return "The forecast allows for no error, so it gives no safety margin."
    if line.is_filled_in:
        return "The forecast gives only some levels, so its promise rests on how deccal fills in the rest."
    return ""


def hint(line: BottomLine | None) -> str:
    return "" if line is not None and line.is_stated else "To see this in money, state your costs with --loss."


def certainty(line: BottomLine) -> str:
    """The interval."""
    low, high = line.interval
    if not (math.isfinite(low) and math.isfinite(high)):
        return "These rows are too few or too alike to tell the figure from chance."
    if line.measure != "cost":
        least, most = (rate(min(max(line.promised + each, 0.0), 1.0)) for each in (low, high))
        return f"With 95% confidence, the true {_NOUNS[line.measure].lower()} is between {least} and {most}."
    if low >= 0:
        span = f"{number(low)} to {number(high)} a row above"
    elif high <= 0:
        span = f"{number(-high)} to {number(-low)} a row below"
    else:
        span = f"between {number(-low)} a row below and {number(high)} above"
    return f"With 95% confidence, the true cost is {span} the promise."


def sections(line: BottomLine, note: str, *, named_first: bool) -> list[Section]:
    """The series and the actions that matter most. A terminal shows the actions only where there are no series.

    Args:
        line: The figures.
        note: What to say under each table.
        named_first: Whether the series that stand out come before those with a larger excess.
    """
    found = []
    if len(line.series) > 1:
        series = sorted(line.series, key=lambda each: named_first and not each.stands_out)
        found.append(Section("Which series matter most?", [_table(line, "Series", series, note)]))
    if len(line.actions) > 1:
        question, heading = _action_words(line)
        table: Block = _table(line, heading, line.actions, note)
        found.append(Section(question, [Detail(table) if found else table]))
    return found


def amount(value: float, *, signed: bool = False) -> str:
    """A total, with decimals only if it is small."""
    return _count(value, signed=signed) if _WHOLE[0] <= abs(value) < _WHOLE[1] else number(value, signed=signed)


def _action_words(line: BottomLine) -> tuple[str, str]:
    if line.measure == "frequency":
        return "Which forecasts matter most?", "Chance"
    if line.measure == "cost":
        return "Which actions matter most?", "Action"
    return "Which orders matter most?", "Size"


def _table(line: BottomLine, heading: str, parts: Sequence[Part], note: str) -> Table:
    sign = -1 if line.measure in ("service", "fill_rate") else 1
    what = _NOUNS[line.measure]
    each_row = number if line.measure == "cost" else rate
    in_all = amount if line.measure in ("cost", "fill_rate") else _count
    rows = []
    for part in parts[:_SHOWN]:
        cells = [each_row(part.promised), each_row(part.realised), in_all(sign * part.excess, signed=True)]
        rows.append([part.name, f"{part.rows:,}", *cells])
    headings = [heading, "Rows", f"{what}\npromised", f"{what}\nin fact", _EXCESS_HEADINGS[line.measure]]
    return Table(headings, rows, [note] if note else [])


def _against(realised: float, promised: float) -> str:
    if not promised or abs(realised) > _GROSS * abs(promised):
        return f"{number(realised)} a row, where the forecast promised {number(promised) if promised else 'none'}"
    if promised > 0 and realised >= 2 * promised:
        return f"{number(realised / promised, 2)} times what the forecast promised"
    side = "higher" if realised > promised else "lower"
    return f"{percent(abs(realised - promised) / abs(promised))} {side} than the forecast promised"


def _count(value: float, *, signed: bool = False) -> str:
    return f"{round(value):{'+' if signed and round(value) else ''},}"


def _rows(line: BottomLine) -> str:
    if line.weight is None or math.isclose(line.weight, line.rows or 0, rel_tol=1e-6):
        return counted(line.rows or 0, "row")
    return f"{amount(line.weight)} rows by weight"
