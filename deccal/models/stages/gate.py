"""The gate: a fit is used as far as held-out rows show that it beats the raw forecast."""

from collections.abc import Callable
from typing import cast

import numpy as np
from attrs import evolve, frozen

from deccal.assembly.assemble import Assembly
from deccal.core.arrays import State
from deccal.core.atoms import Atoms
from deccal.core.averaged import Averaged
from deccal.core.summary import CAUTIOUS_REASONS, Summary, stopped
from deccal.data.batch import Batch
from deccal.evaluation.evidence.heldout import CLEAR
from deccal.models.stages.rounds.stopping import Rehearsal
from deccal.models.stages.start.choosing import OutOfFold, held_out_forecasts
from deccal.models.stages.start.stage import OnlyCautious
from deccal.models.stages.start.training import Training
from deccal.protocols import Fit, Inner, Task

_LIKELY = 1.0  # standard errors of gain, from which a fit gets a share


@frozen
class GateStage:
    """Its state is the fit's share of the result, if that is not the whole. Under `stop = "gap"` it does nothing."""

    def fit(self, task: Task, inner: Inner, /) -> tuple[Fit, State | None]:
        fit = inner(task)
        if task.need(Assembly).rounds.stop == "gap":
            return fit, None
        training = cast(Training, fit.find(Training))
        tested = fit.find(OutOfFold)

        def cautiously() -> Fit:
            return inner(task.noting(training, OnlyCautious()))

        summary = fit.summary if tested is None else _judged(fit, training, tested, cautiously)
        if summary.changed:
            return evolve(fit, summary=summary), state_of(summary)

        # No fit was shown to gain, so a cautious start makes what little repair the rows justify.
        fit = cautiously()
        if fit.summary.changed:
            reason = CAUTIOUS_REASONS[summary.stop]
            summary = evolve(summary, start=fit.summary.start, reason=reason)
            summary = evolve(summary, start_score=None, score=None, gain_error=None)
        return evolve(fit, summary=summary), None

    def apply(self, state: State, raw: Atoms, batch: Batch, inner: Fit, /) -> Averaged:
        share = float(state["share"])
        return Averaged([inner.predict(raw, batch), raw], [share, 1 - share])


def state_of(summary: Summary) -> State | None:
    return None if summary.share == 1 else {"share": np.array(summary.share)}


def _judged(fit: Fit, training: Training, tested: OutOfFold, cautiously: Callable[[], Fit]) -> Summary:
    held = training.held
    raw = held.scores([training.raw.take(fold.test) for fold in held.folds])
    start = tested.scores
    tried = held
    final = start
    score = held.mean(start)
    rounds = fit.find(Rehearsal)
    if rounds is not None:
        tried = evolve(held, folds=held.folds[: len(rounds.chains)])
        final = rounds.scores
        score *= tried.mean(final) / tried.mean(start[: len(final)])

    tests = [(tried, raw[: len(final)], final)]
    if len(final) < len(raw):  # the rounds were tested on fewer folds, so the start has a test of its own
        tests.append((held, raw, start))
    sureness = max(np.inf if rows.disproves(old, new) else rows.sureness(old, new) for rows, old, new in tests)
    if training.raw.is_ordered:
        given = [training.raw.take(fold.test) for fold in held.folds]
        sureness = max(sureness, held.sureness_by_likelihood(given, held_out_forecasts(tested.by_fold, training)))
    if training.is_certain and raw.any() and training.gives_spread(evolve(fit, steps=fit.steps[:1]).predict):
        sureness = np.inf  # a point that has erred is no distribution, whatever it scores
    # The energy score is slow to show wrong correlations. Where the cautious start finds them, any gain will do.
    if training.batch.kind.name == "vector" and 0 < sureness < CLEAR and cautiously().summary.changed:
        sureness = np.inf

    summary = evolve(
        fit.summary,
        raw_score=held.mean(raw),
        start_score=held.mean(start),
        score=score,
        gain_error=tried.gain(raw[: len(final)], final).error,
    )
    if sureness > _LIKELY:
        return evolve(summary, share=min(1.0, sureness / CLEAR))
    history = tuple(evolve(each, kept=False) for each in summary.history)
    return evolve(stopped(summary, "no-gain"), start=None, averaged=(), rounds=0, history=history)
