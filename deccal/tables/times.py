"""Reading a column of dates, times or step numbers."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from deccal.tables import spelling
from deccal.tables.cells import as_text, read_numbers
from deccal.tables.table import Floats, Table, first

Times = Floats | NDArray[np.datetime64]

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    spelled: str(number) for number, month in enumerate(_MONTHS.split(), 1) for spelled in (month, month[:3])
} | {"sept": "9", "q1": "1", "q2": "4", "q3": "7", "q4": "10"}

_YEAR, _SMALL, _WORD = "([0-9]{4})", "([0-9]{1,2})", r"([a-z]{3,9})\.?"
_UNORDERED = f"^{_SMALL}[-/.] ?{_SMALL}[-/.] ?([0-9]{{4}}|[0-9]{{2}})(?:[t, ]|$)"
# Each spelling is rewritten as year|month|day|, which leaves the time of day behind it.
_DATES = (
    (r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ", ""),
    (f"^{_YEAR}[-/.]{_SMALL}[-/.]{_SMALL}", "${1}|${2}|${3}|"),
    (f"^{_YEAR}([0-9]{{2}})([0-9]{{2}})t", "${1}|${2}|${3}|"),
    (rf"^{_SMALL}(?:st|nd|rd|th|\.)?[- ]?{_WORD}[-, ]*{_YEAR}", "${3}|${2}|${1}|"),
    (f"^{_WORD} {_SMALL}(?:st|nd|rd|th)?,? {_YEAR}", "${3}|${1}|${2}|"),
    (f"^{_YEAR}[-/m]{_SMALL}$", "${1}|${2}|1|"),
    (f"^{_YEAR}[- ]?(q[1-4]|[a-z]{{3,9}})$", "${1}|${2}|1|"),
    (f"^(q[1-4]|[a-z]{{3,9}}|[0-9]{{1,2}})[-/ ]{_YEAR}$", "${2}|${1}|1|"),
)
_PARTS = (
    r"^(?<year>[0-9]{4})\|(?<month>[a-z0-9]+)\|(?<day>[0-9]+)\|"
    r"(?:[t, ]*(?<hour>[0-9]{1,2}):(?<minute>[0-5][0-9])(?::(?<second>[0-5][0-9](?:[.,][0-9]+)?))?"
    r" ?(?<half>am|pm)? ?(?<zone>z|utc|gmt|(?<sign>[+-])(?<hours>[01][0-9]):?(?<minutes>[0-5][0-9])?)?)?$"
)


def read_times(table: Table, column: int) -> Times:
    """Floats if the column holds numbers, else datetime64[us], in UTC where it has offsets."""
    cells = table.cells(column)
    if cells.dtype in (pl.Date, pl.Datetime):
        return cells.dt.epoch("us").fill_null(np.iinfo(np.int64).min).to_numpy().astype("datetime64[us]")
    text = _tidy(as_text(table, column))
    if cells.dtype.is_numeric() or spelling.is_number(spelling.tidy(text.drop_nulls().head(1))).all():
        return read_numbers(table, [column])[:, 0]
    dated = _ordered(table, column, text)
    for pattern, replacement in _DATES:
        dated = dated.str.replace(pattern, replacement)
    parts = dated.str.extract_groups(_PARTS).struct.unnest()
    micros = parts.select(_microseconds()).to_series()
    if (row := first(text.is_not_null() & micros.is_null())) is not None:
        raise table.refuse(
            column,
            row,
            "is not a date, or not one in the order of day and month that the column has. "
            "Write it as 2024-01-31 or 2024-01-31 14:30, or check --day-first and --month-first.",
        )
    zoned = parts["zone"].is_not_null()
    if zoned.any() and (row := first(text.is_not_null() & ~zoned)) is not None:
        raise table.refuse(column, row, "has no time zone, though other rows do. Give all an offset, or none.")
    return micros.fill_null(np.iinfo(np.int64).min).to_numpy().astype("datetime64[us]")


def _tidy(cells: pl.Series) -> pl.Series:
    text = cells.str.strip_chars().str.to_lowercase().str.replace_all(r"\s+", " ")
    return text.set(spelling.is_missing(text), None)


def _ordered(table: Table, column: int, text: pl.Series) -> pl.Series:
    """Rewrite dates such as 01/02/2024, whose order the rest of the file or the user must settle."""
    row = first(text.str.contains(_UNORDERED))
    if row is None:
        return text
    day_first = table.conventions.day_first
    if day_first is None:
        short = first(text.str.extract(_UNORDERED, 3).str.len_chars() == 2)
        day_first = _proven_order(table, column) if short is None else None
        if day_first is None:
            raise table.refuse(
                column,
                row if short is None else short,
                "does not show which part is the day and which the month. Pass --day-first or --month-first.",
            )
    text = text.str.replace(_UNORDERED, "${3}|${2}|${1}|" if day_first else "${3}|${1}|${2}|")
    # Two-digit years turn over at 69, as in POSIX.
    return text.str.replace(r"^(69|[7-9][0-9])\|", "19${1}|").str.replace(r"^([0-9]{2})\|", "20${1}|")


def _proven_order(table: Table, column: int) -> bool | None:
    settled, key = table.conventions.day_first_by_column, table.cells(column).name
    if key in settled:
        return settled[key]
    for frame in table.conventions.scan():
        text = _tidy(frame[key].cast(pl.String))
        left, right = (text.str.extract(_UNORDERED, part).cast(pl.Int64) > 12 for part in (1, 2))
        if (row := first(left != right)) is not None:
            return settled.setdefault(key, left[row])
    return None


def _microseconds() -> pl.Expr:
    def whole(part: str) -> pl.Expr:
        return pl.col(part).cast(pl.Int64).fill_null(0)

    date = pl.concat_str("year", pl.col("month").replace(_MONTH_NUMBERS), "day", separator="-")
    half, hour = pl.col("half"), whole("hour")
    hour = (
        pl.when(half.is_null() & (hour < 24) | (hour == 24) & (whole("minute") == 0))
        .then(hour)
        .when(half.is_not_null() & (hour <= 12))
        .then(hour % 12 + 12 * (half == "pm").cast(pl.Int64))
    )
    offset = (60 * whole("hours") + whole("minutes")) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    seconds = pl.col("second").str.replace(",", ".").cast(pl.Float64).fill_null(0)
    return (
        date.str.to_date("%Y-%m-%d", strict=False).dt.epoch("us")
        + (60 * hour + whole("minute") - offset) * 60_000_000
        + (seconds * 1e6).round().cast(pl.Int64)
    )
