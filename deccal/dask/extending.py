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
from deccal.dask.messages import sampled
from deccal.dask.partitions import Partitions, opened, require_size, surveyed, table_of
from deccal.dask.rows import pickled
from deccal.models.model import Model
from deccal.tables.columns import Columns
from deccal.tables.dataset import Dataset, extract_forecasts

Added = Callable[[Dataset], pd.DataFrame]


def extended(
    table: object,
    roles: Columns,
    model: Model,
    settle: Callable[[Dataset, int], Added],
    output: PathLike | None,
    client: object,
) -> dd.DataFrame:
    """`settle` gets a specimen and the number of rows, and says how to make any rows' new columns."""
    if output is not None:
        _require_empty(output)
    with connected(client) as cluster:
        parts = surveyed(table, roles, cluster, outcomes=False)
        specimen = extract_forecasts(parts.specimen, roles, [str(label) for label in model.classes or ()])
        with sampled(parts.specimen, sum(parts.sizes)):
            added = settle(specimen, sum(parts.sizes))
            shape = added(specimen).iloc[:0]
        frame = _frame(parts, specimen.columns, added, shape)
        if output is None:
            return frame
        files, folder = fsspec.url_to_fs(os.fspath(output))
        tasks = [
            dask.delayed(_write)(part, files.unstrip_protocol(f"{folder}/part.{number:06}.parquet"), parts.indexed)
            for number, part in enumerate(frame.to_delayed())
        ]
        cluster.gather(cluster.compute(tasks))
    return opened(output)[1]


def _frame(parts: Partitions, columns: Columns, added: Added, shape: pd.DataFrame) -> dd.DataFrame:
    if clash := [name for name in shape if name in parts.specimen.header]:
        raise InputError(
            f"{parts.name} already has {listed(clash)}, which the result would add. Rename or drop those columns."
        )
    sent = dask.delayed(pickled((columns, added, shape)), traverse=False)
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
    columns, added, shape = pickle.loads(sent)
    tables = (table_of(part.iloc[span], name, start + span.start) for span in spans(size, rows))
    return _beside(part, pd.concat([added(extract_forecasts(each, columns)) for each in tables] or [shape]))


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
