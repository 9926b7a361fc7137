"""Writing a table back with new columns, whole or batch by batch."""

import gzip
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from itertools import chain
from numbers import Integral, Real
from pathlib import Path
from typing import BinaryIO, cast

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from deccal.core.errors import InputError, listed
from deccal.core.files import PathLike, beside, replacing
from deccal.report.formats import visible
from deccal.tables.names import Names, distinct
from deccal.tables.table import Conventions, Table

Extended = tuple[Table, Mapping[str, ArrayLike]]

_FORMULA = r"^(?:\s*[=+@＝＋＠－-]|[\t\r])"
_SIGNED_NUMBER = r"^ *[+-](?:[0-9.,'’\s]*(?:[eE][+-]?[0-9]+)?%?|(?i:inf|infinity)) *$"
PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
_TABBED = (".tsv", ".tab")


def require_table_name(path: PathLike) -> str:
    """The suffix that gives the format of a table to be written."""
    name = Path(path).name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    if suffix not in ("", ".csv", ".txt", *_TABBED) and not name.endswith(PARQUET_SUFFIXES):
        raise InputError(f"Cannot write {path}: name it .csv, .tsv, .csv.gz, .tsv.gz or .parquet.")
    return suffix


def write_table(path: PathLike, parts: Iterable[Extended]) -> int:
    """Write each batch's own columns and then its new ones. A file is replaced only once all have been written.

    Args:
        path: Its name gives the format, and "-" is CSV on standard output.
        parts: At least one batch of n rows, each with its new columns, (n,), by name. NaN and None are written
            as missing.

    Returns:
        The number of rows.

    Example:
        ```python
        table = read_table("new.csv")
        write_table("out.parquet", [(table, {"order": np.zeros(len(table))})])
        ```
    """
    name = Path(path).name.lower()
    suffix = require_table_name(path)
    tables = (_extended(table, added) for table, added in parts)
    if os.fspath(path) == "-":
        sys.stdout.flush()
        rows = _write_text(sys.stdout.buffer, tables, tabbed=False, allow_bom=False)
        sys.stdout.buffer.flush()
        return rows
    with ExitStack() as stack:
        file = stack.enter_context(replacing(path))
        if suffix in PARQUET_SUFFIXES:
            return _write_parquet(file, tables, Path(path))
        if name.endswith(".gz"):
            # Without a name or a time in the header, the same table gives the same bytes.
            file = cast(BinaryIO, stack.enter_context(gzip.GzipFile("", "wb", 6, file, mtime=0)))
        return _write_text(file, tables, tabbed=suffix in _TABBED, allow_bom=True)


def require_no_clash(table: Table, added: Iterable[str]) -> None:
    names = Names.of(table)
    clash = [name for name in added if name in names]
    if clash:
        raise InputError(
            f"{table.name} already has {listed(clash)}, which the result would add. "
            "Rename or remove those columns first."
        )


def _extended(table: Table, added: Mapping[str, ArrayLike]) -> Table:
    require_no_clash(table, added)
    return table.extend({name: _series(values) for name, values in added.items()})


def _series(values: ArrayLike) -> pl.Series:
    """A new column. Objects become integers or floats if all are such, and else text."""
    array = np.asarray(values)
    if array.dtype != object and array.ndim == 1:
        return pl.Series(array, nan_to_null=True)
    cells = [None if isinstance(cell, float) and np.isnan(cell) else cell for cell in array.tolist()]
    kinds = {type(cell) for cell in cells if cell is not None}
    if not kinds:
        return pl.Series(cells, dtype=pl.Null)
    if bool not in kinds and all(issubclass(kind, Real) for kind in kinds):
        whole = all(issubclass(kind, Integral) for kind in kinds)
        return pl.Series(cells, dtype=pl.Int64 if whole else pl.Float64, strict=False)
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)


def _guarded(text: pl.Series) -> pl.Series:
    """An apostrophe before whatever a spreadsheet would run."""
    risky = text.str.contains(_FORMULA) & ~text.str.contains(_SIGNED_NUMBER)
    return ("'" + text).zip_with(risky.fill_null(False), text).alias(text.name) if risky.any() else text


def _writable(table: Table, column: int) -> pl.Series:
    cells = table.cells(column)
    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object):
        raise InputError(
            f"{table.name}, column {table.header[column]!r} holds values of type {cells.dtype}, "
            "which a text table cannot. Write to a .parquet file."
        )
    if cells.dtype == pl.Duration:
        cells = cells.dt.to_string("iso")
    return _guarded(cells.cast(pl.String)) if cells.dtype in (pl.String, pl.Categorical, pl.Enum) else cells


def _dialect(conventions: Conventions, *, tabbed: bool) -> tuple[str, bool]:
    """The separator to write, and whether the decimal mark is a comma. Both follow the table that was read."""
    was_semicolon = conventions.separator == ";"
    # In a comma-separated table only the forecast's own cells can make the mark a comma.
    mark = conventions.decimal if conventions.separator == "," else conventions.settle_decimal()
    decimal_comma = mark == "," or (mark is None and was_semicolon)
    if tabbed:
        return "\t", decimal_comma
    if was_semicolon or (decimal_comma and conventions.separator != ","):
        return ";", decimal_comma
    return ",", decimal_comma


def _write_text(file: BinaryIO, tables: Iterator[Table], *, tabbed: bool, allow_bom: bool) -> int:
    start = next(tables)
    separator, decimal_comma = _dialect(start.conventions, tabbed=tabbed)

    def write(frame: pl.DataFrame) -> None:
        text = frame.write_csv(include_header=False, separator=separator, decimal_comma=decimal_comma)
        if file.isatty():  # a terminal would obey a cell's control characters
            text = "\n".join(map(visible, text.split("\n")))
        file.write(text.encode())

    if allow_bom and start.conventions.bom:  # without it, Excel takes UTF-8 for the local code page
        file.write("\ufeff".encode())
    header = _guarded(pl.Series(start.header, dtype=pl.String)).replace("", None)
    write(header.to_frame().transpose())
    rows = 0
    for table in chain([start], tables):
        write(pl.DataFrame([_writable(table, column) for column in range(len(table.header))]))
        rows += len(table)
    return rows


def _write_parquet(file: BinaryIO, tables: Iterator[Table], path: Path) -> int:
    """polars cannot append to Parquet, so batches wait on disk and are then streamed into one file."""
    # Beside the output, because the system's temporary folder may be in memory.
    is_device = path.exists() and not path.is_file()
    folder = beside(Path(tempfile.gettempdir(), "deccal") if is_device else path.resolve())
    folder.mkdir(0o700)
    pieces: list[Path] = []
    shapes = []
    rows = 0
    try:
        for table in tables:
            pieces.append(folder / f"{len(pieces)}.parquet")
            table.frame.write_parquet(pieces[-1], compression="lz4", statistics=False)
            shapes.append(table.frame.clear())
            rows += len(table)
        # A batch in which a new column is all missing does not show its type.
        schema = pl.concat(shapes, how="vertical_relaxed").schema
        for piece, shape in zip(pieces, shapes, strict=True):
            if shape.schema != schema:
                pl.read_parquet(piece.read_bytes()).cast(schema).write_parquet(piece)
        names = dict(zip(schema, distinct(table.header), strict=True))
        pl.scan_parquet(pieces, glob=False, hive_partitioning=False).rename(names).sink_parquet(file)
    except pl.exceptions.PolarsError as error:
        raise OSError(str(error)) from error
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    return rows
