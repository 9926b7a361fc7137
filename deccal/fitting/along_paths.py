"""What a fit learns of paths, from the forecasts that it held out."""

from collections.abc import Sequence

import numpy as np
from attrs import evolve

from deccal.base import limits
from deccal.evidence.heldout import HeldOut
from deccal.fitting.fitted import Fitted
from deccal.fitting.started import Started
from deccal.fitting.starting import held_out_forecasts
from deccal.fitting.training import Training
from deccal.paths.learning import Tested, learnt


def with_paths(fitted: Fitted, training: Training, held: HeldOut, by_fold: Sequence[Started] = ()) -> Fitted:
    """With no starts `by_fold`, or if their folds miss a horizon, the fit's own forecasts of its sample serve."""
    cases, series = training.cases, training.rows.series
    if fitted.paths or fitted.domain.kind != "number" or cases.origin is None or cases.horizon is None:
        return fitted
    first = int(cases.horizon.min())
    periods, codes = (
        (cases.horizon - first).astype(np.intp),
        np.zeros(len(cases), np.intp) if series is None else series,
    )
    if not (last := periods[periods < limits.PERIODS].max()) > 0:
        return fitted
    if by_fold and np.isin([0, last], periods[held.tested]).all():
        rows, forecasts = held.tested, held_out_forecasts(by_fold, training, held)
        forecasts = [cases.kind.possible(each, fitted.support) for each in forecasts]
    else:
        rows, forecasts = np.arange(len(cases)), [fitted.predict(training.raw, cases.known)]
    columns = cases.outcomes[:, 0], codes, cases.origin, np.where(periods > last, -1, periods)
    tested = Tested.of(forecasts, *(each[rows] for each in columns))  # type: ignore[arg-type]
    return evolve(fitted, paths=learnt(tested, first, len(fitted.coding.series.keys) if fitted.coding.series else 0))
