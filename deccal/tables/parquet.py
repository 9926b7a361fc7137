"""Parquet and Arrow's columns. Arrow reads them, since polars fails on a whole file for one column of an odd type."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from deccal.core.errors import InputError
from deccal.tables.table import Batches, Positions

_MOST_DIGITS = 38  # of a decimal in polars
_MONTHS = {"M": 1, "Q": 3, "Y": 12, "A": 12}
_UNITS = {"D": "D", "h": "h", "H": "h", "min": "m", "T": "m", "s": "s", "S": "s"}
_MONTH_NAMES = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_EXTENSION_METADATA = b"ARROW:extension:metadata"
_DAMAGE = (pa.ArrowException, OSError, ValueError, LookupError, pl.exceptions.PolarsError, pl.exceptions.PanicException)


def open_parquet(path: Path, name: str) -> tuple[tuple[str, ...], Batches]:
    """A Parquet file's column names, and a function that reads its rows in batches. Messages call it `name`."""

    def batches(size: int) -> Iterator[tuple[pl.DataFrame, Positions]]:
        with _opened(path, name) as file:
            schema = file.schema_arrow
            indexes = range_indexes(file).values()
            start = 1
            for batch in file.iter_batches(size) if file.metadata.num_rows else [schema.empty_table()]:
                columns = [
                    cells_of(array, schema.field(column).metadata).alias(str(column))
                    for column, array in enumerate(batch.columns)
                ]
                lines = np.arange(start, start + len(batch), dtype=np.int64)
                for index in indexes:
                    columns.append(pl.Series(str(len(columns)), index.start + index.step * (lines - 1)))
                yield pl.DataFrame(columns), lines
                start += len(batch)
            if start - 1 != file.metadata.num_rows:
                raise ValueError(f"it has {start - 1:,} of its {file.metadata.num_rows:,} rows")

    with _opened(path, name) as file:
        return (*_column_names(file.schema_arrow), *range_indexes(file)), batches


def range_indexes(file: pq.ParquetFile) -> dict[str, range]:
    """A named index of evenly spaced whole numbers, which pandas stores as a note and not as a column.

    Other programs keep the note when they drop rows, so it counts only if it has the file's length.
    """
    schema = file.schema_arrow
    notes = [each for each in (schema.pandas_metadata or {}).get("index_columns", ()) if isinstance(each, dict)]
    ranges = {str(each["name"]): range(each["start"], each["stop"], each["step"]) for each in notes if each["name"]}
    return {
        name: each for name, each in ranges.items() if name not in schema.names and len(each) == file.metadata.num_rows
    }


def _column_names(schema: pa.Schema) -> list[str]:
    """pandas stores a name of several levels as the text of a tuple. It becomes `sales_0.1`, as in a CSV file."""
    if len((schema.pandas_metadata or {}).get("column_indexes", ())) < 2:
        return list(schema.names)
    return [re.sub(r"'?, '?", "_", name.strip("(')")).rstrip("_") if name[:1] == "(" else name for name in schema.names]


@contextmanager
def _opened(path: Path, name: str) -> Iterator[pq.ParquetFile]:
    with (
        reporting_damage(name),
        path.open("rb") as raw,
        pq.ParquetFile(raw, buffer_size=2**16, pre_buffer=False) as file,
    ):
        yield file


@contextmanager
def reporting_damage(name: str) -> Iterator[None]:
    """Whatever goes wrong in reading the Parquet file of this name is bad input."""
    try:
        yield
    except _DAMAGE as error:
        raise InputError(f"{name} is a damaged or cut-off Parquet file ({error}). Copy or export it again.") from error


def cells_of(array: pa.Array, metadata: dict[bytes, bytes] | None = None) -> pl.Series:
    """An Arrow column in a type that polars has.

    A period becomes its start, a wide decimal text, and a time with an odd offset UTC.

    Args:
        array: The column, chunked or not.
        metadata: That of its field, in which pandas notes the frequency of periods.
    """
    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):  # as a period is once pandas has been imported
        serialize = getattr(kind, "__arrow_ext_serialize__", bytes)
        return cells_of(array.storage, {_EXTENSION_METADATA: serialize()})
    if pa.types.is_decimal(kind) and (kind.precision > _MOST_DIGITS or pa.types.is_decimal256(kind)):
        array = array.cast(pa.string())
    elif pa.types.is_timestamp(kind) and re.fullmatch(r"[+-]\d\d:?(?!00)\d\d", kind.tz or ""):
        array = array.cast(pa.timestamp(kind.unit, "UTC"))
    # As a table, since Polars 1.34 to 1.41 corrupt a bare array of lists of text.
    cells = pl.DataFrame(pa.table([array], ["cells"])).to_series().alias("")
    frequency = re.search(rb'"freq": "\d*(.*?)"', (metadata or {}).get(_EXTENSION_METADATA, b""))
    return _starts(cells, frequency[1].decode()) if frequency else cells


def _starts(periods: pl.Series, frequency: str) -> pl.Series:
    """pandas counts periods from 1970, and names the month or day on which they end."""
    unit, _, end = frequency.partition("-")
    counts = periods.fill_null(0).to_numpy()
    if unit in _MONTHS:
        starts = (counts * _MONTHS[unit] + _MONTH_NAMES.index(end or "DEC") - 11).astype("M8[M]")
    elif unit == "W":
        starts = (counts * 7 + _WEEKDAYS.index(end) - 10).astype("M8[D]")
    elif unit in _UNITS:
        starts = counts.astype(f"M8[{_UNITS[unit]}]")
    else:
        return periods
    starts = starts.astype("M8[D]" if unit in (*_MONTHS, "W", "D") else "M8[us]")
    return pl.select(pl.when(periods.is_not_null()).then(pl.Series(starts))).to_series()
