"""The core's errors and warnings, placed in a table."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from deccal.core import limits
from deccal.core.errors import ROW, ROW_FIRST, DeccalWarning, InputError, listed, warn
from deccal.core.gathering import handling
from deccal.tables.dataset import Dataset


@contextmanager
def placing_errors(data: Dataset, costs: Mapping[str, str] | None = None) -> Iterator[None]:
    """An error's row in `data` becomes a place in its table. `costs` are the columns of a loss's options."""
    try:
        yield
    except InputError as error:
        if error.row is None or error.row >= len(data.table):
            raise
        names = _columns_at_fault(data, costs or {}, error, error.row)
        place = data.table.place(error.row)
        if names:
            place += f", {'columns' if len(names) > 1 else 'column'} {listed(names, 4)}"
        template = f"{place}: {error.template.replace(ROW, 'this row').replace(ROW_FIRST, 'This row')}"
        raise error.changed(template=template, row=int(data.table.lines[error.row]) - 1) from None


@contextmanager
def placing(data: Dataset, costs: Mapping[str, str] | None = None, opening: str = "") -> Iterator[None]:
    """`placing_errors`, and the same for warnings, each of which gets the `opening`."""
    held: list[DeccalWarning] = []
    try:
        with handling(held.append), placing_errors(data, costs):
            yield
    finally:
        distinct = {str(each): each for each in held}
        for each in distinct.values():
            if each.row is not None:
                template = f"{data.table.name}: {each.template.replace(ROW, data.table.line(each.row))}"
                each = each.changed(template=template, row=int(data.table.lines[each.row]) - 1)
            warn(each.changed(template=opening + each.template))


def _columns_at_fault(data: Dataset, costs: Mapping[str, str], error: InputError, row: int) -> list[str]:
    """The columns that an error about this row should name."""
    if error.role == "loss":
        named = [costs[name] for name in costs if name in error.names]
        return named or [name for name in dict.fromkeys(costs.values()) if np.isnan(data.parameter(name)[row])]
    if error.role == "against":
        return list(data.columns.insisted)
    if error.role in (None, "forecast"):
        huge = np.abs(data.values[row]).ravel() >= limits.MAGNITUDE
        return [name for name, is_huge in zip(data.names, huge, strict=False) if is_huge] or list(data.names)
    return list(data.columns.outcome if error.role == "outcomes" else data.columns.of(error.role))
