"""Outcomes that are known only to be at least some value, such as sales from a shelf that ran out."""

from typing import cast

import numpy as np
from attrs import evolve

from deccal.core.arrays import Array
from deccal.core.atoms import Atoms
from deccal.core.distribution import quantiles
from deccal.core.errors import ROWS, TOTAL, warn
from deccal.data.batch import Batch
from deccal.data.keys import combined
from deccal.data.rows import Rows, count
from deccal.forecasts.inner import outlooks, selected


def filled(batch: Batch) -> Batch:
    """With each censored outcome drawn from what its own forecast says lies at or above the value seen.

    If the forecast is right, these outcomes are distributed just as it says. So a test of them keeps its level, and
    all that it can find comes from what was observed.
    """
    if batch.censored is None:
        return batch
    rows = np.flatnonzero(~np.isnan(batch.censored) & ~batch.forecast.missing)
    if not len(rows):
        return batch
    outcomes = batch.outcomes.copy()
    levels = chances_of(batch)
    for positions, outlook in outlooks(selected(batch.forecast, rows)):
        own = rows[positions]
        outcomes[own, 0] = drawn_above(outlook.atoms, batch.censored[own], levels[own], batch.censored[own])
    return evolve(batch, outcomes=outcomes)


def filled_rows(rows: Rows[Batch]) -> Rows[Batch]:
    """`filled`, for a test, whose user is told."""
    censored = count_censored(rows)
    if censored:
        warn_of_censored(censored, count(rows))
    return rows.update(filled) if censored else rows


def count_censored(rows: Rows[Batch]) -> int:
    return int(rows.total(lambda block: {"n": np.asarray(censored_in(block))})["n"])


def censored_in(batch: Batch) -> int:
    return 0 if batch.censored is None else int(np.isfinite(batch.censored).sum())


def warn_of_censored(censored: int, total: int) -> None:
    message = (
        f"The outcome is censored in {ROWS} of {TOTAL}. Above the value seen it is taken to be as the forecast said, "
        "so nothing is tested there, and realised losses rest partly on the forecast."
    )
    warn(message, code="censored", role="censored", count=censored, total=total)


def as_seen(batch: Batch) -> Batch:
    """With censored outcomes as they were given, and not filled in."""
    least = None if batch.censored is None else batch.censored[:, None]
    return batch if least is None else evolve(batch, outcomes=np.where(np.isnan(least), batch.outcomes, least))


def drawn_above(atoms: Atoms, least: Array, levels: Array, otherwise: Array) -> Array:
    """The (n,) levels of each forecast's part from `least` up; `otherwise` where it has no such part."""
    values = atoms.outcomes()[..., 0]
    weights = atoms.weights.clip(0) * (values >= least[:, None] - 1e-9 * np.abs(least[:, None]))
    mass = weights.sum(axis=1, keepdims=True)
    found = quantiles(values, weights / mass.clip(1e-300), levels[:, None])[:, 0]
    return np.where(mass[:, 0] > 1e-12, found, otherwise)


def chances_of(batch: Batch, draw: int = 0) -> Array:
    """A uniform number for each row, which is the same however the rows are cut into blocks: (n,)."""
    hashes = combined(np.full(len(batch), draw + 1, np.uint64), batch.row.astype(np.uint64))
    for values in (cast(Array, batch.censored), batch.time):
        hashes = hashes if values is None else combined(hashes, np.nan_to_num(values).view(np.uint64))
    return np.asarray((combined(hashes, hashes >> np.uint64(32)) >> np.uint64(11)) / 2.0**53)
