"""New columns for a table, made partition by partition on the workers."""

import math
from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
from attrs import evolve, frozen
from distributed import Client

import dask
from deccal.core.arrays import spans
from deccal.core.domain import as_labels
from deccal.core.errors import InputError, warn
from deccal.core.files import PathLike
from deccal.dask import regrouping
from deccal.dask.folders import DESCRIPTION, new_folder, write_part
from deccal.dask.partitions import Partitions, flat, opened, require_size, table_of
from deccal.dask.tasks import Work, large_graphs
from deccal.data.along_paths import path_keys
from deccal.data.reading import read_key, read_times
from deccal.tables.along_paths import key_columns
from deccal.tables.applying import known_roles
from deccal.tables.columns import Columns
from deccal.tables.dataset import Dataset, extract_forecasts
from deccal.tables.jobs.extension import Extension, Trial
from deccal.tables.jobs.protocols import Written
from deccal.tables.jobs.results import Decisions, Results
from deccal.tables.notices import placing_errors
from deccal.tables.table import Table
from deccal.tables.writer import require_no_clash

_ACTION_TYPES = {"f": "float64", "i": "Int64", "b": "boolean"}  # by NumPy's kind; each can hold a gap


@frozen(eq=False)
class ForecastsOnCluster:
    """`Forecasts` whose rows have been counted, and are read by the workers."""

    client: Client
    parts: Partitions
    some_rows: Dataset
    """From all over the table, with no regard to paths."""

    @property
    def size(self) -> int:
        return self.parts.size

    @property
    def scan(self) -> None:
        return None

    def sample(self, extension: Extension) -> Dataset:
        if not extension.joins_rows:
            return self.some_rows
        columns = self.some_rows.columns
        marks = _marks(extension, columns, self.parts.sample)  # which refuses one budget for all rows
        if not extension.needs_whole_paths:
            return self.some_rows
        rows = regrouping.unmarked(regrouping.whole_paths(self._marked(extension), marks.path, self.client))
        return extract_forecasts(_table(rows, self.parts.name), columns)

    def extended(self, trial: Trial, output: PathLike | None) -> Written:
        for warning in trial.warnings:
            warn(warning.changed(template=self.parts.opening + warning.template))
        task = self._task(trial)
        frame = self._regrouped(task) if trial.extension.joins_rows else self._in_place(task)
        if output is None:
            return Written("a lazy frame", frame)
        folder = new_folder(output)
        names = (f"{folder}/part.{number:06}.parquet" for number in range(frame.npartitions))
        with large_graphs():
            self.client.gather(self.client.compute(list(map(dask.delayed(_write), frame.to_delayed(), names))))
        return Written(DESCRIPTION, opened(output)[1])

    def _task(self, trial: Trial) -> "_Task":
        name = self.parts.name
        empty = _typed(trial.extension, trial.results).iloc[:0]
        task = _Task(name, self.some_rows.columns, trial.extension, empty)
        if trial.extension.by_path is not None:
            return evolve(task, keys=list(flat(self.parts.frame._meta).columns[key_columns(trial.data)]))
        require_no_clash(self.parts.sample, empty)
        return task

    def _marked(self, extension: Extension) -> dd.DataFrame:
        return regrouping.marked(self.parts, partial(_marks, extension, self.some_rows.columns))

    def _in_place(self, task: "_Task") -> dd.DataFrame:
        """Each partition keeps its rows and its index."""
        parts = self.parts
        sent = Work.of(task).delayed()
        pieces = [
            dask.delayed(_extend)(part, start, size, parts.task_rows, sent) for part, start, size in parts.placed()
        ]
        divisions = parts.frame.divisions if parts.frame.known_divisions else ()
        return dd.from_delayed(
            pieces,
            meta=_side_by_side(parts.frame._meta, task.empty),
            divisions=divisions if len(divisions) == len(pieces) + 1 else None,
            verify_meta=False,
        )

    def _regrouped(self, task: "_Task") -> dd.DataFrame:
        """Rows first move, so that each path or budget lies in one partition."""
        extension = task.extension
        marked = self._marked(extension)
        count = math.ceil(self.size / self.parts.task_rows)
        groups = regrouping.regrouped(marked, count, extension.needs_whole_paths, extension.needs_whole_budgets)
        work = Work.of(task)
        sent = work.delayed()
        pieces = [dask.delayed(_extend_regrouped)(group, sent) for group in groups.to_delayed()]
        return dd.from_delayed(pieces, meta=_extend_regrouped(marked._meta, work), verify_meta=False)


