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


def open_parquet(path: Path, name: str) -> tuple[tuple[str, ...], Batches]:
    """A Parquet file's column names, and a function that reads its rows in batches. Messages call it `name`."""

    def batches(size: int) -> Iterator[tuple[pl.DataFrame, Positions]]:
        with _opened(path, name) as file:
            schema = file.schema_arrow
            start = 1
            for batch in file.iter_batches(size) if file.metadata.num_rows else [schema.empty_table()]:
                columns = [
                    cells_of(array, schema.field(column).metadata).alias(str(column))
                    for column, array in enumerate(batch.columns)
                ]
                yield pl.DataFrame(columns), np.arange(start, start + len(batch), dtype=np.int64)
                start += len(batch)

    with _opened(path, name) as file:
        return tuple(file.schema_arrow.names), batches


@contextmanager
def _opened(path: Path, name: str) -> Iterator[pq.ParquetFile]:
    try:
        with path.open("rb") as raw, pq.ParquetFile(raw, buffer_size=2**16, pre_buffer=False) as file:
            yield file
    except (pa.ArrowException, OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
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
    cells = pl.Series(pl.from_arrow(array))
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
