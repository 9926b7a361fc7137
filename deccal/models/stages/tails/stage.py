"""The stage that repairs a thin tail. A score such as CRPS hardly sees one, and so the gate lets it pass."""

from typing import ClassVar, cast

import numpy as np
from attrs import evolve, frozen

from deccal.assembly.assemble import Assembly
from deccal.core.atoms import Atoms
from deccal.core.distribution import is_signed
from deccal.core.summary import ONLY_TAILS
from deccal.core.support import Support
from deccal.data.batch import Batch
from deccal.forecasts.ensembles import Samples
from deccal.models.stages.held_out import held_out
from deccal.models.stages.start.training import Training
from deccal.models.stages.tails.evidence import ends_too_soon, in_runs, log_odds_of_thin
from deccal.models.stages.tails.repair import TailRepair
from deccal.models.stages.tails.side import SIGNS, End, Side
from deccal.protocols import Fit, Inner, Task

_LEAST_ODDS = 4.0  # on a thin tail, below which it is left as it is
_LEAST_USUAL = 0.75  # of the rows. If more lie in runs, the fault is in the centre


@frozen(eq=False)
class TailRepairs:
    each: tuple[TailRepair, ...]
    support: Support | None

    def apply(self, forecast: Atoms) -> Atoms:
        """The forecast's own atoms, reweighted, between those of the new tails."""
        values = [np.broadcast_to(forecast.outcomes()[..., 0], forecast.weights.shape)]
        own = forecast.weights
        weights = []
        for repair in self.each:
            kept, far, chances = repair.of_rows(Side.of(forecast, repair.end, self.support))
            own = own * kept
            values.append(SIGNS[repair.end] * far)
            weights.append(chances)
        # Each repair has scaled the other's tail too, which leaves the sum a little off.
        own = own * (1 - sum(each.sum(axis=1, keepdims=True) for each in weights)) / own.sum(axis=1, keepdims=True)
        return Atoms.plain(forecast.kind, np.hstack(values)[..., None], np.hstack([own, *weights]))


@frozen
class TailsStage:
    """It has nothing to do unless outcomes are single numbers, or under the paper's own algorithms."""

    state_class: ClassVar = TailRepairs

    def fit(self, task: Task, inner: Inner, /) -> tuple[Fit, TailRepairs | None]:
        fit = inner(task)
        training = cast(Training, fit.find(Training))
        is_amount = task.sample.forecast.domain.is_number and task.sample.kind.has_size
        if not is_amount or not training.held.folds or task.need(Assembly).rounds.stop == "gap":
            return fit, None
        support = task.find(Support)
        places, forecast = held_out(fit, training, support)
        if is_signed(forecast.weights):
            return fit, None
        batch = evolve(training.held.batch, covariates=training.rows).take(places)
        found = (_repair(end, Side.of(forecast, end, support), batch) for end in SIGNS)
        repairs = tuple(each for each in found if each is not None)
        if not repairs:
            return fit, None
        reason = fit.summary.reason if fit.summary.changed else ONLY_TAILS
        summary = evolve(fit.summary, reason=reason, tails=tuple(each.end for each in repairs))
        return evolve(fit, summary=summary), TailRepairs(repairs, support)

    def apply(self, repairs: TailRepairs, raw: Atoms, batch: Batch, inner: Fit, /) -> Atoms:
        return repairs.apply(inner.predict(raw, batch))


def _repair(end: End, side: Side, batch: Batch) -> TailRepair | None:
    """It is mixed in by the posterior probability that the tail is thin."""
    outcomes = SIGNS[end] * batch.outcomes[:, 0]
    is_usual = ~in_runs(side, outcomes, batch)
    if is_usual.mean() < _LEAST_USUAL:
        return None
    side = side.take(is_usual)
    outcomes = outcomes[is_usual]
    batch = batch.take(is_usual)
    is_cut_short = isinstance(batch.forecast, Samples) and ends_too_soon(side, outcomes)
    log_odds = np.inf if is_cut_short else log_odds_of_thin(side, outcomes, batch)
    if log_odds < np.log(_LEAST_ODDS):
        return None
    return TailRepair.of(end, side, outcomes, batch.weights, log_odds)
