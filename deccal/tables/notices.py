"""The core's errors and warnings, placed in a table and added up over its batches."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from deccal.base import limits
from deccal.base.errors import NAMES, ROW, ROW_FIRST, DeccalWarning, InputError, listed, warn
from deccal.tables.dataset import Dataset
from deccal.tables.table import Table

_MOST_NAMES = 12


@contextmanager
def handling(handle: Callable[[DeccalWarning], object]) -> Iterator[None]:
    """Give deccal's warnings to `handle`, in place of showing them. This is not thread-safe."""
    show = warnings.showwarning
    with warnings.catch_warnings():
        warnings.simplefilter("always", DeccalWarning)
        warnings.showwarning = lambda it, *rest: handle(it) if isinstance(it, DeccalWarning) else show(it, *rest)  # type: ignore[assignment]
        yield


@contextmanager
def placing_errors(data: Dataset, costs: Mapping[str, str] | None = None) -> Iterator[None]:
    """An error's row in `data` becomes a place in its table. `costs` are the columns of a loss's options."""
    try:
        yield
    except InputError as error:
        if error.row is None or error.row >= len(data.table):
            raise
        names = _columns_at_fault(data, costs or {}, error, error.row)
        place = data.table.place(error.row) + f", column{'s' * (len(names) > 1)} {listed(names, 4)}" * bool(names)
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
        for each in {str(each): each for each in held}.values():
            warn(_placed(each, data.table, opening))


def _placed(warning: DeccalWarning, table: Table, opening: str) -> DeccalWarning:
    if warning.row is None:
        return warning.changed(template=opening + warning.template)
    template = warning.template.replace(ROW, table.line(warning.row))
    return warning.changed(template=f"{opening}{table.name}: {template}", row=int(table.lines[warning.row]) - 1)


def _columns_at_fault(data: Dataset, costs: Mapping[str, str], error: InputError, row: int) -> list[str]:
    if error.role == "loss":
        named = [costs[name] for name in costs if name in error.names]
        return named or [name for name in dict.fromkeys(costs.values()) if np.isnan(data.parameter(name)[row])]
    if error.role in (None, "forecast"):
        huge = np.abs(data.values[row]).ravel() >= limits.MAGNITUDE
        return [name for name, is_huge in zip(data.names, huge, strict=False) if is_huge] or list(data.names)
    return list(data.columns.outcome if error.role == "outcomes" else data.columns.of(error.role))


class Totals(dict[object, DeccalWarning]):
    """Each warning once, however many batches gave it: the first one's words, with the counts and names of all."""

    def add(self, warning: DeccalWarning) -> None:
        # Within a code the words may differ by their figures, but a list of names belongs to its own sentence.
        is_vague = warning.code == DeccalWarning.code or bool(warning.names)
        key = (warning.code, warning.role, warning.template * is_vague)
        if (first := self.setdefault(key, warning)) is not warning:
            names = tuple(dict.fromkeys(first.names + warning.names))[: _MOST_NAMES + 1]
            self[key] = first.changed(count=first.count and first.count + (warning.count or 0), names=names)

    def warn(self, rows: int) -> None:
        for each in self.values():
            names = listed(each.names[:_MOST_NAMES]) + " and more" * (len(each.names) > _MOST_NAMES)
            warn(each.changed(template=each.template.replace(NAMES, names), total=each.total and rows))
