"""What a fit forecasts for rows that it did not learn from."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import cast

import numpy as np
from attrs import evolve, frozen

from deccal.core.arrays import Indices, at_most
from deccal.core.atoms import Atoms, joined
from deccal.core.support import Support
from deccal.data.batch import Batch
from deccal.evaluation.evidence.folds import Fold
from deccal.models.stages.coding import covariates_in
from deccal.models.stages.rounds.chains import Chains
from deccal.models.stages.rounds.stopping import Rehearsal
from deccal.models.stages.start.choosing import Forecaster, OutOfFold
from deccal.models.stages.start.started import Started
from deccal.models.stages.start.training import Candidate, Training
from deccal.protocols import Fit, Inner, Task
from deccal.protocols.stage import Step

MOST_ATOMS = 4_000_000
_MOST_CELLS = 30_000_000  # of the atoms' values
_BY_FOLD = ("start", "series", "rounds")  # the stages that have learnt apart in each fold

_Forecast = Callable[[Atoms, Batch], Atoms]


@frozen
class _Learnt:
    """Serves in place of the stages that have learnt apart in each fold. Its state is what they made of one."""

    def fit(self, task: Task, inner: Inner, /) -> tuple[Fit, None]:
        return inner(task), None

    def apply(self, forecast: _Forecast, raw: Atoms, batch: Batch, inner: Fit, /) -> Atoms:
        return forecast(raw, batch)


def held_out(fit: Fit, training: Training, support: Support | None, atoms: int = MOST_ATOMS) -> tuple[Indices, Atoms]:
    """Held-out rows of the sample, with at most so many `atoms` in all, and the forecast of each."""
    rows = []
    forecasts = []
    fits = list(_fits_by_fold(fit, training))
    share = min(1.0, _most_rows(fit, training, atoms) / sum(len(fold.test) for fold, _ in fits))
    for fold, own in fits:
        tested = fold.test[at_most(max(1, int(share * len(fold.test))), len(fold.test))] if share < 1 else fold.test
        batch = evolve(training.batch, covariates=training.rows_under(fold)).take(tested)
        rows.append(tested)
        forecasts.append(batch.kind.possible(own.predict(training.raw.take(tested), batch), support).scenarios())
    return np.concatenate(rows), joined(forecasts)


def _most_rows(fit: Fit, training: Training, atoms: int) -> int:
    some = training.take(np.arange(2))
    outcomes = fit.predict(some.raw, some.batch).scenarios().outcomes()
    cells = outcomes[0].size if len(outcomes) > 1 else 1
    return int(min(atoms // outcomes.shape[1], _MOST_CELLS // cells))


def _fits_by_fold(fit: Fit, training: Training) -> Iterator[tuple[Fold, Fit]]:
    """Later stages, such as the gate, have learnt next to nothing of any one row, and stay as they are."""
    last = max(place for place, step in enumerate(fit.steps) if step.name in _BY_FOLD)
    for fold, forecast in zip(training.held.folds, _forecasts_by_fold(fit, training), strict=False):
        step = Step("held out", _Learnt(), forecast)
        yield fold, evolve(fit, steps=(step, *fit.steps[last + 1 :]))


def _forecasts_by_fold(fit: Fit, training: Training) -> list[_Forecast | None]:
    """Rounds may have been tried on the first few folds only."""
    folds = training.held.folds
    started = fit.find(Started)
    tested = fit.find(OutOfFold)
    chains = fit.find(Chains)
    if started is None:
        return [None for _ in folds]
    if tested is None:  # a cautious start, which was not chosen on the folds
        own = (training.take(fold.train).fit(Candidate(started.part)) for fold in folds)
        return [partial(_started, each.apply) if each.state else None for each in own]
    if chains is None:
        return [partial(_started, each) for each in tested.by_fold]
    pairs = zip(tested.by_fold, cast(Rehearsal, fit.find(Rehearsal)).chains, strict=False)
    return [partial(_after_rounds, started, each, evolve(chains, passes=((chain,),))) for each, chain in pairs]


def _started(forecaster: Forecaster, raw: Atoms, batch: Batch) -> Atoms:
    return forecaster(raw, covariates_in(batch))


def _after_rounds(started: Started, forecaster: Forecaster, chains: Chains, raw: Atoms, batch: Batch) -> Atoms:
    return chains.apply(started.framed(_started(forecaster, raw, batch)), raw, batch)
