"""A loss whose costs and limits may be columns of the table."""

from collections.abc import Callable, Mapping, Sequence
from typing import Self, cast

import numpy as np
from attrs import field, frozen

from deccal.core import inputs
from deccal.core.arrays import Array
from deccal.core.errors import about
from deccal.data.keys import hashed
from deccal.data.reading import read_key
from deccal.deciding.limit_table import LIMITS, keywords_of, name_in
from deccal.deciding.losses import Loss, require_loss
from deccal.tables.cells import read_keys
from deccal.tables.dataset import Dataset
from deccal.tables.names import Names
from deccal.tables.notices import placing_errors


@frozen
class LossSpec:
    """A loss that may still need columns of the table."""

    build: Callable[[Mapping[str, object]], Loss]  # given the options that come from columns
    columns: Mapping[str, str] = field(factory=dict)  # by option
    file: str | None = None  # an input, which no output may replace
    limits: Mapping[str, float | str] = field(factory=dict)  # by key: numbers, or names of columns
    per: Sequence[str] = ()
    settings: Mapping[str, str] = field(factory=dict)  # the limits that hold for all rows, as text
    is_positional: bool = False  # whether the loss may bring its own value for each row of the table

    @classmethod
    def of(cls, loss: Loss) -> Self:
        """A loss that was built in Python."""
        return cls(lambda _: loss, is_positional=True)

    @property
    def costs(self) -> Mapping[str, str]:
        """All columns of numbers that it reads, by option."""
        return {**self.columns, **{key: each for key, each in self.limits.items() if isinstance(each, str)}}

    @property
    def joining_limits(self) -> list[str]:
        """The names of its limits that make a row's action depend on other rows."""
        names = map(name_in, (*self.limits, *self.settings))
        return [name for name in names if LIMITS[name].joins_rows]

    def bound(self, data: Dataset | None) -> Loss:
        """`data` may be None if no column is read."""
        per = _labels(data, self.per) if data and self.per else None
        return self.given(lambda column: cast(Dataset, data).parameter(column), per)

    def given(self, cells: Callable[[str], Array], per: object) -> Loss:
        """From the numbers of each column that it reads, and the labels of the rows that share a limit."""

        def read(key: str, column: str) -> Array:
            with about("loss", key):
                return inputs.numbers(cells(column), f"The loss's {key!r}")

        loss = require_loss(self.build({key: read(key, column) for key, column in self.columns.items()}))
        if not (self.limits or self.settings):
            return loss
        numbers = {key: read(key, each) if isinstance(each, str) else each for key, each in self.limits.items()}
        return loss.subject_to(**keywords_of({**numbers, **self.settings, "per": per}))

    def budget_groups(self, data: Dataset) -> Array:
        """A number for the labels in `per`, which is the same in any part of the table. NaN where one is missing."""
        hashes = hashed(read_key(_labels(data, self.per), len(data.table), "per"))
        return np.where(hashes == 0, np.nan, hashes >> np.uint64(11))


def bound_losses(specs: Sequence[LossSpec], data: Dataset) -> list[Loss]:
    """Each loss with its columns from `data`. An error names the cell at fault."""
    losses = []
    for spec in specs:
        with placing_errors(data, spec.costs):
            losses.append(spec.bound(data))
    return losses


def cost_columns(specs: Sequence[LossSpec]) -> dict[str, str]:
    """All columns of numbers that these losses read, each under its own name, since their options may clash."""
    return {column: column for spec in specs for column in spec.costs.values()}


def _labels(data: Dataset, columns: Sequence[str]) -> dict[str, object]:
    names = Names.of(data.table)
    return {each: read_keys(data.table, names.find(each, "--per")) for each in columns}
