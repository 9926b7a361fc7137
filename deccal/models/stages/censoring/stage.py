"""The stage that fills in censored outcomes, so that the stages before it can learn from them as from any others.

After a first draw, a quick fit learns from the filled rows, and they are drawn again from it, in turn. That is
stochastic EM (Celeux and Diebolt, 1985).
"""

import warnings
from functools import partial
from typing import ClassVar, cast

import numpy as np
from attrs import evolve, frozen

from deccal.assembly.assemble import Assembly
from deccal.core.arrays import Array
from deccal.core.atoms import Atoms
from deccal.core.averaged import Averaged
from deccal.core.errors import DeccalWarning, InputError
from deccal.data.batch import Batch
from deccal.data.censoring import chances_of, count_censored, drawn_above
from deccal.data.rows import Rows
from deccal.forecasts.inner import atoms_of
from deccal.models.stages.censoring.kaplan_meier import KaplanMeier
from deccal.models.stages.censoring.sightings import Sightings
from deccal.models.stages.coding import out_of_fold
from deccal.protocols import Fit, Inner, Task

_REDRAWS = 2


@frozen
class CensoringStage:
    state_class: ClassVar = Sightings
    is_passive: ClassVar = True

    def fit(self, task: Task, inner: Inner, /) -> tuple[Fit, Sightings | None]:
        if task.sample.censored is None:
            return inner(task), None
        sightings = Sightings.for_fit(task.rows)
        if count_censored(task.rows):
            task = task.on(_filled(task, inner))
        return inner(task), sightings

    def apply(self, state: Sightings, raw: Atoms, batch: Batch, inner: Fit, /) -> Averaged:
        return inner.averaged(raw, batch)


def _filled(task: Task, inner: Inner) -> Rows[Batch]:
    if np.isfinite(cast(Array, task.sample.censored)).all():
        message = "Every outcome is censored, so none is known. Give rows that did not sell out."
        raise InputError(message, role="censored")
    rows = task.rows.update(KaplanMeier.of(task.rows, task.sample).filled)
    assembly = task.need(Assembly)
    no_rounds = evolve(assembly.rounds, max=0, stop="held-out", batch=None)
    quick = evolve(task, progress=lambda _: None).noting(evolve(assembly, rounds=no_rounds))
    for draw in range(1, _REDRAWS + 1):
        task.progress(f"filling in censored outcomes, pass {draw} of {_REDRAWS}")
        with warnings.catch_warnings(action="ignore", category=DeccalWarning):  # the real fit gives them again
            rows = rows.update(partial(_redrawn, inner(quick.on(rows.update(_pooled))), draw))
    return rows


def _pooled(batch: Batch) -> Batch:
    """One fit will do for all values of `by`."""
    return batch if batch.by is None else evolve(batch, ids=batch.tracked, by=None)


def _redrawn(fit: Fit, draw: int, batch: Batch) -> Batch:
    """A row keeps its last draw where the fit reaches no higher than what was seen."""
    is_censored = ~np.isnan(cast(Array, batch.censored))
    if not is_censored.any():
        return batch
    some = batch.take(is_censored)
    forecast = fit.predict(atoms_of(some.forecast), out_of_fold(fit, some))
    outcomes = batch.outcomes.copy()
    least = cast(Array, some.censored)
    outcomes[is_censored, 0] = drawn_above(forecast, least, chances_of(some, draw), some.outcomes[:, 0])
    return evolve(batch, outcomes=outcomes)
