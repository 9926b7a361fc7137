"""The source for files that this process reads. Past rows are held in memory, and forecasts are streamed."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager

import numpy as np
from attrs import asdict, evolve, field, frozen

from deccal.core.errors import ROWS, TOTAL, DeccalWarning, InputError, counted
from deccal.core.files import PathLike
from deccal.core.gathering import Tally, handling
from deccal.core.inputs import is_missing
from deccal.data.batch import Batch, in_memory
from deccal.data.rows import InMemory, Rows
from deccal.report.backtest_findings import RowResults
from deccal.tables.along_paths import keys_of_paths
from deccal.tables.columns import Columns
from deccal.tables.dataset import Dataset, extract, extract_forecasts, refuse_totals, stream_forecasts
from deccal.tables.jobs.extension import Extension, Trial
from deccal.tables.jobs.protocols import SILENT, DecisionWriter, ExtraColumns, Forecasts, Listener, Past, Written
from deccal.tables.jobs.reading import batch_of, report_inferred
from deccal.tables.jobs.results import as_integers
from deccal.tables.names import Names
from deccal.tables.notices import placing
from deccal.tables.source import Source
from deccal.tables.table import Table
from deccal.tables.writer import Extended, write_table

_SAMPLE_ROWS = 1000
_EMPTY = f"The results are empty in {ROWS} of {TOTAL}, where a forecast or a cost is missing."


@frozen(eq=False)
class LocalSource:
    """A `TableSource` over open files."""

    table: Source
    outcomes: Source | None = None
    """A second table, from which the outcomes are joined."""
    on: Mapping[str, str] = field(factory=dict)
    """Further columns to join on: the first table's, and the second's."""
    listener: Listener = SILENT

    @property
    def name(self) -> str:
        return self.table.name

    @property
    def header(self) -> Sequence[str]:
        return self.table.header

    @property
    def is_local(self) -> bool:
        return True

    def past(self, columns: Columns, ignored: Collection[str] = ()) -> Past:
        table = self.table.read()
        outcomes = None if self.outcomes is None else self.outcomes.read()
        data = extract(table, columns, outcomes, self.on)
        refuse_totals(data.sums(), data.table)
        report_inferred(columns, data, self.listener)
        with placing(data):
            return _PastInMemory(data, batch_of(data, ignored))

    def forecasts(self, columns: Columns, classes: Sequence[str]) -> Forecasts:
        return _StreamedForecasts(self.table, columns, classes, self.listener)


@frozen(eq=False)
class _PastInMemory:
    sample: Dataset
    like: Batch

    @property
    def size(self) -> int:
        return len(self.like)

    def rows(self, extra: ExtraColumns | None = None, *, for_sorting: bool = False) -> Rows[Batch]:
        batch = self.like if extra is None else evolve(self.like, beside=extra(self.sample))
        return InMemory.of([batch]) if for_sorting else in_memory(batch)

    def placing(self, costs: Mapping[str, str] | None = None) -> AbstractContextManager[None]:
        return placing(self.sample, costs)

    def placing_sample(self, costs: Mapping[str, str] | None = None) -> AbstractContextManager[None]:
        return self.placing(costs)

    def decision_writer(self, output: PathLike | None) -> DecisionWriter:
        return _DecisionsFile(self.sample.table, output)


@frozen(eq=False)
class _DecisionsFile:
    """Gathers a backtest's decisions, and writes them beside their rows' own columns."""

    table: Table
    output: PathLike | None

    def keep(self, _: Batch, results: RowResults, /) -> Sequence[RowResults]:
        return [results]

    def finish(self, gathered: RowResults, /) -> Written | None:
        if self.output is None:
            return None
        added = asdict(gathered, recurse=False)
        rows = self.table.take(added.pop("row"))
        for name in ("action", "against_action"):
            if added[name].dtype.kind == "f" and not np.any(np.nan_to_num(added[name]) % 1):
                added[name] = as_integers(added[name])
        names = Names.of(self.table)
        if any(name in names for name in added):  # the table may hold today's decisions under the usual names
            added = {f"backtest_{name}": values for name, values in added.items()}
        return Written(counted(write_table(self.output, [(rows, added)]), "row"))


@frozen(eq=False)
class _StreamedForecasts:
    """Each pass reads the table anew, and holds one batch. If results join rows, the sample is the whole table."""

    source: Source
    columns: Columns
    classes: Sequence[str]
    listener: Listener
    tally: Tally = field(factory=Tally, init=False)

    @property
    def size(self) -> None:
        return None

    def scan(self, batch_rows: int | None = None) -> Iterator[Dataset]:
        return stream_forecasts(self.source, self.columns, batch_rows, self.classes)

    def sample(self, extension: Extension) -> Dataset:
        if extension.joins_rows:
            with handling(self.tally.add):
                data = extract_forecasts(self.source.read(), self.columns, self.classes)
            refuse_totals(data.sums(), data.table)
            self.listener.step(f"working on {counted(len(data.table), 'row')}")
        else:
            with handling(lambda _: None):  # these rows are read again, and warned of then
                data = next(self.scan(_SAMPLE_ROWS))
        report_inferred(self.columns, data, self.listener)
        return data

    def extended(self, trial: Trial, output: PathLike | None) -> Written:
        parts = self._whole(trial) if trial.extension.joins_rows else self._batches(trial)
        path = "-" if output is None else os.fspath(output)
        with handling(self.tally.add):
            rows = write_table(path, self._counting_gaps(parts, path))
        self.tally.warn(rows)
        return Written(counted(rows, "row"))

    def _whole(self, trial: Trial) -> Iterator[Extended]:
        for warning in trial.warnings:
            self.tally.add(warning)
        yield keys_of_paths(trial.data) if trial.extension.by_path else trial.data.table, trial.results

    def _batches(self, trial: Trial) -> Iterator[Extended]:
        done = 0
        for data in self.scan(self.source.batch_rows(len(trial.results))):
            self.listener.step(f"{counted(done, 'row')} done")
            _, results = trial.extension.applied(data)
            done += len(data.table)
            yield data.table, results

    def _counting_gaps(self, parts: Iterable[Extended], path: str) -> Iterator[Extended]:
        """A file with no result in it is refused, since it would take the place of the last good one."""
        rows = 0
        filled = 0
        for table, results in parts:
            *_, last = map(np.asarray, results.values())  # numbers, or the quantiles of ordered classes
            empty = int(np.isnan(last).sum()) if last.dtype.kind == "f" else sum(map(is_missing, last.tolist()))
            if empty:
                self.tally.add(DeccalWarning(_EMPTY, code="empty-results", count=empty, total=len(table)))
            rows += len(table)
            filled += len(table) - empty
            yield table, results
        if not filled and path != "-":
            fault = "lacks a forecast or a cost in every row" if rows else "has column names but no rows"
            raise InputError(f"{self.source.name} {fault}, so {path} was not written. Check how it was exported.")
