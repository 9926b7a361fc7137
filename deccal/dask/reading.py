"""A table's past rows, as the engine's rows on the workers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Self

import pandas as pd
from attrs import evolve, frozen
from distributed import Client

import dask
from deccal.core.arrays import spans
from deccal.core.errors import ROW, ROW_FIRST, DeccalWarning, InputError, warn
from deccal.core.gathering import handling
from deccal.dask.partitions import Partitions, require_size, surveyed, table_of
from deccal.dask.rows import OnCluster
from deccal.dask.tasks import TaskBlocks, sent
from deccal.data.batch import Batch, read_batch
from deccal.data.context import Context
from deccal.tables.bridge import forecast_of
from deccal.tables.columns import Columns
from deccal.tables.dataset import Dataset, extract
from deccal.tables.notices import placing, placing_errors

Beside = Callable[[Dataset], Context]
"""The other columns that must stay with some rows."""


@frozen(eq=False)
class Past:
    """A table of forecasts and outcomes that has been counted."""

    client: Client
    parts: Partitions
    specimen: Dataset
    like: Batch
    """The specimen's rows."""

    @classmethod
    def of(cls, table: object, roles: Columns, client: Client) -> Self:
        parts = surveyed(table, roles, client, outcomes=True)
        specimen = extract(parts.specimen, roles)
        with placing(specimen, opening=parts.opening):
            return cls(client, parts, specimen, _cases(specimen))

    def rows(self, beside: Beside | None = None) -> OnCluster[Batch]:
        # One graph, so that Dask lets go of each partition before it has read them all.
        parts, roles = self.parts, sent(self.client, (self.specimen.columns, beside))
        tasks = [
            dask.delayed(_read)(part, parts.name, start, size, span, roles)
            for part, start, size in parts.placed()
            for span in spans(size, parts.task_rows)
        ]
        return OnCluster(self.client, self.client.compute(tasks))

    @contextmanager
    def placing(self) -> Iterator[None]:
        """An error or a warning names its row as a table's are counted, from 1."""
        held = list[DeccalWarning]()
        try:
            with handling(held.append):
                yield
        except InputError as error:
            raise error.changed(template=self._placed(error.template, error.row)) from None
        finally:
            for each in held:
                warn(each.changed(template=self._placed(each.template, each.row)))

    def _placed(self, template: str, row: int | None) -> str:
        if row is None or not (ROW in template or ROW_FIRST in template):
            return template
        return f"{self.parts.name}: " + template.replace(ROW, f"row {row + 1}").replace(ROW_FIRST, f"Row {row + 1}")


def _read(
    part: pd.DataFrame, name: str, start: int, size: int, span: slice, roles: tuple[Columns, Beside | None]
) -> TaskBlocks[Batch]:
    require_size(part, name, size)
    columns, beside = roles
    with placing_errors(data := extract(table_of(part.iloc[span], name, start + span.start), columns)):
        return TaskBlocks(list(evolve(_cases(data), beside=beside(data) if beside else {}).blocks()))


def _cases(data: Dataset) -> Batch:
    cases = read_batch(forecast_of(data), data.outcomes, **data.keywords)
    return evolve(cases, row=data.table.lines - 1, names=data.columns.outcome)
