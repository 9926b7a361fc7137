"""A table of costs: a label in the first column of each row, and a label above each other column."""

import numpy as np

from deccal.core.errors import InputError
from deccal.core.files import PathLike
from deccal.deciding.matrix import CostMatrix, oriented
from deccal.tables.cells import canonical_labels, key_cells, read_numbers
from deccal.tables.options import ReadOptions
from deccal.tables.source import read_table
from deccal.tables.table import first


def read_costs(path: PathLike, options: ReadOptions | None = None) -> CostMatrix:
    """Read a table of costs. Its labels are spelled as classes are, so that they can be matched.

    Args:
        path: A table with a header such as `action,cat,dog`, and then a row for each action.
        options: How to read it, where the file does not show that.
    """
    table = read_table(path, options)
    filled = np.array([cells.is_not_null().to_numpy() for cells in table.frame], dtype=bool)
    used = [column for column, name in enumerate(table.header) if name.strip() or filled[column].any()]
    if len(used) < 2 or not filled.any():
        raise InputError(
            f"{table.name} holds no costs. Write a header such as action,cat,dog and then a row for each "
            "action: its name, and its cost for each class."
        )
    table = table.keep(used).take(np.flatnonzero(filled.any(axis=0)))
    rows = key_cells(table, 0)
    row = first(rows.is_null() | ~rows.is_first_distinct())
    if row is not None:
        raise table.refuse(0, row, "cannot name this row. Start each row with a label of its own.")
    columns = canonical_labels(table.header[1:])
    if "" in columns or len(set(columns)) < len(columns):
        raise InputError(f"{table.name} has a blank or repeated column name. Give each a label of its own.")
    values = read_numbers(table, range(1, len(table.header)))
    position = first(~np.isfinite(values).ravel())
    if position is not None:
        row, column = divmod(position, len(columns))
        raise table.refuse(column + 1, row, "is no cost. Give every cell a finite number, 0 for no cost.")
    return oriented(CostMatrix(tuple(rows), tuple(columns), values), table.header[0], "")
