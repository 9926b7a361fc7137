"""A table's rows, moved so that those whose results hang on each other share a partition."""

from collections.abc import Callable

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client

import dask
from deccal.core.arrays import Array
from deccal.dask.partitions import Partitions, flat, require_size, table_of
from deccal.dask.tasks import pickled, unpickled
from deccal.tables.table import Table

ROW, _PATH, _TIME, _PURSE = _ADDED = [f"__deccal_{name}" for name in ("row", "path", "time", "purse")]
_SPECIMEN_PATHS = 100

Marks = Callable[[Table], tuple[Array, Array, Array]]
"""For each row, a number for its path, its time, and a number for its budget."""


def marked(parts: Partitions, marks: Marks) -> dd.DataFrame:
    sent = dask.delayed(pickled(marks), traverse=False)
    tasks = [dask.delayed(_marked)(part, parts.name, start, size, sent) for part, start, size in parts.placed()]
    return dd.from_delayed(tasks, meta=_marked(parts.frame._meta, parts.name, 0, 0, b""), verify_meta=False)


def regrouped(frame: dd.DataFrame, count: int, by_path: bool, by_purse: bool) -> dd.DataFrame:
    """A `marked` frame in `count` partitions. A path goes with the budget of its first period."""
    # Dask's other way to shuffle starts over when a worker is lost, and needs a cluster even for a lazy result.
    how = {"npartitions": count, "shuffle_method": "tasks", "ignore_index": True}
    frame = frame.shuffle(_PATH, **how) if by_path else frame
    if by_path and by_purse:
        frame = frame.map_partitions(_with_first_purse, meta=frame._meta)
    return frame.shuffle(_PURSE, **how) if by_purse else frame


def whole_paths(frame: dd.DataFrame, paths: Array, client: Client) -> pd.DataFrame:
    """The rows of a few of these paths, from a `marked` frame."""
    distinct = np.unique(paths)
    some = distinct[:: -(-len(distinct) // _SPECIMEN_PATHS)].tolist()
    return client.compute(frame[frame[_PATH].isin(some)]).result()


def unmarked(part: pd.DataFrame) -> pd.DataFrame:
    """In the table's own order, with each row's position there as its index."""
    return part.set_index(ROW).sort_index().drop(columns=_ADDED[1:]).rename_axis(None)


def _marked(part: pd.DataFrame, name: str, start: int, size: int, sent: bytes) -> pd.DataFrame:
    require_size(part, name, size)
    marks = unpickled(sent)(table_of(part, name, start)) if size else np.zeros((3, 0))
    return flat(part).assign(**dict(zip(_ADDED, [np.arange(start, start + size), *marks], strict=True)))


def _with_first_purse(part: pd.DataFrame) -> pd.DataFrame:
    part = part.sort_values(_TIME, ignore_index=True)
    return part.assign(**{_PURSE: part.groupby(_PATH)[_PURSE].transform("first")})
