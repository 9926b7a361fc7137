"""New columns for a table, made partition by partition on the workers."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import cast

import dask.dataframe as dd
import numpy as np
import pandas as pd
from attrs import evolve, frozen

import dask
from deccal.core.arrays import Array, spans
from deccal.core.domain import as_labels
from deccal.core.errors import InputError, listed
from deccal.core.files import PathLike
from deccal.dask import regrouping
from deccal.dask.connection import connected
from deccal.dask.folders import new_folder, write_part
from deccal.dask.partitions import Partitions, flat, opened, require_size, surveyed, table_of
from deccal.dask.tasks import large_graphs, pickled, unpickled
from deccal.data.along_paths import path_keys
from deccal.data.batch import read_key
from deccal.data.known import read_times
from deccal.forecasts.forecast import Forecast
from deccal.models.model import Model
from deccal.tables.along_paths import ByPath, key_columns
from deccal.tables.applying import Decisions, Mix, Predictions, Results, calibrated, used_by
from deccal.tables.columns import Columns
from deccal.tables.dataset import Dataset, extract_forecasts
from deccal.tables.notices import placing, placing_errors
from deccal.tables.table import Table


@frozen(eq=False)
class _Job:
    name: str
    model: Model
    columns: Columns
    wanted: Predictions | Decisions
    mix: Mix
    by_path: ByPath | None
    shape: pd.DataFrame = None  # of the added columns, once it is settled
    keys: list[str] | None = None  # the columns that a path's row keeps

    @property
    def needs_paths(self) -> bool:
        return self.by_path is not None or (isinstance(self.wanted, Predictions) and self.wanted.joins_rows)

    @property
    def needs_purses(self) -> bool:
        return isinstance(self.wanted, Decisions) and self.wanted.joins_rows

    def forecast(self, data: Dataset, place: Callable[..., AbstractContextManager[None]]) -> tuple[Dataset, Forecast]:
        """Of the rows, or of their paths."""
        with place(data, self.by_path.columns if self.by_path else None):
            forecast = calibrated(self.model, data, self.mix)
            return self.by_path.joined(data, forecast) if self.by_path else (data, forecast)

    def added(self, table: Table) -> tuple[Dataset, pd.DataFrame]:
        data, forecast = self.forecast(extract_forecasts(table, self.columns), placing_errors)
        with placing_errors(data, self.wanted.costs):
            return data, _typed(self.wanted, self.wanted.results(data, forecast))


def extended(
    model: Model,
    table: object,
    roles: Columns,
    wanted_of: Callable[[int], Predictions | Decisions],
    prevalence: Mix | str,
    output: PathLike | None,
    client: object,
    by_path: ByPath | None = None,
) -> dd.DataFrame:
    """`wanted_of` gets the number of rows. What it gives is settled on a specimen, so that all partitions agree."""
    mix, folder = stated(prevalence), None if output is None else new_folder(output)
    with connected(client) as cluster:
        parts = surveyed(table, roles, cluster, outcomes=False)
        specimen = extract_forecasts(parts.specimen, roles, [str(label) for label in model.classes or ()])
        job = _Job(parts.name, model, specimen.columns, wanted_of(sum(parts.sizes)), mix, by_path)
        if not (job.needs_paths or job.needs_purses):
            frame = _in_place(parts, _settled(job, parts, specimen))
        else:
            paths, marked = _marks(job, parts.specimen)[0], regrouping.marked(parts, partial(_marks, job))
            if job.needs_paths:
                some = regrouping.unmarked(regrouping.whole_paths(marked, paths, cluster))
                specimen = extract_forecasts(_table(some, job.name), job.columns)
            job, count = _settled(job, parts, specimen), -(-sum(parts.sizes) // parts.task_rows)
            sent = dask.delayed(pickled(job), traverse=False)
            groups = regrouping.regrouped(marked, count, job.needs_paths, job.needs_purses).to_delayed()
            tasks = [dask.delayed(_extend_whole)(each, sent) for each in groups]
            frame = dd.from_delayed(tasks, meta=_extend_whole(marked._meta, pickled(job)), verify_meta=False)
        if output is None:
            return frame
        names = (f"{folder}/part.{number:06}.parquet" for number in range(frame.npartitions))
        with large_graphs():
            cluster.gather(cluster.compute(list(map(dask.delayed(_write), frame.to_delayed(), names))))
    return opened(output)[1]


def _settled(job: _Job, parts: Partitions, specimen: Dataset) -> _Job:
    data, forecast = job.forecast(specimen, partial(placing, opening=parts.opening))
    with placing(data, job.wanted.costs, parts.opening):
        wanted = job.wanted.settled(data, forecast)
        shape = _typed(wanted, wanted.results(data, forecast)).iloc[:0]
    if job.by_path is None and (clash := [name for name in shape if name in parts.specimen.header]):
        raise InputError(
            f"{parts.name} already has {listed(clash)}, which the result would add. Rename or drop those columns."
        )
    own = flat(parts.frame._meta).iloc[:, key_columns(data)] if job.by_path else None
    return evolve(job, wanted=wanted, shape=shape, keys=None if own is None else list(own.columns))


def _marks(job: _Job, table: Table) -> tuple[Array, Array, Array]:
    data, count = extract_forecasts(table, job.columns), len(table)
    with placing_errors(data):
        roles = used_by(job.model, data.known)
        series, by = (
            None if roles.get(each) is None else read_key(roles[each], count, each) for each in ("series", "by")
        )
        time, origin, _ = read_times(roles.get("time"), roles.get("origin"), count)
        purses = job.wanted.purses(data) if isinstance(job.wanted, Decisions) and job.needs_purses else np.zeros(count)
    if purses is None:
        raise InputError(
            "One budget for all rows joins them, which a cluster keeps apart. Give a budget for each store or week, "
            "say, with `per`, or decide in one process.",
            code="budget-in-parts",
        )
    return path_keys(series, by, origin, count), np.zeros(count) if time is None else time, purses


def stated(prevalence: Mix | str) -> Mix:
    if isinstance(prevalence, str):
        raise InputError("On a cluster the class mix cannot be estimated. State each class's share.")
    return prevalence


def _typed(wanted: Predictions | Decisions, results: Results) -> pd.DataFrame:
    """The actions get a type that can hold a gap, so that all partitions agree."""
    if isinstance(wanted, Decisions):
        kind = "f" if wanted.loss.continuum else as_labels(wanted.loss.actions).dtype.kind
        dtype = {"f": "float64", "i": "Int64", "b": "boolean"}.get(kind, "string")
        results["action"] = pd.array(results["action"], dtype)
    return pd.DataFrame(results)


def _in_place(parts: Partitions, job: _Job) -> dd.DataFrame:
    sent = dask.delayed(pickled(job), traverse=False)
    tasks = [dask.delayed(_extend)(part, start, size, parts.task_rows, sent) for part, start, size in parts.placed()]
    divisions = parts.frame.divisions if parts.frame.known_divisions else ()
    return dd.from_delayed(
        tasks,
        meta=_beside(parts.frame._meta, job.shape),
        divisions=divisions if len(divisions) == len(tasks) + 1 else None,
        verify_meta=False,
    )


def _extend(part: pd.DataFrame, start: int, size: int, rows: int, sent: bytes) -> pd.DataFrame:
    job: _Job = unpickled(sent)
    require_size(part, job.name, size)
    added = [job.added(table_of(part.iloc[span], job.name, start + span.start))[1] for span in spans(size, rows)]
    return _beside(part, pd.concat(added or [job.shape]))


def _extend_whole(marked: pd.DataFrame, sent: bytes) -> pd.DataFrame:
    """For a partition that holds whole paths or budgets."""
    job, part = cast(_Job, unpickled(sent)), regrouping.unmarked(marked)
    own = part if job.keys is None else part[job.keys]
    if not len(part):
        return _beside(own, job.shape)
    data, added = job.added(_table(part, job.name))
    return _beside(own.loc[data.table.lines - 1], added)


def _table(unmarked: pd.DataFrame, name: str) -> Table:
    return evolve(table_of(unmarked, name, 0), lines=unmarked.index.to_numpy(np.int64) + 1)


def _beside(own: pd.DataFrame, added: pd.DataFrame) -> pd.DataFrame:
    """By position: an index may repeat."""
    both = pd.concat([each.reset_index(drop=True) for each in (own, added)], axis=1)
    return both.set_axis(own.index)


def _write(part: pd.DataFrame, path: str) -> None:
    write_part(flat(part), path)
