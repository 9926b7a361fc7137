"""Quantile levels from column names."""

import re
from collections.abc import Sequence
from itertools import compress
from typing import Literal, NamedTuple

from deccal.core.errors import InputError, listed, warn

_Kind = Literal["number", "percent", "dashed", "lower", "upper", "median"]

_START = r"(?<![a-z0-9])"
_END = r"(?![a-z0-9])"
_NUMBER = r"((?:\d*[.,])?\d+(?:e-\d+)?)"
_WORD = r"(?:quantile|percentile|perc|pct|ql|q|p)"
_SPELLINGS: tuple[tuple[_Kind, str], ...] = (
    ("lower", rf"{_START}(?:lo|low|lower|lwr)(?:[ ._-]?{_NUMBER}%?)?$"),
    ("upper", rf"{_START}(?:hi|high|upper|upr)(?:[ ._-]?{_NUMBER}%?)?$"),
    ("median", rf"{_START}median$"),
    ("dashed", rf"-q-{_NUMBER}$"),
    ("percent", rf"(?:{_START}{_WORD}[ _-]?)?{_NUMBER} ?%$"),
    ("number", rf"{_START}{_WORD}[ _-]?(\d{{1,2}}_\d+)$"),
    ("number", rf"{_START}{_WORD}[ _(\[-]?{_NUMBER}[)\]]?{_END}"),
    ("number", rf"{_NUMBER}[)\]]?$"),
)
_RENAME = "Name the columns with their levels, as in q0.1, q0.5 and q0.9, or state them with --quantile-levels."


class _Reading(NamedTuple):
    """What one name says of its level."""

    kind: _Kind
    digits: str | None
    rest: str  # the name without its level: the model or the target

    @property
    def number(self) -> float:
        return float(re.sub("[,_]", ".", self.digits or "nan"))


def without_levels(names: Sequence[str], table: str) -> list[str]:
    """What each column's name says besides its level, such as the outcome that it forecasts."""
    return [_read(name, names, table).rest for name in names]


def read_levels(names: Sequence[str], width: float | None, table: str) -> list[float]:
    """The quantile level, in [0, 1], that each column's name gives.

    Args:
        names: The columns of one forecast.
        width: The share of outcomes within an interval whose names do not give it.
        table: What messages call the table.

    Example:
        >>> read_levels(["model-lo-80", "model-median", "model-hi-80"], None, "past.csv")
        [0.1, 0.5, 0.9]
    """
    readings = [_read(name, names, table) for name in names]
    if len({reading.rest for reading in readings}) > 1:
        raise InputError(
            f"{table}: the columns {listed(names)} seem to belong to more than one forecast. "
            f"Select the quantiles of one. {_RENAME}"
        )
    scale = _scale([each for each in readings if each.kind == "number"], names, table)
    dashed = [each.number for each in readings if each.kind == "dashed"]  # model-q-10, or model-q-0.1
    are_fractions = any(each % 1 for each in dashed) and max(dashed) <= 1
    scales = {"percent": 100, "dashed": 1 if are_fractions else 100}
    levels = []
    for name, reading in zip(names, readings, strict=True):
        if reading.kind in ("lower", "upper"):
            half = _width(name, reading, readings, width, table) / 2
            level = 0.5 - half if reading.kind == "lower" else 0.5 + half
        elif reading.kind == "median":
            level = 0.5
        else:
            level = reading.number / scales.get(reading.kind, scale)
        if not 0 <= level <= 1:
            raise InputError(f"{table}: column {name!r} gives the level {level:g}, beyond 0 to 1. {_RENAME}")
        levels.append(round(level, 12))
    if len(set(levels)) < len(levels):
        level = next(level for level in levels if levels.count(level) > 1)
        repeated = [name for name, each in zip(names, levels, strict=True) if each == level]
        raise InputError(f"{table}: the columns {listed(repeated)} all have the level {level:g}. Select one.")
    doubt = _doubt(readings, levels)
    if doubt:
        remedy = "If so, state the levels with --quantile-levels."
        warn(f"{table}: {listed(names)} are read as the levels {listed(levels)}, but {doubt}. {remedy}", code="levels")
    return levels


def _doubt(readings: list[_Reading], levels: list[float]) -> str | None:
    """Why the levels may have been misread, if there is a reason."""
    is_end = [each.kind in ("lower", "upper") and each.digits for each in readings]
    if any(is_end) and all(abs(level - 0.5) < 0.25 for level in compress(levels, is_end)):
        return "the number may be the share that lies outside the interval, and not its width"
    unpaired = {round(100 * level, 9) for level in levels if round(1 - level, 12) not in levels}
    # Two lone levels that sum to 0.99 may be a symmetric pair, cut to whole percentages.
    for low in (each / 100 for each in sorted(unpaired) if each < 49 and 99 - each in unpaired):
        return f"{low:g} and {0.99 - low:g} may have been cut from {low + 0.005:g} and {0.995 - low:g}"
    return None


def _read(name: str, names: Sequence[str], table: str) -> _Reading:
    plain = name.strip().casefold()
    if plain == "yhat" and len(names) > 1:  # Prophet's errors are symmetric about it
        return _Reading("median", None, plain)
    for kind, pattern in _SPELLINGS:
        found = re.search(pattern, plain)
        if found:
            rest = re.sub(r"[\W_]+", "_", plain[: found.start()] + plain[found.end() :]).strip("_")
            return _Reading(kind, found[1] if found.groups() else None, rest)
    raise InputError(
        f"{table}: the name of column {name!r} gives no quantile level. Leave it out of --quantiles, "
        "name it as in 0.1, q0.1, q10, p10, model-lo-80 or model-median, or pass --quantile-levels."
    )


def _scale(readings: list[_Reading], names: Sequence[str], table: str) -> int:
    """Whether bare numbers are out of 1, 100 or 1,000. One scale holds for all of them."""
    numbers = sorted(reading.number for reading in readings)
    digits = [reading.digits or "" for reading in readings]
    whole = all(each.isdigit() for each in digits)
    if not numbers or (numbers[-1] <= 1 and not whole):
        return 1
    if whole and numbers[-1] > 100 and all(len(each) == 3 for each in digits):
        return 1000
    # q1 to q3 may be quartiles, q1 to q19 a count, and q025 may be 2.5% or 25%.
    is_count = whole and numbers[0] <= 1 and numbers[-1] == numbers[0] + len(numbers) - 1 and numbers[-1] < 99
    is_padded = any(re.fullmatch(r"0\d\d+", each) for each in digits) and numbers[-1] != 100
    is_mixed = any(0 < number < 1 and round(100 - number, 9) not in numbers for number in numbers)
    if numbers[-1] < 10 or is_count or is_padded or is_mixed:
        raise InputError(f"{table}: it is not clear which levels the names {listed(names)} mean. {_RENAME}")
    return 100


def _width(name: str, reading: _Reading, readings: list[_Reading], given: float | None, table: str) -> float:
    """The share of outcomes within the interval of which this column is one end."""
    if reading.digits is None:
        if given is None:
            raise InputError(
                f"{table}: column {name!r} is one end of an interval whose width is unknown. "
                "Give it, as in --interval-width 0.8 (Prophet's default), or pass --quantile-levels."
            )
        return given
    is_paired = sum(each.kind in ("lower", "upper") and each.digits == reading.digits for each in readings) > 1
    if not is_paired and not re.search(r"-(lo|hi)-", name.casefold()):
        raise InputError(f"{table}: the number in {name!r} may be a level or the width of an interval. {_RENAME}")
    return reading.number if reading.number < 1 else reading.number / 100
