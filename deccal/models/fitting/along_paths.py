"""What a fit learns of paths."""

from collections.abc import Sequence

import numpy as np
from attrs import evolve

from deccal.core import limits
from deccal.evaluation.evidence.heldout import HeldOut
from deccal.forecasts.paths.learning import Tested, learnt
from deccal.models.fitting.fitted import Fitted
from deccal.models.fitting.started import Started
from deccal.models.fitting.starting import held_out_forecasts
from deccal.models.fitting.training import Training


def with_paths(fitted: Fitted, training: Training, held: HeldOut, by_fold: Sequence[Started] = ()) -> Fitted:
    """Held-out rows are forecast by the starts `by_fold`. The others, which show other seasons, by the fit."""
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
    rows = held.tested if by_fold else np.zeros(0, np.intp)
    forecasts = held_out_forecasts(by_fold, training, held) if by_fold else []
    forecasts = [cases.kind.possible(each, fitted.support) for each in forecasts]
    if len(rest := np.setdiff1d(np.arange(len(cases)), rows)):
        known = evolve(cases.known, folds=training.rows.folds).take(rest)
        rows, forecasts = np.r_[rows, rest], [*forecasts, fitted.predict(training.raw.take(rest), known)]
    columns = cases.outcomes[:, 0], codes, cases.origin, np.where(periods > last, -1, periods)
    tested = Tested.of(forecasts, *(each[rows] for each in columns))  # type: ignore[arg-type]
    return evolve(fitted, paths=learnt(tested, first, len(fitted.coding.series.keys) if fitted.coding.series else 0))