@frozen(eq=False)
class _Task:
    """What every worker is sent."""

    name: str
    columns: Columns
    extension: Extension
    empty: pd.DataFrame  # the added columns, with no rows
    keys: list[str] | None = None  # the columns that a path's row keeps

    def added(self, table: Table) -> tuple[Dataset, pd.DataFrame]:
        data, results = self.extension.applied(extract_forecasts(table, self.columns), placing_errors)
        return data, _typed(self.extension, results)


def _extend(part: pd.DataFrame, start: int, size: int, batch_rows: int, work: Work[_Task]) -> pd.DataFrame:
    task = work.value
    require_size(part, task.name, size)
    tables = (table_of(part.iloc[span], task.name, start + span.start) for span in spans(size, batch_rows))
    added = [task.added(table)[1] for table in tables]
    return _side_by_side(part, pd.concat(added or [task.empty]))


def _extend_regrouped(marked: pd.DataFrame, work: Work[_Task]) -> pd.DataFrame:
    task = work.value
    part = regrouping.unmarked(marked)
    kept = part if task.keys is None else part[task.keys]
    if not len(part):
        return _side_by_side(kept, task.empty)
    data, added = task.added(_table(part, task.name))
    return _side_by_side(kept.loc[data.table.lines - 1], added)


def _marks(extension: Extension, columns: Columns, table: Table) -> regrouping.Marks:
    data = extract_forecasts(table, columns)
    count = len(table)
    budget = None
    with placing_errors(data):
        roles = known_roles(extension.model, data.known)
        keys = {role: read_key(roles[role], count, role) for role in ("series", "by") if roles.get(role) is not None}
        time, origin, _ = read_times(roles.get("time"), roles.get("origin"), count)
        if isinstance(extension.wanted, Decisions) and extension.needs_whole_budgets:
            budget = extension.wanted.budget_groups(data)
    if budget is None and extension.needs_whole_budgets:
        raise InputError(
            "One budget for all rows joins them, which a cluster keeps apart. Give a budget for each store or week, "
            "say, with `per`, or decide in one process.",
            code="budget-in-parts",
        )
    return regrouping.Marks(
        path=path_keys(keys.get("series"), keys.get("by"), origin, count),
        time=np.zeros(count) if time is None else time,
        budget=np.zeros(count) if budget is None else budget,
    )


def _typed(extension: Extension, results: Results) -> pd.DataFrame:
    """The actions get a type that can hold a gap, so that all partitions agree."""
    if not isinstance(extension.wanted, Decisions):
        return pd.DataFrame(results)
    loss = extension.wanted.loss
    kind = "f" if loss.continuum else as_labels(loss.actions).dtype.kind
    return pd.DataFrame({**results, "action": pd.array(results["action"], _ACTION_TYPES.get(kind, "string"))})


def _table(unmarked: pd.DataFrame, name: str) -> Table:
    """Of rows whose index is their position in the whole table."""
    return evolve(table_of(unmarked, name, 0), lines=unmarked.index.to_numpy(np.int64) + 1)


def _side_by_side(own: pd.DataFrame, added: pd.DataFrame) -> pd.DataFrame:
    """By position: an index may repeat."""
    both = pd.concat([own.reset_index(drop=True), added.reset_index(drop=True)], axis=1)
    return both.set_axis(own.index)


def _write(part: pd.DataFrame, path: str) -> None:
    write_part(flat(part), path)
