"""The stage that checks what a fit promises to each decision maker, and mends the promises that are broken."""

from typing import ClassVar, cast

import numpy as np
from attrs import evolve, frozen

from deccal.assembly.assemble import Assembly
from deccal.core.arrays import Array
from deccal.core.atoms import Atoms
from deccal.core.distribution import is_signed, quantiles
from deccal.core.summary import ONLY_MENDED, Summary
from deccal.core.support import Support
from deccal.data.batch import Batch
from deccal.engine.rule_context import rule_context
from deccal.evaluation.evidence.folds import Fold
from deccal.evaluation.evidence.heldout import HeldOut
from deccal.forecasts.piece import Mixture
from deccal.models.stages.coding import covariates_in
from deccal.models.stages.promises.held_out import held_out
from deccal.models.stages.promises.records import promise_records
from deccal.models.stages.promises.rounds import Rehearsed, mended
from deccal.models.stages.promises.stated import DecisionMakers
from deccal.models.stages.promises.tilts import Tilts
from deccal.models.stages.start.training import Training
from deccal.protocols import Fit, Inner, OwnRule, Task

_KEPT_CELLS = 4000  # of a row's drawn scenarios
_FEWEST_KEPT = 32
_ROUNDING = 1e-12


@frozen
class PromisesStage:
    """Its rounds only reweight each row's own atoms."""

    state_class: ClassVar = Tilts

    def fit(self, task: Task, inner: Inner, /) -> tuple[Fit, Tilts | None]:
        fit = inner(task)
        assembly = task.need(Assembly)
        makers = task.find(DecisionMakers)
        training = cast(Training, fit.find(Training))
        if makers is None or not makers.stand_ins or not training.held.folds:
            return fit, None

        support = task.find(Support)
        places, forecast = held_out(fit, training, support)
        batch = training.batch.take(places)
        categories = training.coding.categories if isinstance(assembly.auditor, OwnRule) else {}
        context = rule_context(assembly, categories, training.raw.take(places), covariates_in(batch))
        every_row = Fold(np.zeros(0, np.intp), np.arange(len(batch)))
        held = HeldOut(training.held.batch.take(places), [every_row], training.held.unit)
        before = Rehearsed(assembly, batch, forecast, context, held)
        most = 0 if is_signed(forecast.weights) else assembly.rounds.max - fit.summary.rounds
        after = mended(before, makers.stand_ins, most, task.rng, task.progress)

        is_as_given = not (fit.summary.changed or after.tilts)
        calibrated = batch.forecast if is_as_given else Mixture(batch.forecast.domain, after.forecast)
        summary = evolve(fit.summary, promises=promise_records(makers.losses_of(batch), batch, calibrated))
        if not after.tilts:
            return evolve(fit, summary=summary), None
        return evolve(fit, summary=_with_rounds(summary, before, after)), Tilts(
            assembly, after.tilts, support, categories
        )

    def apply(self, tilts: Tilts, raw: Atoms, batch: Batch, inner: Fit, /) -> Atoms:
        forecast = inner.predict(raw, batch)
        context = rule_context(tilts.assembly, tilts.categories, raw, covariates_in(batch))
        scenarios = forecast.scenarios()
        weights = tilts.apply(batch.kind.possible(scenarios, tilts.support), context).weights
        if scenarios is forecast or _lists_all_scenarios(forecast):
            return evolve(scenarios, weights=weights)
        return _with_excess(forecast, scenarios, weights)


def _lists_all_scenarios(forecast: Atoms) -> bool:
    """Rows share their scenarios only if none is drawn. It takes two rows to tell."""
    return len(forecast.take(np.zeros(2, np.intp)).scenarios().values) == 1


def _with_excess(forecast: Atoms, drawn: Atoms, weights: Array) -> Atoms:
    """New `weights` on scenarios that were `drawn`, as a share of the forecast itself and what is left on each.

    The scenarios alone would rule out all that was too rare to be drawn. What is left is thinned by systematic
    sampling, so that the forecast stays narrow.
    """
    factors = np.divide(weights, drawn.weights, out=np.full_like(weights, np.inf), where=drawn.weights > 0)
    share = factors.min(axis=1, keepdims=True).clip(max=1)
    left = (weights - share * drawn.weights).clip(0) + _ROUNDING * weights
    count = max(_FEWEST_KEPT, _KEPT_CELLS // drawn.values.shape[2])
    places = np.arange(left.shape[1], dtype=np.float64)[None]
    kept = quantiles(places, left / left.sum(axis=1, keepdims=True), (np.arange(count)[None] + 0.5) / count)
    sets = np.take_along_axis(drawn.outcomes(), kept.astype(np.intp)[..., None], axis=1)
    whole = np.broadcast_to(forecast.outcomes(), (len(forecast), *forecast.values.shape[1:]))
    masses = np.hstack([share * forecast.weights, np.repeat((1 - share) / count, count, axis=1)])
    return Atoms.plain(forecast.kind, np.concatenate([whole, sets], axis=1), masses)


def _with_rounds(summary: Summary, before: Rehearsed, after: Rehearsed) -> Summary:
    """The scores of these rounds are of fewer rows, so they are put on the scale of the others."""
    start = summary.score if summary.start is not None else summary.raw_score
    own = before.held.mean(before.scores)
    ratio = 1.0 if start is None or not own else start / own
    history = [evolve(record, score=ratio * record.score) for record in after.history]
    return evolve(
        summary,
        reason=summary.reason if summary.start is not None else ONLY_MENDED,
        rounds=summary.rounds + len(after.tilts),
        mended=tuple(tilt.stand_in.name for tilt in after.tilts),
        history=(*summary.history, *history),
        score=history[-1].score,
    )
