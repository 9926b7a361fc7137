"""The stage that checks what a fit promises to each decision maker, and mends the promises that are broken."""

from collections.abc import Mapping
from functools import cache
from typing import ClassVar, cast

import numpy as np
from attrs import evolve, frozen

from deccal.assembly.assemble import Assembly
from deccal.core.atoms import Atoms
from deccal.core.distribution import is_signed, ordered
from deccal.core.summary import ONLY_MENDED, Summary
from deccal.core.support import Support
from deccal.data.batch import Batch
from deccal.data.coding import Coding
from deccal.engine.rule_context import rule_context
from deccal.evaluation.evidence.folds import Fold
from deccal.evaluation.evidence.heldout import HeldOut
from deccal.forecasts.piece import Mixture
from deccal.models.stages.coding import covariates_in
from deccal.models.stages.held_out import MOST_ATOMS, held_out
from deccal.models.stages.promises.drawn import with_weights
from deccal.models.stages.promises.records import promise_records
from deccal.models.stages.promises.rounds import Rehearsed, mended
from deccal.models.stages.promises.stated import DecisionMakers
from deccal.models.stages.promises.tilts import Tilts
from deccal.models.stages.start.training import Training
from deccal.protocols import Fit, Inner, OwnRule, Task

_DEFAULT_ATOMS = 1_500_000  # held out for default decision makers, whom nobody has asked to wait for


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

        before = _held_out_rows(task, fit, makers)
        most = 0 if is_signed(before.forecast.weights) else assembly.rounds.max - fit.summary.rounds
        after = mended(before, makers, most, task.rng, task.progress)

        batch = after.batch
        is_as_given = not (fit.summary.changed or after.tilts)
        calibrated = batch.forecast if is_as_given else Mixture(batch.forecast.domain, after.forecast)
        summary = evolve(fit.summary, promises=promise_records(makers.losses_of(batch), batch, calibrated))
        if not after.tilts:
            return evolve(fit, summary=summary), None
        tilts = Tilts(assembly, after.tilts, task.find(Support), _categories(task))
        return evolve(fit, summary=_with_rounds(summary, before, after)), tilts

    def apply(self, tilts: Tilts, raw: Atoms, batch: Batch, inner: Fit, /) -> Atoms:
        forecast = inner.predict(raw, batch)
        context = rule_context(tilts.assembly, tilts.categories, raw, covariates_in(batch))
        scenarios = forecast.scenarios()
        weights = tilts.apply(batch.kind.possible(scenarios, tilts.support), context).weights
        return with_weights(forecast, scenarios, weights)


def _held_out_rows(task: Task, fit: Fit, makers: DecisionMakers) -> Rehearsed:
    assembly = task.need(Assembly)
    training = cast(Training, fit.find(Training))
    places, forecast = held_out(fit, training, task.find(Support), MOST_ATOMS if makers.are_named else _DEFAULT_ATOMS)
    batch = training.batch.take(places)
    if batch.forecast.domain.is_number:  # once, and not for each decision maker
        values, weights = ordered(forecast.values[..., 0], forecast.weights)
        forecast = evolve(forecast, values=values[..., None], weights=weights)
    context = rule_context(assembly, _categories(task), training.raw.take(places), covariates_in(batch))
    every_row = Fold(np.zeros(0, np.intp), np.arange(len(batch)))
    held = HeldOut(training.held.batch.take(places), [every_row], training.held.unit)

    @cache
    def by_whole_fit() -> Atoms:
        found = fit.predict(training.raw.take(places), batch)
        return batch.kind.possible(found, task.find(Support)).scenarios()

    return Rehearsed(assembly, batch, forecast, context, held, by_whole_fit if training.held.folds[0].later else None)


def _categories(task: Task) -> Mapping[str, tuple[str, ...]]:
    return task.need(Coding).categories if isinstance(task.need(Assembly).auditor, OwnRule) else {}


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
