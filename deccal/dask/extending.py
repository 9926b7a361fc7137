"""New columns for a table, made partition by partition on the workers."""

import os
import pickle
from collections.abc import Callable

import dask
import dask.dataframe as dd
import fsspec  # type: ignore[import-untyped]
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from deccal.base.arrays import spans
from deccal.base.errors import InputError, listed
from deccal.base.files import PathLike
from deccal.dask.connection import connected
from deccal.dask.partitions import Partitions, opened, require_size, surveyed, table_of
from deccal.dask.tasks import pickled
from deccal.models.model import Model
from deccal.tables.applying import Decisions, Mix, Predictions, Results, calibrated
from deccal.tables.columns import Columns
from deccal.tables.dataset import extract_forecasts
from deccal.tables.notices import placing, placing_errors
from deccal.values.domain import as_labels


def extended(
    model: Model,
    table: object,
    roles: Columns,
    wanted_of: Callable[[int], Predictions | Decisions],
    prevalence: Mix | str,
    output: PathLike | None,
    client: object,
) -> dd.DataFrame:
    """`wanted_of` gets the number of rows. What it gives is settled on a specimen, so that all partitions agree."""
    mix = stated(prevalence)
    if output is not None:
        _require_empty(output)
    with connected(client) as cluster:
        parts = surveyed(table, roles, cluster, outcomes=False)
        specimen = extract_forecasts(parts.specimen, roles, [str(label) for label in model.classes or ()])
        wanted = wanted_of(sum(parts.sizes))
        if wanted.joins_rows:
            raise InputError(
                "A budget joins rows, which a cluster keeps apart. Decide in one process, with model.predict.",
                code="budget-in-parts",
            )
        with placing(specimen, wanted.costs, parts.opening):
            wanted = wanted.settled(specimen, forecast := calibrated(model, specimen, mix))
            shape = _typed(wanted, wanted.results(specimen, forecast)).iloc[:0]
        frame = _frame(parts, shape, pickled((model, specimen.columns, wanted, mix, shape)))
        if output is None:
            return frame
        files, folder = fsspec.url_to_fs(os.fspath(output))
        tasks = [
            dask.delayed(_write)(part, files.unstrip_protocol(f"{folder}/part.{number:06}.parquet"), parts.indexed)
            for number, part in enumerate(frame.to_delayed())
        ]
        cluster.gather(cluster.compute(tasks))
    return opened(output)[1]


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


def _frame(parts: Partitions, shape: pd.DataFrame, work: bytes) -> dd.DataFrame:
    if clash := [name for name in shape if name in parts.specimen.header]:
        raise InputError(
            f"{parts.name} already has {listed(clash)}, which the result would add. Rename or drop those columns."
        )
    sent = dask.delayed(work, traverse=False)
    tasks = [
        dask.delayed(_extend)(part, parts.name, start, size, parts.task_rows, sent)
        for part, start, size in parts.placed()
    ]
    divisions = parts.frame.divisions if parts.frame.known_divisions else ()
    return dd.from_delayed(
        tasks,
        meta=_beside(parts.frame._meta, shape),
        divisions=divisions if len(divisions) == len(tasks) + 1 else None,
        verify_meta=False,
    )


def _extend(part: pd.DataFrame, name: str, start: int, size: int, rows: int, sent: bytes) -> pd.DataFrame:
    require_size(part, name, size)
    (model, columns, wanted, mix, shape), added = pickle.loads(sent), []
    for span in spans(size, rows):
        data = extract_forecasts(table_of(part.iloc[span], name, start + span.start), columns)
        with placing_errors(data, wanted.costs):
            added.append(_typed(wanted, wanted.results(data, calibrated(model, data, mix))))
    return _beside(part, pd.concat(added or [shape]))


def _beside(own: pd.DataFrame, added: pd.DataFrame) -> pd.DataFrame:
    """By position: an index may repeat."""
    both = pd.concat([each.reset_index(drop=True) for each in (own, added)], axis=1)
    return both.set_axis(own.index)


def _write(part: pd.DataFrame, path: str, indexed: bool) -> None:
    if len(part):
        table = pa.Table.from_pandas(part.reset_index() if indexed else part, preserve_index=False)
        with fsspec.open(path, "wb") as file:
            # pandas cannot read back its own notes on a column of lists.
            pq.write_table(table.replace_schema_metadata(), file)


def _require_empty(output: PathLike) -> None:
    files, path = fsspec.url_to_fs(os.fspath(output))
    if files.exists(path) and (not files.isdir(path) or files.ls(path)):
        raise InputError(f"The output {output} is not empty, and old files would mix with new. Name a new folder.")
