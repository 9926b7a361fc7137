"""What --loss takes: a family with options, a table of costs, or the user's own Python."""

import os
import re
from bisect import bisect_left
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
from attrs import field, frozen

from deccal.assembly.losses import loss as family_loss
from deccal.assembly.options import fields_of, takes_rows
from deccal.assembly.registry import Registry
from deccal.base.errors import DeccalError, InputError, listed, nearest
from deccal.cli import imported, values
from deccal.deciding.losses import Loss
from deccal.deciding.matrix import CostMatrix, oriented
from deccal.tables import Dataset, ReadOptions, read_costs

_TABLE = re.compile(r"[^=]*\.(?:csv|tsv|txt|tab|xlsx|parquet|pq)(?:\.gz)?", re.IGNORECASE)
_PYTHON = re.compile(r"(?P<module>[^=,]+?\.py|[\w.]+):(?P<name>[^\W\d][\w.]*)(?:[:,](?P<options>.*))?", re.DOTALL)
_EXAMPLE = "FAMILY:a=4,b=@column,c=0.3/0.7; `deccal plugins FAMILY` lists the options."


@frozen
class LossSpec:
    """A loss that may still need columns of the table."""

    build: Callable[[Mapping[str, object]], Loss]  # given the options that come from columns
    columns: Mapping[str, str] = field(factory=dict)  # by option
    file: str | None = None  # an input, which no output may replace

    def bound(self, data: Dataset) -> Loss:
        arrays = {key: data.parameter(column) for key, column in self.columns.items()}
        try:
            return self.build(arrays)
        except DeccalError as error:
            # A loss does not say which row it objects to. If blanks would do, the shortest head that fails does.
            if self._refuses({key: np.full(1, np.nan) for key in arrays}):
                raise
            row = bisect_left(
                range(len(data.table) - 1),
                True,
                key=lambda last: self._refuses({key: each[: last + 1] for key, each in arrays.items()}),
            )
            place = f"{data.table.place(row)}, column {' or '.join(map(repr, self.columns.values()))}"
            raise InputError(f"{place}: {error} Correct the cell.") from error

    def _refuses(self, arrays: Mapping[str, object]) -> bool:
        try:
            self.build(arrays)
        except DeccalError:
            return True
        return False


def parse_loss(text: str, registry: Registry, options: ReadOptions | None = None) -> LossSpec:
    """Read `text`, and refuse all that can be found wrong without the table."""
    head, _, rest = (each.strip() for each in text.partition(":"))
    if head not in registry.loss_families:
        if _TABLE.fullmatch(text) or os.path.isfile(text):  # noqa: PTH113 (this one never raises)
            return _from_costs(text, options)
        if found := _PYTHON.fullmatch(text):
            return _from_python(found["module"], found["name"], found["options"] or "", registry)
    known = fields_of(factory := registry.loss_families.entry(head).factory)
    name, fixed, columns = _options(rest)
    if unknown := [key for key in (*fixed, *columns) if key not in known]:
        raise InputError(
            f"--loss {head} has no option {unknown[0]!r}.{nearest(unknown[0], known)} "
            f"Its options are {listed([*known, 'name'], 40)}."
        )
    if texts := [key for key, each in fixed.items() if isinstance(each, str) and takes_rows(factory, key)]:
        raise InputError(f"--loss {head}: {texts[0]} must be a number. For a column, write @{fixed[texts[0]]}.")
    if whole := [key for key in columns if not takes_rows(factory, key)]:
        by_row = [key for key in known if takes_rows(factory, key)]
        raise InputError(f"--loss {head}: {whole[0]} cannot differ by row. The options that can are {listed(by_row)}.")
    return _checked(LossSpec(lambda own: family_loss(head, name=name, registry=registry, **fixed, **own), columns))


def _options(text: str) -> tuple[str | None, dict[str, object], dict[str, str]]:
    """The loss's name, the options with a value, and those with a column."""
    given = values.pairs(text, "--loss", _EXAMPLE)
    name = values.unquoted(given.pop("name")) if "name" in given else None
    columns = {key: values.unquoted(each[1:]) for key, each in given.items() if each.startswith("@")}
    return name, {key: values.value(each) for key, each in given.items() if key not in columns}, columns


def _checked(spec: LossSpec) -> LossSpec:
    if spec.columns:
        return spec
    loss = spec.build({})
    return LossSpec(lambda _: loss, file=spec.file)


def _from_costs(path: str, options: ReadOptions | None) -> LossSpec:
    if "\0" in path:
        raise InputError(f"--loss {path!r} is no file's name.")
    costs = read_costs(path, options)
    matrix = oriented(CostMatrix(costs.rows, costs.columns, costs.values), costs.corner, "")
    loss = Loss(matrix.actions, matrix, name=Path(path.removesuffix(".gz")).stem)
    return LossSpec(lambda _: loss, file=path)


def _from_python(module: str, attribute: str, options: str, registry: Registry) -> LossSpec:
    name, fixed, columns = _options(options)
    found, file = imported.find(module, attribute, nearest(module, registry.loss_families))
    where = f"{module}:{attribute}"
    return _checked(LossSpec(lambda own: imported.as_loss(found, where, name, fixed, own), columns, file))
