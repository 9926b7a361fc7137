"""From rows to what a model consists of."""

from functools import partial

import numpy as np
from attrs import evolve

from deccal.assembly.assemble import Assembly
from deccal.core.arrays import Array, State
from deccal.core.errors import warn
from deccal.core.progress import Progress
from deccal.core.threads import one_blas_thread
from deccal.data.batch import Batch, sample_of, usable
from deccal.data.calendar import Calendar
from deccal.data.dating import horizons_of
from deccal.data.rows import Rows
from deccal.data.surveying import calendar_of, with_sound_times
from deccal.forecasts.ordering import warn_of_doubtful_order
from deccal.models.contents import Contents
from deccal.models.fingerprint import Fingerprint
from deccal.models.history.recording import with_history
from deccal.models.pipeline import fit_stages
from deccal.models.stages.promises.stated import DecisionMakers, Naming, keeps_promises
from deccal.protocols import Task


def learn(rows: Rows[Batch], assembly: Assembly, naming: Naming, progress: Progress | None) -> Contents:
    """A new model, with a history if the rows have times."""
    rows, _, _ = usable(rows)
    rows, spelling = with_sound_times(rows)
    return with_history(fitted(rows, assembly, naming, progress, spelling), rows.update(_as_weighed))


def _as_weighed(batch: Batch) -> Batch:
    """With the user's own weights, which those of later updates can be set beside."""
    return evolve(batch, weights=batch.weights * batch.weight_unit, weight_unit=1.0, ids=batch.tracked)


@one_blas_thread()
def fitted(rows: Rows[Batch], assembly: Assembly, naming: Naming, progress: Progress | None, spelling: str) -> Contents:
    """From rows that are `usable`, whose dates were written in that `spelling`."""
    tell = progress or (lambda _: None)
    sample = sample_of(rows, np.random.default_rng(0))
    warn_of_doubtful_order(sample.forecast)
    calendar = calendar_of(rows, sample, spelling)
    if calendar is not None:
        rows = rows.update(partial(with_calendar, calendar, sample.origin is not None))
    makers = naming(sample) if keeps_promises(assembly) else DecisionMakers(())
    fit = fit_stages(Task.of(rows, assembly.seed, tell, (assembly, makers)))
    mix = _mix(rows) if sample.forecast.classes else None
    fingerprint = Fingerprint.of(rows, sample)
    domain = sample.forecast.domain
    contents = Contents(
        assembly,
        domain,
        fit,
        tuple(sample.context),
        mix,
        fingerprint,
        sample.layout,
        calendar=calendar,
        decision_makers=makers.stand_ins,
        are_makers_named=makers.are_named,
    )
    _warn_of_fit(contents)
    return contents


def with_calendar(calendar: Calendar, counts_horizons: bool, batch: Batch) -> Batch:
    horizon = horizons_of(calendar, batch) if counts_horizons else None
    return evolve(batch, calendar=calendar, horizon=horizon)


def _warn_of_fit(contents: Contents) -> None:
    contents.coding.warn_of_lookalikes()
    summary = contents.fit.summary
    missed_gap = summary.stop == "max" and contents.assembly.rounds.stop == "gap"
    if summary.stop in ("too-few-rows", "out-of-rows") or missed_gap:
        warn(summary.reason, code=summary.stop)


def _mix(rows: Rows[Batch]) -> Array:
    """Each class's share. One row's worth of the mean forecast is added, so that no share is zero."""

    def sums(block: Batch) -> State:
        forecast = block.forecast.probabilities()
        seen = np.bincount(block.outcomes[:, 0].astype(np.intp), block.weights, forecast.shape[1])
        return {"seen": np.asarray(seen, np.float64), "said": block.weights @ forecast, "rows": np.array(len(block))}

    total = rows.total(sums)
    shares = total["seen"] + total["said"] / total["rows"] + 1e-12 * total["seen"].sum()
    return np.asarray(shares / shares.sum())
