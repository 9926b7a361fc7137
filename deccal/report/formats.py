"""Numbers and names as text."""

import math
import unicodedata

# Controls, surrogates, line breaks, and format marks such as those that reverse the text after them.
_UNSAFE = {"Cc", "Cf", "Cs", "Zl", "Zp"}
_JOINERS = "\u200c\u200d"  # part of ordinary spelling in Persian, Indic scripts and emoji
_RARE = 0.001  # below which one decimal would hide a share
_SUFFIXES = {0: "", 6: "M", 9: "B"}  # by power of ten


def escaped(character: str) -> str:
    """As Python would write it, such as `\\x1b`."""
    return character.encode("unicode_escape").decode()


def visible(text: str) -> str:
    """The text, with whatever a terminal or a browser would act on spelt out."""
    return "".join(
        escaped(each) if unicodedata.category(each) in _UNSAFE and each not in _JOINERS else each for each in text
    )


def number(value: float, digits: int = 3, *, signed: bool = False) -> str:
    """`1.23e-6`, `0.00123`, `12.3`, `123,456`, `1.23M`, `1.23B`, `1.23e12`."""
    if math.isnan(value):
        return "unknown"
    if not value:
        return "0"
    sign = "+" if signed else ""
    if value < 0:
        sign = "-"
    if math.isinf(value):
        return f"{sign}inf"
    mantissa, exponent = f"{abs(value):.{digits - 1}e}".split("e")
    power = int(exponent)
    if not -4 <= power < 12:
        return f"{sign}{mantissa}e{power}"
    shift = max((each for each in _SUFFIXES if each <= power), default=0)
    decimals = max(0, digits - 1 - power + shift)
    return f"{sign}{abs(value) / 10**shift:,.{decimals}f}{_SUFFIXES[shift]}"


def span(interval: tuple[float, float], *, signed: bool = False) -> str:
    """An interval, with as few digits as tell its ends apart."""
    if not any(map(math.isfinite, interval)):
        return "unbounded"
    width = interval[1] - interval[0]
    size = max(map(abs, interval))
    digits = next((each for each in range(2, 6) if width >= size / 10 ** (each - 1)), 3)
    return " to ".join(number(each, digits, signed=signed) for each in interval)


def percent(share: float) -> str:
    """With a decimal only near the ends, where whole percents would hide the difference."""
    share = round(share, 9)
    return f"{share:.1%}" if 0.0005 <= share < 0.1 or 0.99 < share <= 0.9995 else f"{abs(share):.0%}"


def frequency(share: float) -> str:
    """As `percent`, but a rare event keeps two digits however rare it is."""
    return f"{number(100 * share, 2)}%" if 1e-7 <= share < _RARE else percent(share)


def rate(share: float) -> str:
    """To a tenth of a per cent, and finer near either end, where service levels and rare events lie."""
    if share < _RARE:
        return frequency(share)
    return f"{share:.2%}" if 1 - _RARE < share < 1 else f"{share:.1%}"


def chance(p_value: float) -> str:
    """A p-value, rounded down so that one just under the test's level does not show as equal to it."""
    return "<0.001" if p_value < 0.001 else f"{math.floor(p_value * 1000 + 1e-9) / 1000:.3f}"
