"""Reading a column of dates, times or step numbers."""

from collections.abc import Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from deccal.tables import spelling
from deccal.tables.cells import as_text, read_numbers
from deccal.tables.table import UNCALCULATED, Floats, Table, first

# For a date's words and numbers, with a hyphen between them. The first format that fits is taken.
_DAYS = ("%Y-%m-%d", "%Y%m%d", "%d-%B-%y", "%d-%B-%Y", "%B-%d-%y", "%B-%d-%Y", "%Y-%B-%d", "%G-w-%V-%u")
_PERIODS = ("%Y-%m-%d", "%Y-m-%m-%d", "%m-%Y-%d", "%B-%y-%d", "%B-%Y-%d", "%Y-%B-%d", "%G-w-%V-%u", "w-%V-%G-%u")
_ORDERED = {True: ("%d-%m-%y", "%d-%m-%Y"), False: ("%m-%d-%y", "%m-%d-%Y"), None: ()}  # by whether the day is first
_CLOCKS = ("%H:%M", "%H:%M:%S%.f", "%I:%M%p", "%I:%M:%S%.f%p")
_RESPELT = {"sept-": "sep-", "q-1-": "jan-", "q-2-": "apr-", "q-3-": "jul-", "q-4-": "oct-"}
_WEEKDAYS_AND_ORDINALS = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*-|\b(?:st|nd|rd|th)-"
_UNORDERED = r"^(\d{1,2})-(\d{1,2})-(\d{4}|\d{2})$"
_DOTTED_MONTH = r"^(?:0?[1-9]|1[0-2])\.(?:19|20)\d\d$"
_SPAN = r"^(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d$"  # as pandas writes a week
_SAMPLE_CELLS = 1000
_DATED_SHARE = 0.9  # of distinct cells, above which a column is meant as dates
_MINUTE = 60_000_000  # in microseconds
_DAY = 24 * 60 * _MINUTE
_PARTS = (
    r"^(?<date>[^:]*?)(?:[t, ]+(?<clock>\d{1,2}:[\d:.,]+ ?(?:am|pm)?) ?"
    r"(?<zone>z|utc|gmt|(?<hours>[+-][01]\d):?(?<minutes>[0-5]\d)?)?)?$"
)


def read_times(table: Table, column: int, is_context: bool = False) -> Floats | NDArray[np.datetime64]:
    """A column of dates, times or step numbers. 01.2024 is a month, unless the column `is_context`.

    Returns:
        (n,): floats if the column holds numbers, else datetime64[us], in UTC where it has offsets.
        Missing cells are NaN or NaT.

    Raises:
        InputError: For the first cell that is none of these, or whose order of day and month is in doubt.
    """
    cells = table.cells(column)
    if cells.dtype in (pl.Date, pl.Datetime):
        return _array(cells.dt.epoch("us"))
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        return read_numbers(table, [column])[:, 0]
    text = spelling.tidy(as_text(table, column))
    if spelling.is_number(text.drop_nulls().head(1)).all() and (is_context or not _spells_months(text)):
        return read_numbers(table, [column])[:, 0]
    parts = _split(text)
    micros = _microseconds(parts, _day_first(table, column, parts["date"]))
    table.refuse_any(
        column,
        text.is_not_null() & micros.is_null(),
        "is not a number or a date, or not one in the column's order of day and month. "
        "Write it as 2024-01-31 14:30, or check --day-first, --month-first.",
    )
    is_zoned = parts["zone"].is_not_null()
    if is_zoned.any():
        problem = "has no time zone, though other rows do. Give all an offset, or none."
        table.refuse_any(column, text.is_not_null() & ~is_zoned, problem)
    return _array(micros)


def spells_dates(table: Table, column: int) -> bool:
    """Whether a column of text is meant as dates, so that `read_times` should read it or say why it cannot."""
    text = spelling.tidy(as_text(table, column))
    parts = _split(text.drop_nulls().unique(maintain_order=True).head(_SAMPLE_CELLS))
    micros = _microseconds(parts, True).fill_null(_microseconds(parts, False))
    years = micros.cast(pl.Datetime("us")).dt.year()
    return bool(years.is_between(1900, 2199).sum() > _DATED_SHARE * len(parts))  # and 4711-02 is a code


