"""A table's rows taken as paths: one row for each, or joint draws beside the rows."""

from typing import Self

import numpy as np
from attrs import evolve, frozen

from deccal.core.arrays import Array
from deccal.core.errors import InputError
from deccal.data.along_paths import PERIODS, read_periods
from deccal.data.context import Context
from deccal.forecasts.forecast import Forecast
from deccal.forecasts.paths.joint import OfPaths
from deccal.tables.dataset import Dataset
from deccal.tables.names import Names
from deccal.tables.table import Table


@frozen
class ByPath:
    """Totals or, with `draws`, whole paths."""

    total: float | str | None = None  # a number of periods, or the column that has it
    draws: int | None = None

    @classmethod
    def of(cls, total: float | str | None, draws: int | None) -> Self | None:
        if total is not None and draws is not None:
            raise InputError("--total sums a path, and --paths keeps its periods apart. Leave one out.")
        return None if total is None and draws is None else cls(total, draws)

    @property
    def columns(self) -> dict[str, str]:
        return {"total": self.total} if isinstance(self.total, str) else {}

    def periods(self, data: Dataset) -> Array | float | None:
        return data.parameter(self.total) if isinstance(self.total, str) else self.total

    def periods_column(self, data: Dataset) -> Context:
        """Each row's number of periods, as a column that stays beside the rows."""
        return {PERIODS: read_periods(self.periods(data), len(data.table))}

    def joined(self, data: Dataset, forecast: Forecast) -> tuple[Dataset, OfPaths]:
        """A path is read from its first period's row."""
        paths: OfPaths
        if self.total is None:
            paths = forecast.paths(self.draws or 0)
        else:
            paths = forecast.total(np.asarray(self.periods(data)))
        return evolve(data, table=data.table.take(paths.rows), values=data.values[paths.rows], known={}), paths


def keys_of_paths(data: Dataset) -> Table:
    return data.table.keep(key_columns(data))


def key_columns(data: Dataset) -> list[int]:
    """The columns that tell paths apart, in the table's order."""
    names = Names.of(data.table)
    columns = data.columns
    keys = [*(columns.series or columns.by), *columns.of("origin")]
    found = [column for name in keys for column in names.like(name)] or names.like(str(columns.time))
    return sorted(set(found))
