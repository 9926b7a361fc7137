"""Past rows as the totals of their paths."""

from typing import cast

import numpy as np
from attrs import evolve

from deccal.core.arrays import Array
from deccal.data.batch import Batch
from deccal.data.keys import Keys, combined, series_ids
from deccal.data.rows import Rows
from deccal.forecasts.paths.layout import Layout, checked_periods

PERIODS = "periods"
FIRST_ROW = "first row"
"""Beside the rows: how many periods each one's total has, and where its path first appears."""


def read_periods(periods: object, count: int) -> Array:
    """From one number, or one for each row, to (n,)."""
    return np.broadcast_to(checked_periods(periods, count), count)


def path_keys(series: Keys | None, by: Keys | None, origin: Array | None, count: int) -> Array:
    """A number that all rows of a path share. Without series, each value of `by` is one."""
    hashes = series_ids(by if series is None else series, None, count)
    hashes = hashes if origin is None else combined(hashes, (np.nan_to_num(origin) + 0.0).view(np.uint64))
    return (hashes >> np.uint64(11)).astype(np.float64)


def by_paths(rows: Rows[Batch]) -> Rows[Batch]:
    """With each path whole in one block, in the order in which they first appear."""

    def keys(block: Batch) -> Array:
        return path_keys(block.series, block.by, block.origin, len(block))

    def marked(block: Batch) -> Batch:
        _, firsts, path = np.unique(keys(block), return_index=True, return_inverse=True)
        return evolve(block, beside={**block.beside, FIRST_ROW: block.row[firsts][path].astype(np.float64)})

    rows = rows.sort(keys, Batch.stack, together=True).update(marked)
    return rows.sort(lambda block: cast(Array, block.beside[FIRST_ROW]), Batch.stack, together=True)


def as_totals(batch: Batch, layout: Layout) -> Batch:
    """The row of each path's first period, with the path's total outcome and its last time.

    Censored outcomes are summed as they stand, so fill them in first.
    """
    heads = batch.take(layout.heads)
    time = cast(Array, batch.time)
    last = np.maximum(np.where(layout.rows < 0, -np.inf, time[layout.rows]).max(axis=1), time[layout.heads])
    outcomes = layout.sums(batch.outcomes[:, 0])
    names = (f"the total of {batch.names[0]}",)
    return evolve(heads, outcomes=outcomes[:, None], time=last, horizon=None, censored=None, names=names)
