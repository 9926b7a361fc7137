"""A Dask data frame or a folder of Parquet files, as tables that workers can read."""

import os
from collections.abc import Sequence

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from attrs import evolve, frozen
from dask.delayed import Delayed
from distributed import Client
from pyarrow import ArrowException

import dask
from deccal.core import limits
from deccal.core.errors import InputError, listed
from deccal.dask.folders import read_folder
from deccal.dask.tasks import TASK_ROWS, folded
from deccal.data.totals import Sums
from deccal.tables.cells import read_numbers
from deccal.tables.columns import Columns
from deccal.tables.dataset import named, refuse_totals
from deccal.tables.long import long_column
from deccal.tables.names import Names
from deccal.tables.parquet import cells_of
from deccal.tables.periods import periods_hint
from deccal.tables.table import Conventions, Positions, Table

_SAMPLE_ROWS = 1000
_TASK_CELLS = 2**22


@frozen(eq=False)
class Partitions:
    """A table that has been counted. Its rows are numbered through all partitions, in their order."""

    name: str
    frame: dd.DataFrame
    sizes: Sequence[int]
    sample: Table
    """A few rows from all over, with every class: what must hold for all partitions is settled on these."""

    @property
    def size(self) -> int:
        return sum(self.sizes)

    @property
    def task_rows(self) -> int:
        """How many rows one task takes: enough to outweigh Dask's own work, and few enough to bound memory."""
        return max(1024, min(TASK_ROWS, _TASK_CELLS // len(self.sample.header)))

    @property
    def opening(self) -> str:
        """Of a warning that rests on the sample."""
        return f"In a sample of the {self.size:,} rows: " if len(self.sample) < self.size else ""

    def placed(self) -> list[tuple[Delayed, int, int]]:
        """Each partition, with its first row and its size."""
        starts = np.cumsum([0, *self.sizes]).tolist()
        return list(zip(self.frame.to_delayed(), starts, self.sizes, strict=False))


@frozen(eq=False)
class _Survey:
    """What has been seen of some consecutive partitions."""

    sizes: list[int]
    cells: pl.DataFrame  # of a sample of the rows
    rows: Positions  # of that sample, from the first partition's start
    outcome: int | None  # the column of classes
    sums: Sums | None = None


def surveyed(name: str, frame: dd.DataFrame, columns: Columns, client: Client, *, outcomes: bool) -> Partitions:
    """Count the rows and take a sample, in one pass that keeps nothing else."""
    header = header_of(frame._meta)
    names = Names(name, header)
    key = long_column(names, columns)
    if key is not None:
        raise InputError(
            f"{name} is a long table, with a row for each {key}, and one forecast's rows may lie in several "
            "partitions. Pivot it to one row for each forecast."
        )
    if outcomes and not columns.outcome:
        raise InputError(f"Name the outcome's column. Those of {name} are {listed(header)}.{periods_hint(header)}")
    outcome = names.select(columns.outcome, "--outcome")[0] if outcomes and columns.has_classes else None
    summed = _summed(names, columns, outcomes)
    surveys = client.compute(
        [dask.delayed(_survey_of)(each, name, header, outcome, summed) for each in frame.to_delayed()]
    )
    seen: _Survey = folded(client, _joined, surveys, "deccal-survey").result()
    if not sum(seen.sizes):
        raise InputError(f"{name} has column names but no rows. Check how it was filtered or exported.")
    sample = _table(name, header, seen.cells, seen.rows)
    refuse_totals(seen.sums, sample)
    return Partitions(name, frame, seen.sizes, sample)


def _summed(names: Names, columns: Columns, outcomes: bool) -> list[int]:
    """The columns in which a row of totals would show."""
    found = names.select(columns.forecast, f"--{columns.form}", named(names, columns))
    return [*found, *(names.select(columns.outcome, "--outcome") if outcomes and columns.has_numbers else ())]


def table_of(part: pd.DataFrame, name: str, start: int) -> Table:
    """Rows of a partition, the first of which is row `start` of the whole, from 0."""
    whole = flat(part)
    cells = pl.DataFrame([_cells(whole.iloc[:, at]).alias(str(at)) for at in range(whole.shape[1])])
    return _table(name, header_of(part), cells, np.arange(start, start + len(part), dtype=np.int64))


def flat(part: pd.DataFrame) -> pd.DataFrame:
    """With a named index as a column, and any other dropped."""
    return part.reset_index(drop=not _has_named_index(part))


def require_size(part: pd.DataFrame, name: str, size: int) -> None:
    if len(part) != size:
        raise InputError(
            f"A partition of {name} had {size:,} rows, and on a second reading {len(part):,}. "
            "Leave the files alone during the run; if the frame is sampled at random, persist it first."
        )


def opened(table: object) -> tuple[str, dd.DataFrame]:
    """What messages call the table, and its lazy frame."""
    if isinstance(table, dd.DataFrame):
        return "the Dask data frame", table
    if not isinstance(table, str | os.PathLike):
        raise InputError(
            f"The table must be a Dask data frame or the path of Parquet files, not {type(table).__name__}. "
            "Convert it with dask.dataframe.from_pandas, or use deccal's functions for rows in memory."
        )
    name = os.fspath(table)
    try:
        return name, read_folder(name)
    except InputError:
        raise
    except (OSError, ValueError, ArrowException) as error:
        reason = "there is nothing there" if isinstance(error, FileNotFoundError) else str(error).rstrip(".")
        raise InputError(f"Cannot read {name}: {reason}. Give a Parquet file, or a folder of them.") from error


def _has_named_index(part: pd.DataFrame) -> bool:
    """Such an index, often of times, counts as a column."""
    return part.index.name not in (None, "__null_dask_index__", *part.columns)


def header_of(part: pd.DataFrame) -> tuple[str, ...]:
    return tuple(map(str, [part.index.name, *part.columns] if _has_named_index(part) else part.columns))


def _cells(column: pd.Series) -> pl.Series:
    # A fresh copy: polars can read a slice from the wrong place when its buffer came unaligned from another worker.
    column = column.take(np.arange(len(column)))
    if isinstance(column.dtype, pd.CategoricalDtype):  # categories, even if they are numbers
        return cells_of(pa.array(column.astype("string"))).cast(pl.Categorical)
    try:
        cells = cells_of(pa.array(column, from_pandas=True))
    except (ArrowException, TypeError, OverflowError, pl.exceptions.PolarsError):  # mixed or unknown objects
        return cells_of(pa.array(column.astype("string")))
    return cells.fill_nan(None) if cells.dtype.is_float() else cells


def _table(name: str, header: tuple[str, ...], cells: pl.DataFrame, rows: Positions) -> Table:
    return Table(name, header, cells, rows + 1, Conventions(lambda: iter([cells])))


def _survey_of(
    part: pd.DataFrame, name: str, header: tuple[str, ...], outcome: int | None, summed: list[int]
) -> _Survey:
    if not len(part):
        return _Survey([0], pl.DataFrame(), np.zeros(0, np.int64), outcome)
    table = table_of(part, name, 0)
    if table.header != header:
        raise InputError(
            f"A partition of {name} has the columns {listed(table.header)}, not {listed(header)}. "
            "Give all the same columns, in the same order."
        )
    is_typed = summed and all(table.cells(column).dtype.is_numeric() for column in summed)
    sums = Sums.of(read_numbers(table, summed), table.lines) if is_typed else None
    return _thinned(_Survey([len(part)], table.frame, table.lines - 1, outcome, sums))


def _joined(parts: Sequence[_Survey]) -> _Survey:
    starts = np.cumsum([0, *(sum(each.sizes) for each in parts)])
    sums = None
    for each, start in zip(parts, starts, strict=False):
        if each.sums is not None:
            sums = evolve(each.sums, line=each.sums.line + start).plus(sums)
    filled = [each.cells for each in parts if len(each.rows)]
    return _thinned(
        _Survey(
            [size for each in parts for size in each.sizes],
            pl.concat(filled, how="vertical_relaxed") if filled else pl.DataFrame(),
            np.concatenate([each.rows + start for each, start in zip(parts, starts, strict=False)]),
            parts[0].outcome,
            sums,
        )
    )


def _thinned(seen: _Survey) -> _Survey:
    """With evenly spaced rows, and the first row of each class."""
    if len(seen.rows) <= _SAMPLE_ROWS:
        return seen
    kept = np.linspace(0, len(seen.rows) - 1, _SAMPLE_ROWS).astype(np.int64)
    if seen.outcome is not None:
        firsts = seen.cells.to_series(seen.outcome).arg_unique().head(limits.CLASSES + 1)
        kept = np.union1d(kept, firsts.to_numpy())
    return evolve(seen, cells=seen.cells[kept], rows=seen.rows[kept])
