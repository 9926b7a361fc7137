"""Reading the columns of each of the `ROLES`, as the values of Python's keywords."""

import numpy as np

from deccal.core.arrays import Mask
from deccal.data.keys import are_missing
from deccal.data.roles import ROLES, Role
from deccal.tables.cells import read_keys, read_numbers
from deccal.tables.classes import FLAGS
from deccal.tables.columns import Columns
from deccal.tables.names import Names
from deccal.tables.table import Table
from deccal.tables.times import read_times


def required_roles() -> dict[str, Role]:
    """The roles that a prediction cannot go without, if its model has them."""
    return {keyword: role for keyword, role in ROLES.items() if role.is_known and not role.is_optional}


def read_required_roles(table: Table, names: Names, columns: Columns) -> dict[str, object]:
    """The `required_roles` that have columns, by keyword."""
    return {
        keyword: _read_role(table, names, role, columns.of(keyword))
        for keyword, role in required_roles().items()
        if columns.of(keyword)
    }


def read_past_roles(table: Table, names: Names, columns: Columns, used: Mask) -> dict[str, object]:
    """All other roles that have columns, by keyword. The rows that are `used`, (n,), must have a valid cell in each."""
    return {
        keyword: _read_role(table, names, role, columns.of(keyword), None if role.may_be_missing else used)
        for keyword, role in ROLES.items()
        if columns.of(keyword) and keyword not in required_roles()
    }


def read_optional_roles(table: Table, names: Names, columns: Columns) -> dict[str, object]:
    """The optional roles whose columns the table has, by keyword."""
    present = [
        keyword
        for keyword, role in ROLES.items()
        if role.is_optional and any(name in names or name in columns.insisted for name in columns.of(keyword))
    ]
    return {keyword: _read_role(table, names, ROLES[keyword], columns.of(keyword)) for keyword in present}


def _read_role(table: Table, names: Names, role: Role, given: tuple[str, ...], required: Mask | None = None) -> object:
    """An array (n,), or for a key one such array for each column's name. The `required` rows must be valid."""
    arrays = {}
    for name in given:
        column = names.find(name, f"--{role.flag}")
        arrays[name], is_invalid, expected = _read_column(table, column, role)
        if required is not None:
            table.refuse_any(column, is_invalid & required, f"is not {expected}. Fill it in, or remove the row.")
    return arrays if role.takes_several else arrays[given[0]]


def _read_column(table: Table, column: int, role: Role) -> tuple[object, Mask, str]:
    """The cells, which of them are missing or invalid, and what a valid one is."""
    match role.kind:
        case "key":
            keys = read_keys(table, column)
            return keys, are_missing(keys), f"a {role.flag}"
        case "time":
            times = read_times(table, column)
            return times, ~np.isfinite(times), "a time"
        case "flag":
            flags = np.array([FLAGS.get(str(key).casefold(), np.nan) for key in read_keys(table, column)])
            return flags, np.isnan(flags), "true or false, yes or no, or 1 or 0"
        case "weight":
            weights = read_numbers(table, [column])[:, 0]
            return weights, ~np.isfinite(weights) | (weights < 0), "a finite weight of 0 or more"
