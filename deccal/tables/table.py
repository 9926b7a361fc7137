"""Rows of a file, with what is needed to read their cells and to point at them in a message."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import attrs
import numpy as np
import polars as pl
from numpy.typing import NDArray

from deccal.core.errors import InputError
from deccal.tables import spelling

Floats = NDArray[np.float64]
Texts = NDArray[np.object_]  # str, or None where missing
Positions = NDArray[np.int64]
Batches = Callable[[int], Iterator[tuple[pl.DataFrame, Positions]]]  # from a number of rows to cells and their lines
LINES_A_FILE = 2**40  # in a table of several files, each one's lines begin this far after the last one's
UNCALCULATED = "#NOT_CALCULATED"  # stands for a workbook's formula that has no stored value


@attrs.define(eq=False)
class Conventions:
    """What holds for a whole file, shared by its batches.

    The decimal mark and the order of day and month are settled when first needed, by reading as far
    as it takes, and never change afterwards.
    """

    scan: Callable[[], Iterator[pl.DataFrame]]
    separator: str | None = None  # None for Parquet and workbooks
    bom: bool = False  # whether text that is written back opens with a byte-order mark
    decimal: str | None = None
    day_first: bool | None = None
    files: tuple[str, ...] = ()  # if there are several
    _searched: bool = False
    day_first_by_column: dict[str, bool] = attrs.field(factory=dict, init=False)

    def settle_decimal(self, columns: Sequence[str] = ()) -> str | None:
        """The mark that `columns` prove, or else the one on which all columns of numbers agree."""
        if self.decimal is None and self.separator is not None and not self._searched:
            self.decimal = self._search(columns)
            self._searched = True
        return self.decimal

    def _search(self, columns: Sequence[str]) -> str | None:
        """Read on until a cell of `columns` is a number under only one mark."""
        present: set[str] = set()
        for frame in self.scan() if columns else ():
            text = spelling.tidy(pl.concat(frame[each].cast(pl.String) for each in columns))
            mark = spelling.proven_mark(text)
            if mark:
                return mark
            present |= {mark for mark in ".," if text.str.contains(mark, literal=True).any()}
        mark = self._agreed_mark()
        # A list such as 3,4 in an unrelated column is too little to turn 1.234 into 1234.
        is_usual = (self.separator, mark) in ((",", "."), (";", ","))
        return mark if is_usual or present <= {mark} else None

    def _agreed_mark(self) -> str | None:
        """The mark that columns of numbers prove, in the first batch where any does. None if they disagree."""
        for frame in self.scan():
            marked = (cells for cells in frame if cells.dtype == pl.String and cells.str.contains("[.,]").any())
            texts = (spelling.tidy(cells).drop_nulls() for cells in marked)
            marks = {spelling.proven_mark(text) for text in texts if spelling.is_number(text).all()} - {None}
            if marks:
                return marks.pop() if len(marks) == 1 else None
        return None


@attrs.frozen(eq=False)
class Table:
    """A whole table or one batch of it. Columns are addressed by position in `header`."""

    name: str
    header: tuple[str, ...]  # as written: perhaps empty, padded or repeated
    frame: pl.DataFrame  # named by ids, since polars takes some real names for patterns
    lines: Positions  # where each row starts in the file, from 1
    conventions: Conventions

    def __len__(self) -> int:
        return len(self.lines)

    def cells(self, column: int) -> pl.Series:
        return self.frame.to_series(column)

    def line(self, row: int) -> str:
        """`line 12` for text, `row 12` for Parquet and workbooks."""
        file, line = divmod(self.lines[row], LINES_A_FILE)
        whose = f"{self.conventions.files[file]}, " if self.conventions.files else ""
        return f"{whose}{'line' if self.conventions.separator else 'row'} {line}"

    def place(self, row: int) -> str:
        """`sales.csv, line 12`, for the row at this position from 0."""
        if self.conventions.files:  # the line names its own file
            return self.line(row)
        return f"{self.name}, {self.line(row)}"

    def refuse(self, column: int, row: int, problem: str) -> InputError:
        """An error that names a cell and its value, followed by `problem`."""
        value = self.cells(column)[row]
        shown = "an empty cell" if value is None else repr(str(value)[:60])
        return InputError(f"{self.place(row)}, column {self.header[column].strip()!r}: {shown} {problem}")

    def refuse_any(self, column: int, is_bad: pl.Series | NDArray[np.bool_], problem: str) -> None:
        """Raise `refuse` for the first row in which `is_bad`, (n,), holds."""
        row = first(is_bad)
        if row is not None:
            raise self.refuse(column, row, problem)

    def take(self, rows: Positions) -> "Table":
        """Only these rows."""
        return attrs.evolve(self, frame=self.frame[rows], lines=self.lines[rows])

    def keep(self, columns: Sequence[int]) -> "Table":
        """Only these columns."""
        frame = pl.DataFrame([self.cells(column) for column in columns])
        return attrs.evolve(self, header=tuple(self.header[column] for column in columns), frame=frame)

    def extend(self, columns: Mapping[str, pl.Series]) -> "Table":
        """With these columns after its own."""
        next_id = max(map(int, self.frame.columns), default=-1) + 1
        added = [cells.alias(str(index)) for index, cells in enumerate(columns.values(), next_id)]
        frame = pl.DataFrame([*self.frame, *added])
        return attrs.evolve(self, header=(*self.header, *columns), frame=frame)


def first(mask: pl.Series | NDArray[np.bool_]) -> int | None:
    """The first position at which `mask` holds, or None if there is none."""
    found = np.flatnonzero(mask.fill_null(False).to_numpy() if isinstance(mask, pl.Series) else mask)
    return int(found[0]) if len(found) else None
