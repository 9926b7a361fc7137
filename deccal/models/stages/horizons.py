"""The stage that serves rows whose horizon is not known, where the start depends on it."""

from typing import cast

import numpy as np
from attrs import evolve, frozen

from deccal.core.arrays import Array, State
from deccal.core.atoms import Atoms
from deccal.core.averaged import Averaged
from deccal.data.batch import Batch
from deccal.data.coding import Coding
from deccal.models.stages.coding import covariates_in
from deccal.models.stages.start.started import Started
from deccal.protocols import Fit, Inner, Task


@frozen
class HorizonsStage:
    """Such a row gets the mixture over the usual horizons."""

    def fit(self, task: Task, inner: Inner, /) -> tuple[Fit, State | None]:
        fit = inner(task)
        return fit, usual_horizons(task.need(Coding), fit.find(Started))

    def apply(self, state: State, raw: Atoms, batch: Batch, inner: Fit, /) -> Averaged:
        rows = covariates_in(batch)
        horizon = cast(Array, rows.horizon)
        if not np.isnan(horizon).any():
            return inner.averaged(raw, batch)
        filled = (evolve(rows, horizon=np.nan_to_num(horizon, nan=each)) for each in state["horizons"])
        return Averaged([inner.predict(raw, evolve(batch, covariates=each)) for each in filled], state["shares"])


def usual_horizons(coding: Coding, started: Started | None) -> State | None:
    if coding.horizons is None or started is None or not started.sees_rows:
        return None
    return {"horizons": coding.horizons[0], "shares": coding.horizons[1]}