def holds_dates(table: Table, column: int) -> bool:
    """Whether a column has dates, by its type or by its first cells. Numbers such as 202401 do not count."""
    cells = table.cells(column)
    if cells.dtype != pl.String:
        return cells.dtype in (pl.Date, pl.Datetime)
    start = table.take(cells.is_not_null().arg_true().head(_SAMPLE_CELLS).to_numpy().astype(np.int64))
    text = start.cells(column)
    is_plain = spelling.is_number(spelling.tidy(text)) | (text == UNCALCULATED)
    return not is_plain.any() and spells_dates(start, column)


def has_zone(table: Table, column: int) -> bool:
    """Whether a column that `holds_dates` has time zones or offsets."""
    cells = table.cells(column)
    if cells.dtype == pl.String:
        return _split(spelling.tidy(cells.drop_nulls().head(_SAMPLE_CELLS)))["zone"].is_not_null().any()
    return isinstance(cells.dtype, pl.Datetime) and cells.dtype.time_zone is not None


def _spells_months(text: pl.Series) -> bool:
    """Whether most cells are like 01.2024, so that any other is a mistake."""
    known = text.drop_nulls()
    return bool(known.str.contains(_DOTTED_MONTH).sum() > len(known) / 2)


def _array(micros: pl.Series) -> NDArray[np.datetime64]:
    return micros.fill_null(np.iinfo(np.int64).min).to_numpy().astype("datetime64[us]")


def _split(text: pl.Series) -> pl.DataFrame:
    """The groups of `_PARTS`, with each date and clock respelled as the formats above expect."""
    words = pl.col("date").str.extract_all(r"[^\W\d]+|\d+|[^\w\s,./'-]").list.join("-") + "-"
    date = words.str.replace_all(_WEEKDAYS_AND_ORDINALS, "").str.replace_many(_RESPELT).str.strip_suffix("-")
    clock = pl.col("clock").str.replace_many({" ": "", ",": "."}).str.replace(r"^0?0(:.*m)$", "12${1}")
    text = text.str.replace(_SPAN, "${1}")
    return text.str.replace_all(r"\s+", " ").str.extract_groups(_PARTS).struct.unnest().with_columns(date, clock)


def _day_first(table: Table, column: int, dates: pl.Series) -> bool | None:
    """For dates such as 01/02/2024, whose order the rest of the file or the user must settle."""
    conventions = table.conventions
    row = first(dates.str.contains(_UNORDERED))
    if row is None or conventions.day_first is not None:
        return conventions.day_first
    problem = "does not show which part is the day and which the month. Pass --day-first or --month-first."
    has_short_year = dates.str.extract(_UNORDERED, 3).str.len_chars() == 2  # any of its parts may be the year
    table.refuse_any(column, has_short_year, problem)

    column_id = table.cells(column).name
    if column_id not in conventions.day_first_by_column:
        day_first = _proven_order(frame[column_id] for frame in conventions.scan())
        if day_first is None:
            raise table.refuse(column, row, problem)
        conventions.day_first_by_column[column_id] = day_first
    return conventions.day_first_by_column[column_id]


def _proven_order(batches: Iterable[pl.Series]) -> bool | None:
    """Whether the day is first, going by the first date in which just one part is too large for a month."""
    for cells in batches:
        dates = _split(spelling.tidy(cells.cast(pl.String)))["date"]
        first_is_day = dates.str.extract(_UNORDERED, 1).cast(pl.Int64) > 12
        second_is_day = dates.str.extract(_UNORDERED, 2).cast(pl.Int64) > 12
        row = first(first_is_day != second_is_day)
        if row is not None:
            return bool(first_is_day[row])
    return None


def _microseconds(parts: pl.DataFrame, day_first: bool | None) -> pl.Series:
    """Since 1970 in UTC, and null where no format fits."""
    date = pl.col("date")
    clock = pl.col("clock")
    is_midnight = clock.is_in(["24:00", "24:00:00"])
    days = [date.str.to_date(each, strict=False) for each in (*_ORDERED[day_first], *_DAYS)]
    days += [(date + "-1").str.to_date(each, strict=False) for each in _PERIODS]
    day = pl.coalesce(pl.when(each.dt.year().is_between(1000, 9999)).then(each) for each in days)
    time = pl.coalesce(clock.fill_null("00:00").str.to_time(each, strict=False) for each in _CLOCKS).cast(pl.Int64)
    minutes = (pl.col("hours").str.head(1) + pl.col("minutes")).cast(pl.Int64).fill_null(0)
    offset = _MINUTE * (60 * pl.col("hours").cast(pl.Int64).fill_null(0) + minutes)
    since_midnight = pl.when(is_midnight).then(_DAY).otherwise(time // 1000)
    return parts.lazy().select(day.dt.epoch("us") + since_midnight - offset).collect().to_series()
