"""How numbers and missing values are spelled in text."""

import polars as pl

# A lone "-" is absent on purpose: accountants write it for zero.
MISSING = ("", "na", "n/a", "n.a.", "nan", "nat", "null", "none", "#n/a", "<na>", "missing", ".", "?", "\\n")

OTHER_MARK = {".": ",", ",": "."}

# Narrow spaces, the typographic minus, and the full-width forms of East Asian keyboards.
_PLAIN = {"\u00a0": " ", "\u202f": " ", "\u2009": " ", "\u2212": "-"} | {
    chr(ord(sign) + 0xFEE0): sign for sign in "0123456789+-.,"
}


def _grammar(mark: str) -> str:
    """The pattern of a number with this decimal mark, whose thousands may be grouped."""
    other = f"[{OTHER_MARK[mark]}]"
    whole = f"[0-9]+|[1-9][0-9]{{0,2}}(?:{other}[0-9]{{3}})+|[1-9][0-9]{{0,2}}(?:[ '’][0-9]{{3}})+"
    if mark == ".":
        whole += "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"  # lakhs and crores
    return f"^[+-]?(?:(?:(?:{whole})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:e[+-]?[0-9]+)?|inf|infinity)$"


_GRAMMAR = {mark: _grammar(mark) for mark in OTHER_MARK}


def is_missing(cells: pl.Series) -> pl.Series:
    """Which cells are empty, or one of the words for a missing value."""
    return cells.str.strip_chars().str.to_lowercase().is_in(MISSING).fill_null(True)


def tidy(cells: pl.Series) -> pl.Series:
    """Cells with plain spaces and a leading minus sign, and null where they are missing."""
    text = cells.str.strip_chars().str.to_lowercase()
    text = text.str.replace_many(list(_PLAIN), list(_PLAIN.values()))
    text = text.str.replace(r"^\(([^+-]+)\)$", "-${1}").str.replace(r"^([0-9][^+-]*)-$", "-${1}")
    return text.set(text.is_in(MISSING).fill_null(False), None)


def fits(text: pl.Series, mark: str) -> pl.Series:
    """Which tidy cells are numbers if `mark` is the decimal mark."""
    return text.str.contains(_GRAMMAR[mark]).fill_null(False)


def is_number(text: pl.Series) -> pl.Series:
    """Which tidy cells are numbers under either decimal mark."""
    return fits(text, ".") | fits(text, ",")


def parse(text: pl.Series, mark: str) -> pl.Series:
    """Tidy cells as floats, null where they do not fit."""
    digits = text.str.replace_many([OTHER_MARK[mark], " ", "'", "’", mark], ["", "", "", "", "."])
    return digits.cast(pl.Float64, strict=False).set(~fits(text, mark), None)


def proven_mark(text: pl.Series) -> str | None:
    """The decimal mark of the first tidy cell that is a number under only one of them."""
    fits_point = fits(text, ".")
    fits_comma = fits(text, ",")
    decisive = (fits_point != fits_comma).arg_true()
    if decisive.is_empty():
        return None
    return "." if fits_point[decisive[0]] else ","
