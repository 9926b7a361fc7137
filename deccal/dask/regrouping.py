"""A table's rows, moved so that those whose results depend on each other share a partition."""

import math
from collections.abc import Callable
from typing import NamedTuple

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client

import dask
from deccal.core.arrays import Array
from deccal.dask.partitions import Partitions, flat, require_size, table_of
from deccal.dask.tasks import Work
from deccal.tables.table import Table

_ROW = "__deccal_row"
_PATH = "__deccal_path"
_TIME = "__deccal_time"
_BUDGET = "__deccal_budget"
_SAMPLE_PATHS = 100


class Marks(NamedTuple):
    """What decides where each row goes. All are (n,)."""

    path: Array  # a number that the rows of one path share
    time: Array
    budget: Array  # a number that the rows of one budget share


def marked(parts: Partitions, marks: Callable[[Table], Marks]) -> dd.DataFrame:
    """The table, with columns for each row's position and marks."""
    work = Work.of(marks)
    sent = work.delayed()
    tasks = [dask.delayed(_marked)(part, parts.name, start, size, sent) for part, start, size in parts.placed()]
    return dd.from_delayed(tasks, meta=_marked(parts.frame._meta, parts.name, 0, 0, work), verify_meta=False)


def regrouped(frame: dd.DataFrame, count: int, by_path: bool, by_budget: bool) -> dd.DataFrame:
    """A `marked` frame in `count` partitions. A path goes with the budget of its first period."""
    # Dask's other way to shuffle starts over when a worker is lost, and needs a cluster even for a lazy result.
    how = {"npartitions": count, "shuffle_method": "tasks", "ignore_index": True}
    frame = frame.shuffle(_PATH, **how) if by_path else frame
    if by_path and by_budget:
        frame = frame.map_partitions(_with_first_budget, meta=frame._meta)
    return frame.shuffle(_BUDGET, **how) if by_budget else frame


def whole_paths(frame: dd.DataFrame, paths: Array, client: Client) -> pd.DataFrame:
    """The rows of a few of these paths, from a `marked` frame."""
    distinct = np.unique(paths)
    some = distinct[:: math.ceil(len(distinct) / _SAMPLE_PATHS)].tolist()
    return client.compute(frame[frame[_PATH].isin(some)]).result()


def unmarked(part: pd.DataFrame) -> pd.DataFrame:
    """In the table's own order, with each row's position there as its index."""
    return part.set_index(_ROW).sort_index().drop(columns=[_PATH, _TIME, _BUDGET]).rename_axis(None)


def _marked(
    part: pd.DataFrame, name: str, start: int, size: int, marks: Work[Callable[[Table], Marks]]
) -> pd.DataFrame:
    require_size(part, name, size)
    path, time, budget = marks.value(table_of(part, name, start)) if size else np.zeros((3, 0))
    return flat(part).assign(**{_ROW: np.arange(start, start + size), _PATH: path, _TIME: time, _BUDGET: budget})


def _with_first_budget(part: pd.DataFrame) -> pd.DataFrame:
    part = part.sort_values(_TIME, ignore_index=True)
    return part.assign(**{_BUDGET: part.groupby(_PATH)[_BUDGET].transform("first")})
