"""From rows to what a model consists of."""

from collections.abc import Sequence
from functools import partial
from typing import cast

import numpy as np
from attrs import evolve

from deccal.assembly.assemble import Assembly
from deccal.core.arrays import Array, State
from deccal.core.errors import warn
from deccal.core.progress import Progress
from deccal.data.batch import Batch, by_counts, sample_of, usable
from deccal.data.calendar import Calendar
from deccal.data.rows import Rows
from deccal.models.by_value import fits_by
from deccal.models.contents import Contents
from deccal.models.fingerprint import Fingerprint
from deccal.models.fitting.fit import fit
from deccal.models.fitting.uncensoring import uncensored
from deccal.models.replaying import warmed
from deccal.models.sightings import Sightings
from deccal.models.strangers import warn_of_lookalikes

_MEASURED_TIMES = 30_000


def learn(rows: Rows[Batch], assembly: Assembly, progress: Progress | None) -> Contents:
    tell = progress or (lambda _: None)
    rows, _, _ = usable(rows)
    sample = sample_of(rows, np.random.default_rng(0))
    if (calendar := calendar_of(rows, sample)) is not None and sample.origin is not None:
        rows, sample = rows.update(partial(with_horizon, calendar)), with_horizon(calendar, sample)
    fingerprint, sightings = Fingerprint.of(rows, sample), None if sample.censored is None else Sightings.over(rows)
    if sample.censored is not None:
        sample = sample_of(rows := uncensored(rows, assembly, tell), np.random.default_rng(0))
    pooled, counts = fit(rows, assembly, tell), by_counts(rows)
    warn_of_lookalikes(pooled.coding, counts)
    if pooled.summary.stop in ("too-few-rows", "out-of-rows") or (
        pooled.summary.stop == "max" and assembly.rounds.stop == "gap"
    ):
        warn(pooled.summary.reason, code=pooled.summary.stop)
    by = None if sample.by is None else fits_by(rows, counts, pooled, tell)
    mix = None if sample.kind.has_size else _mix(rows)
    contents = Contents(
        pooled, by, tuple(sample.context), mix, fingerprint, sample.layout, calendar=calendar, sightings=sightings
    )
    if calendar is not None and assembly.tracker is not None:
        tell("warming the tracker")
        contents = evolve(contents, live=warmed(contents, rows, sample))
    return evolve(
        contents,
        pooled=evolve(pooled, dealer=None),
        by=by and {key: evolve(each, dealer=None) for key, each in by.items()},
    )


def with_horizon(calendar: Calendar, cases: Batch) -> Batch:
    return evolve(cases, horizon=calendar.horizons(cast(Array, cases.time), cases.origin))


def calendar_of(rows: Rows[Batch], sample: Batch) -> Calendar | None:
    """The period is read from the latest times of all rows, since a sample of many times skips some."""
    if sample.time is None:
        return None

    def latest(times: Sequence[Array]) -> Array:
        return np.unique(np.concatenate(times))[-_MEASURED_TIMES:]

    times = cast(Array, rows.fold(lambda block: latest([cast(Array, block.time)]), latest))
    longest = float(np.diff(np.union1d(sample.time, times)).max(initial=0))
    return evolve(Calendar.of(times, sample.origin, bool(sample.dated), float(times[-1])), longest_gap=longest)


def _mix(rows: Rows[Batch]) -> Array:
    """Each class's share. One row's worth of the mean forecast is added, so that no share is zero."""

    def sums(block: Batch) -> State:
        forecast = block.forecast.probabilities()
        seen = np.bincount(block.outcomes[:, 0].astype(np.intp), block.weights, forecast.shape[1])
        return {"seen": np.asarray(seen, np.float64), "said": block.weights @ forecast, "rows": np.array(len(block))}

    total = rows.total(sums)
    shares = total["seen"] + total["said"] / total["rows"] + 1e-12 * total["seen"].sum()
    return np.asarray(shares / shares.sum())
