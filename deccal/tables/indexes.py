"""A data frame's index that was saved without a name: row numbers, which mean nothing, or dates, which do."""

from deccal.tables.cells import key_cells
from deccal.tables.names import Names
from deccal.tables.spelling import is_number, tidy
from deccal.tables.table import Table
from deccal.tables.times import holds_dates


def dated_index(table: Table) -> list[int]:
    """The columns of an unnamed index that has dates: those, and any levels beside them, such as the series."""
    unnamed = Names.of(table).unnamed
    if not any(holds_dates(table, column) for column in unnamed):
        return []
    return [column for column in unnamed if not _numbers_rows(table, column)]


def _numbers_rows(table: Table, column: int) -> bool:
    """As the index does that a frame gets when it is read and saved again."""
    cells = key_cells(table, column)
    return cells.n_unique() == len(cells) and is_number(tidy(cells)).all()
