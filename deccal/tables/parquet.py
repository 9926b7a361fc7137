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
_MONTH_NAMES, _WEEKDAYS = "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC", "SUN MON TUE WED THU FRI SAT"


def open_parquet(path: Path, name: str) -> tuple[tuple[str, ...], Batches]:
    def batches(size: int) -> Iterator[tuple[pl.DataFrame, Positions]]:
        with _opened(path, name) as file:
            start, schema = 1, file.schema_arrow
            for batch in file.iter_batches(size) if file.metadata.num_rows else [schema.empty_table()]:
                cells = (
                    cells_of(each, schema.field(at).metadata).alias(str(at)) for at, each in enumerate(batch.columns)
                )
                yield pl.DataFrame(list(cells)), np.arange(start, start := start + len(batch), dtype=np.int64)

    with _opened(path, name) as file:
        return tuple(file.schema_arrow.names), batches


@contextmanager
def _opened(path: Path, name: str) -> Iterator[pq.ParquetFile]:
    try:
        with path.open("rb") as raw, pq.ParquetFile(raw, buffer_size=2**16, pre_buffer=False) as file:
            yield file
    except (pa.ArrowException, OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"{name} is a damaged or cut-off Parquet file ({error}). Copy or export it again.") from error


def cells_of(array: pa.Array, notes: dict[bytes, bytes] | None = None) -> pl.Series:
    """A period becomes its start, a wide decimal text, and a time with an odd offset UTC. `notes` are its field's."""
    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    kind, frequency = array.type, re.search(rb'"freq": "\d*(.*?)"', (notes or {}).get(b"ARROW:extension:metadata", b""))
    if isinstance(kind, pa.BaseExtensionType):  # as a period is once pandas has been imported
        return cells_of(array.storage, {b"ARROW:extension:metadata": getattr(kind, "__arrow_ext_serialize__", bytes)()})
    if pa.types.is_decimal(kind) and (kind.precision > _MOST_DIGITS or pa.types.is_decimal256(kind)):
        array = array.cast(pa.string())
    elif pa.types.is_timestamp(kind) and re.fullmatch(r"[+-]\d\d:?(?!00)\d\d", kind.tz or ""):
        array = array.cast(pa.timestamp(kind.unit, "UTC"))
    cells = pl.Series(pl.from_arrow(array))
    return _starts(cells, frequency[1].decode()) if frequency else cells


def _starts(periods: pl.Series, frequency: str) -> pl.Series:
    """pandas counts periods from 1970, and names the month or day on which they end."""
    (unit, _, end), counts = frequency.partition("-"), periods.fill_null(0).to_numpy()
    if unit in _MONTHS:
        starts = (counts * _MONTHS[unit] + _MONTH_NAMES.index(end or "DEC") // 4 - 11).astype("M8[M]")
    elif unit == "W":
        starts = (counts * 7 + _WEEKDAYS.index(end) // 4 - 10).astype("M8[D]")
    elif unit in _UNITS:
        starts = counts.astype(f"M8[{_UNITS[unit]}]")
    else:
        return periods
    starts = starts.astype("M8[D]" if unit in (*_MONTHS, "W", "D") else "M8[us]")
    return pl.select(pl.when(periods.is_not_null()).then(pl.Series(starts))).to_series()
