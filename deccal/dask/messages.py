"""Errors and warnings about some rows, reworded to fit the whole table."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from deccal.base.errors import DeccalWarning, InputError, warn
from deccal.tables.table import Table


@contextmanager
def located(table: Table) -> Iterator[None]:
    """Turn the row of an error from a position in `table` to one in the whole."""
    try:
        yield
    except InputError as error:
        if error.row is None:
            raise
        message, row = _renumbered(str(error), error.row, table)
        raise InputError(f"{table.name}: {message}", row) from None


@contextmanager
def sampled(specimen: Table, count: int) -> Iterator[None]:
    """Say of each warning that it rests on the specimen alone. For the driver: this is not thread-safe."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DeccalWarning)
        yield
    opening = f"In a sample of the {count:,} rows: " if len(specimen) < count else ""
    for each in {str(each.message): each.message for each in caught}.values():
        if not isinstance(each, DeccalWarning):
            warnings.warn(each, stacklevel=3)
        elif each.row is None:
            warn(f"{opening}{each}")
        else:
            warn(*_renumbered(f"{opening}{each}", each.row, specimen))


def _renumbered(message: str, row: int, table: Table) -> tuple[str, int]:
    """A table's messages count from 1, and an error's `row` from 0."""
    line = int(table.lines[row])
    return re.sub(rf"\b([Rr]ow) {row}\b", rf"\1 {line}", message), line - 1
