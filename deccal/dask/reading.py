"""A table's past rows, as the engine's rows on the workers."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Self

import numpy as np
import pandas as pd
from attrs import asdict, evolve, frozen
from distributed import Client

import dask
from deccal.core.arrays import spans
from deccal.core.errors import ROW, ROW_FIRST, DeccalWarning, InputError, warn
from deccal.core.files import PathLike
from deccal.core.gathering import handling
from deccal.dask.folders import DESCRIPTION, new_folder, write_part
from deccal.dask.partitions import Partitions, require_size, table_of
from deccal.dask.rows import OnCluster
from deccal.dask.tasks import TaskBlocks, Work, sent
from deccal.data.batch import Batch
from deccal.models.backtesting.rival import labels_of
from deccal.report.backtest_findings import RowResults
from deccal.tables.columns import Columns
from deccal.tables.dataset import Dataset, extract
from deccal.tables.jobs.protocols import DecisionWriter, ExtraColumns, Written
from deccal.tables.jobs.reading import batch_of
from deccal.tables.notices import placing, placing_errors


@frozen(eq=False)
class _Reader:
    """How a worker reads a stretch of a partition."""

    columns: Columns
    ignored: Collection[str]
    extra: ExtraColumns | None = None

    def batch(self, data: Dataset) -> Batch:
        """Its rows are numbered through the whole table."""
        beside = {} if self.extra is None else self.extra(data)
        return evolve(batch_of(data, self.ignored), row=data.table.lines - 1, beside=beside)


@frozen(eq=False)
class PastOnCluster:
    """A `Past` whose rows have been counted, and are read by the workers."""

    client: Client
    parts: Partitions
    reader: _Reader
    sample: Dataset
    like: Batch

    @classmethod
    def of(cls, client: Client, parts: Partitions, sample: Dataset, ignored: Collection[str]) -> Self:
        reader = _Reader(sample.columns, ignored)
        with placing(sample, opening=parts.opening):
            return cls(client, parts, reader, sample, reader.batch(sample))

    @property
    def size(self) -> int:
        return self.parts.size

    def rows(self, extra: ExtraColumns | None = None, *, for_sorting: bool = False) -> OnCluster[Batch]:
        reader = sent(self.client, evolve(self.reader, extra=extra))
        tasks = [
            dask.delayed(_read)(part, self.parts.name, start, size, span, reader)
            for part, start, size in self.parts.placed()
            for span in spans(size, self.parts.task_rows)
        ]
        # One graph, so that Dask lets go of each partition before it has read them all.
        return OnCluster(self.client, self.client.compute(tasks))

    @contextmanager
    def placing(self, costs: Mapping[str, str] | None = None) -> Iterator[None]:
        """The driver has no cells, so it names the row, counted from 1, and no column."""
        held: list[DeccalWarning] = []
        try:
            with handling(held.append):
                yield
        except InputError as error:
            raise error.changed(template=self._placed(error.template, error.row)) from None
        finally:
            for warning in held:
                warn(warning.changed(template=self._placed(warning.template, warning.row)))

    def placing_sample(self, costs: Mapping[str, str] | None = None) -> AbstractContextManager[None]:
        return placing(self.sample, costs, self.parts.opening)

    def decision_writer(self, output: PathLike | None) -> DecisionWriter:
        return _DecisionsFolder(None if output is None else new_folder(output))

    def _placed(self, template: str, row: int | None) -> str:
        if row is None or not (ROW in template or ROW_FIRST in template):
            return template
        return f"{self.parts.name}: " + template.replace(ROW, f"row {row + 1}").replace(ROW_FIRST, f"Row {row + 1}")


def _read(part: pd.DataFrame, name: str, start: int, size: int, span: slice, work: Work[_Reader]) -> TaskBlocks[Batch]:
    reader = work.value
    require_size(part, name, size)
    data = extract(table_of(part.iloc[span], name, start + span.start), reader.columns)
    with placing_errors(data):
        return TaskBlocks(list(reader.batch(data).blocks()))


@frozen
class _DecisionsFolder:
    """The workers write a backtest's decisions, and none comes to the driver."""

    folder: str | None

    def keep(self, batch: Batch, results: RowResults, /) -> Sequence[RowResults]:
        if self.folder is not None:
            # Named by its first row, so a task that is run again writes over its own file.
            write_part(_decisions_frame(batch, results), f"{self.folder}/part.{batch.row[0]:012}.parquet")
        return []

    def finish(self, _: RowResults, /) -> Written | None:
        return None if self.folder is None else Written(DESCRIPTION)


def _decisions_frame(batch: Batch, results: RowResults) -> pd.DataFrame:
    keys = {"row": batch.row, "series": labels_of(batch), "time": batch.time, "origin": batch.origin}
    frame = pd.DataFrame({name: values for name, values in keys.items() if values is not None})
    for name in ("time", "origin"):
        if batch.dated and name in frame:
            frame[name] = pd.to_datetime(np.rint(frame[name] * 1e6), unit="us").astype("datetime64[us]")
    for name, values in asdict(results, recurse=False).items():
        if name != "row":  # actions are numbers or text in every file, whatever gaps it has
            frame[name] = values.astype(float) if values.dtype.kind in "iuf" else pd.array(values, "string")
    return frame
