"""Reading a column of dates, times or step numbers."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from deccal.tables import spelling
from deccal.tables.cells import as_text, read_numbers
from deccal.tables.table import Floats, Table, first

# For a date's words and numbers, with a hyphen between them. The first format that fits is taken.
_DAYS = ("%Y-%m-%d", "%Y%m%d", "%d-%B-%y", "%d-%B-%Y", "%B-%d-%y", "%B-%d-%Y", "%Y-%B-%d", "%G-w-%V-%u")
_PERIODS = ("%Y-%m-%d", "%Y-m-%m-%d", "%m-%Y-%d", "%B-%y-%d", "%B-%Y-%d", "%Y-%B-%d", "%G-w-%V-%u", "w-%V-%G-%u")
_ORDERED = {True: ("%d-%m-%y", "%d-%m-%Y"), False: ("%m-%d-%y", "%m-%d-%Y"), None: ()}  # by whether the day is first
_CLOCKS = ("%H:%M", "%H:%M:%S%.f", "%I:%M%p", "%I:%M:%S%.f%p")
_RESPELT = {"sept-": "sep-", "q-1-": "jan-", "q-2-": "apr-", "q-3-": "jul-", "q-4-": "oct-"}
_ORNAMENTS = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*-|\b(?:st|nd|rd|th)-"
_UNORDERED = r"^(\d{1,2})-(\d{1,2})-(\d{4}|\d{2})$"
_LOOKED_AT, _DATED_SHARE = 1000, 0.9
_PARTS = (
    r"^(?<date>[^:]*?)(?:[t, ]+(?<clock>\d{1,2}:[\d:.,]+ ?(?:am|pm)?) ?"
    r"(?<zone>z|utc|gmt|(?<hours>[+-][01]\d):?(?<minutes>[0-5]\d)?)?)?$"
)


def read_times(table: Table, column: int) -> Floats | NDArray[np.datetime64]:
    """Floats if the column holds numbers, else datetime64[us], in UTC where it has offsets."""
    cells = table.cells(column)
    if cells.dtype in (pl.Date, pl.Datetime):
        return _array(cells.dt.epoch("us"))
    is_typed = cells.dtype.is_numeric() or cells.dtype == pl.Boolean
    if is_typed or spelling.is_number((text := spelling.tidy(as_text(table, column))).drop_nulls().head(1)).all():
        return read_numbers(table, [column])[:, 0]
    parts = _split(text)
    micros = _microseconds(parts, _day_first(table, column, parts["date"]))
    if (row := first(text.is_not_null() & micros.is_null())) is not None:
        problem = "is not a number or a date, or not one in the column's order of day and month."
        raise table.refuse(column, row, f"{problem} Write it as 2024-01-31 14:30, or check --day-first, --month-first.")
    zoned = parts["zone"].is_not_null()
    if zoned.any() and (row := first(text.is_not_null() & ~zoned)) is not None:
        raise table.refuse(column, row, "has no time zone, though other rows do. Give all an offset, or none.")
    return _array(micros)


def spells_dates(table: Table, column: int) -> bool:
    """Whether a column of text is meant as dates, so that `read_times` should read it or say why it cannot."""
    parts = _split(spelling.tidy(as_text(table, column)).drop_nulls().unique(maintain_order=True).head(_LOOKED_AT))
    micros = _microseconds(parts, True).fill_null(_microseconds(parts, False))
    years = micros.cast(pl.Datetime("us")).dt.year()
    return bool(years.is_between(1900, 2199).sum() > _DATED_SHARE * len(parts))  # and 4711-02 is a code


def _array(micros: pl.Series) -> NDArray[np.datetime64]:
    return micros.fill_null(np.iinfo(np.int64).min).to_numpy().astype("datetime64[us]")


def _split(text: pl.Series) -> pl.DataFrame:
    words = pl.col("date").str.extract_all(r"[^\W\d]+|\d+|[^\w\s,./'-]").list.join("-") + "-"
    date = words.str.replace_all(_ORNAMENTS, "").str.replace_many(_RESPELT).str.strip_suffix("-")
    clock = pl.col("clock").str.replace_many({" ": "", ",": "."}).str.replace(r"^0?0(:.*m)$", "12${1}")
    return text.str.replace_all(r"\s+", " ").str.extract_groups(_PARTS).struct.unnest().with_columns(date, clock)


def _day_first(table: Table, column: int, dates: pl.Series) -> bool | None:
    """For dates such as 01/02/2024, whose order the rest of the file or the user must settle."""
    conventions, key = table.conventions, table.cells(column).name
    if (row := first(dates.str.contains(_UNORDERED))) is None or conventions.day_first is not None:
        return conventions.day_first
    if (short := first(dates.str.extract(_UNORDERED, 3).str.len_chars() == 2)) is None:
        for frame in () if key in conventions.day_first_by_column else conventions.scan():
            seen = _split(spelling.tidy(frame[key].cast(pl.String)))["date"]
            left, right = (seen.str.extract(_UNORDERED, part).cast(pl.Int64) > 12 for part in (1, 2))
            if (telling := first(left != right)) is not None:
                conventions.day_first_by_column[key] = left[telling]
                break
        if key in conventions.day_first_by_column:
            return conventions.day_first_by_column[key]
    problem = "does not show which part is the day and which the month. Pass --day-first or --month-first."
    raise table.refuse(column, row if short is None else short, problem)


def _microseconds(parts: pl.DataFrame, day_first: bool | None) -> pl.Series:
    date, clock, is_midnight = pl.col("date"), pl.col("clock"), pl.col("clock").is_in(["24:00", "24:00:00"])
    days = [date.str.to_date(each, strict=False) for each in (*_ORDERED[day_first], *_DAYS)]
    days += [(date + "-1").str.to_date(each, strict=False) for each in _PERIODS]
    day = pl.coalesce(pl.when(each.dt.year().is_between(1000, 9999)).then(each) for each in days)
    time = pl.coalesce(clock.fill_null("00:00").str.to_time(each, strict=False) for each in _CLOCKS).cast(pl.Int64)
    minutes = (pl.col("hours").str.head(1) + pl.col("minutes")).cast(pl.Int64).fill_null(0)
    offset = 60_000_000 * (60 * pl.col("hours").cast(pl.Int64).fill_null(0) + minutes)
    since_midnight = pl.when(is_midnight).then(86_400_000_000).otherwise(time // 1000)
    return parts.lazy().select(day.dt.epoch("us") + since_midnight - offset).collect().to_series()
