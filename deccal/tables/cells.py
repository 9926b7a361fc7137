"""Reading columns as numbers, keys or context."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from deccal.core.errors import InputError
from deccal.tables import spelling
from deccal.tables.table import UNCALCULATED, Floats, Table, Texts, first


def as_text(table: Table, column: int) -> pl.Series:
    """A column's cells as text. Refuses types that have none, and a workbook's formulas that have no value."""
    cells = table.cells(column)
    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object, pl.Duration):
        raise InputError(
            f"{table.name}, column {table.header[column]!r} holds values of type {cells.dtype}. "
            "Store one number, date or text in each cell."
        )
    if cells.dtype == pl.String:
        problem = "is a formula with no stored value. Open the workbook, and save it again."
        table.refuse_any(column, cells == UNCALCULATED, problem)
    return cells.cast(pl.String)


def read_numbers(table: Table, columns: Sequence[int]) -> Floats:
    """Columns as numbers, under the table's decimal mark.

    Args:
        table: Its n rows are read.
        columns: The positions of k columns.

    Returns:
        (n, k), with NaN for missing cells.

    Raises:
        InputError: For the first cell that is not a number, or whose decimal mark is in doubt.
    """
    values = np.empty((len(table), len(columns)))
    textual = []
    for position, column in enumerate(columns):
        cells = table.cells(column)
        if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
            values[:, position] = cells.cast(pl.Float64).to_numpy()
        else:
            textual.append(position)
    if textual:
        parsed = _parse(table, [columns[position] for position in textual])
        values[:, textual] = parsed.to_numpy().reshape(len(textual), len(table)).T
    return values


def _parse(table: Table, columns: list[int]) -> pl.Series:
    """The columns end to end, so that a wide table takes no more calls than a narrow one."""
    cells = pl.concat([as_text(table, column) for column in columns])
    conventions = table.conventions
    has_comma = cells.str.contains(",", literal=True).any()
    mark = conventions.decimal
    if mark is None and (has_comma or cells.str.contains(".", literal=True).any()):
        mark = conventions.settle_decimal([table.cells(column).name for column in columns])
    point_is_usual = conventions.separator in (",", None)
    if mark == "." or (mark is None and point_is_usual):
        plain = cells.cast(pl.Float64, strict=False)
        if plain.null_count() == cells.null_count():
            return plain

    def refuse_any(is_bad: pl.Series, problem: str) -> None:
        position = first(is_bad)
        if position is not None:
            place, row = divmod(position, len(table))
            raise table.refuse(columns[place], row, problem)

    text = spelling.tidy(cells)
    refuse_any(
        text.is_not_null() & ~spelling.is_number(text),
        "is not a number. Write it without units, currency or percent signs, or leave the cell empty if it is missing.",
    )
    if mark is None:
        refuse_any(
            text.str.contains("," if point_is_usual else "[.,]"),
            "is text in which the decimal mark is not certain. Pass --decimal '.' or --decimal ','.",
        )
        mark = "."
    values = spelling.parse(text, mark)
    refuse_any(
        text.is_not_null() & values.is_null(),
        f"does not fit {mark!r}, the decimal mark of this table. Use one mark throughout, "
        f"or pass --decimal {spelling.OTHER_MARK[mark]!r} if that is the one.",
    )
    return values


def canonical(text: pl.Series) -> pl.Series:
    """One spelling for a value that programs write in several: 1 and 1.0, TRUE and true."""
    text = text.str.strip_chars().str.normalize("NFC")
    for pattern, replacement in (
        (r"^(-?[0-9]+)[.,](?:0{1,2}|0{4,})$", "${1}"),  # three zeros may be thousands
        (r"^(-?[0-9]+),([0-9]{1,2}|[0-9]{4,})$", "${1}.${2}"),
        (r"^(?i:true)$", "true"),
        (r"^(?i:false)$", "false"),
        (r"^([0-9-]{10})[T ]([0-9:]{8})(?:\.0+)?$", "${1} ${2}"),
        (r"^([0-9-]{10}) 00:00:00$", "${1}"),
        (r"^'\s*([=+@-])", "${1}"),  # the writer's guard against formulas
    ):
        text = text.str.replace(pattern, replacement)
    return text.replace("", None)


def canonical_labels(labels: Sequence[str]) -> list[str]:
    """`canonical` for a list, in which a blank label becomes the empty string."""
    return canonical(pl.Series(labels, dtype=pl.String)).fill_null("").to_list()


def key_cells(table: Table, column: int) -> pl.Series:
    """Canonical text. Only an empty cell is missing: NA may be Namibia, and None a diagnosis."""
    text = as_text(table, column)
    if table.cells(column).dtype.is_float():
        text = text.replace("NaN", None)
    distinct = text.drop_nulls().unique()
    return text.replace(distinct, canonical(distinct)) if len(distinct) else text


def read_keys(table: Table, column: int) -> Texts:
    """`key_cells` as an array (n,), with None for missing cells."""
    return np.array(key_cells(table, column).to_list(), dtype=object)


def spells_numbers(table: Table, column: int) -> bool:
    """Whether a column of text holds numbers. Codes with leading zeros do not, and one that mostly does is refused."""
    text = spelling.tidy(table.cells(column))
    is_number = spelling.is_number(text)
    if not is_number.any() or text.str.contains("^0[0-9]+$").any():
        return False
    stray = first(text.is_not_null() & ~is_number)
    if stray is not None and is_number.sum() > text.count() / 2:
        raise table.refuse(
            column,
            stray,
            "is not a number, though most of the column is. Correct it, "
            f"or pass --categorical {table.header[column].strip()} if these are categories.",
        )
    return stray is None
