"""The stage that learns the dependence along paths. It changes no row's forecast."""

from typing import ClassVar, cast

import numpy as np
from attrs import frozen

from deccal.core import limits
from deccal.core.arrays import Indices
from deccal.core.atoms import Atoms
from deccal.core.averaged import Averaged
from deccal.core.support import Support
from deccal.data.batch import Batch
from deccal.data.path_steps import steps_along_paths
from deccal.forecasts.paths.dependence import Dependence
from deccal.models.stages.paths.learning import Tested, learnt
from deccal.models.stages.start.choosing import OutOfFold, held_out_forecasts
from deccal.models.stages.start.training import Training
from deccal.protocols import Fit, Inner, Task


@frozen
class PathsStage:
    state_class: ClassVar = Dependence
    is_passive: ClassVar = True

    def fit(self, task: Task, inner: Inner, /) -> tuple[Fit, Dependence | None]:
        fit = inner(task)
        training = cast(Training, fit.find(Training))
        batch = training.batch
        if not batch.forecast.domain.is_number or batch.origin is None or batch.horizon is None:
            return fit, None
        horizon = batch.horizon if batch.calendar is None else steps_along_paths(batch.calendar, batch)
        first = int(horizon.min())
        periods = (horizon - first).astype(np.intp)
        last = periods[periods < limits.PERIODS].max()
        if not last:
            return fit, None
        periods[periods > last] = -1
        series = np.zeros(len(batch), np.intp) if training.rows.series is None else training.rows.series
        rows, forecasts = _forecasts(fit, training)
        support = task.find(Support) if fit.summary.changed else None
        forecasts = [batch.kind.possible(each, support) for each in forecasts]
        tested = Tested.of(forecasts, batch.outcomes[rows, 0], series[rows], batch.origin[rows], periods[rows])
        return fit, learnt(tested, first, training.coding.series_count)

    def apply(self, state: Dependence, raw: Atoms, batch: Batch, inner: Fit, /) -> Averaged:
        return inner.averaged(raw, batch)


def _forecasts(fit: Fit, training: Training) -> tuple[Indices, list[Atoms]]:
    """Held-out rows are forecast out of fold. The others, which show other seasons, by the same stages' whole fit."""
    tested = fit.find(OutOfFold)
    rows = np.zeros(0, np.intp)
    forecasts = []
    if tested is not None:
        rows = training.held.tested
        forecasts = held_out_forecasts(tested.by_fold, training)
        fit = fit.with_state("rounds", None)
    rest = np.setdiff1d(np.arange(len(training.batch)), rows)
    if len(rest):
        forecasts.append(fit.predict(training.raw.take(rest), training.batch.take(rest)))
    return np.r_[rows, rest], forecasts
