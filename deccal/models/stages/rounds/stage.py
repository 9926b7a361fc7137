"""The stage that runs the paper's loop. It assembles the feature map, family, decision rule, auditor and patcher."""

from typing import ClassVar, cast

import numpy as np
from attrs import evolve, frozen

from deccal.assembly.assemble import Assembly
from deccal.core.atoms import Atoms
from deccal.core.averaged import Averaged
from deccal.core.summary import stopped
from deccal.data.batch import Batch, thinned
from deccal.models.stages.rounds.chains import Chains, framed
from deccal.models.stages.rounds.embedding import embedded_folds, embedded_rows, without_rounds
from deccal.models.stages.rounds.gap_rule import until_gap
from deccal.models.stages.rounds.stopping import Rehearsal, final_chain, keep_rounds_if_significant, rehearse
from deccal.models.stages.start.choosing import OutOfFold
from deccal.models.stages.start.started import Started
from deccal.models.stages.start.training import Training
from deccal.protocols import Fit, Inner, Task

_CONTEXT_CHAINS = 3  # rounds on context overfit, and the mean of several chains less so
_PATCHED_ROWS = 1_000_000  # a patch is a few means, whose noise is by then far below what a round gains


@frozen
class RoundsStage:
    """Algorithms 1 and 2 of Tang, Wu, Wu and Zhang (2026). If it held rows out, it notes its `Rehearsal`."""

    state_class: ClassVar = Chains

    def fit(self, task: Task, inner: Inner, /) -> tuple[Fit, Chains | None]:
        fit = inner(task)
        training = cast(Training, fit.find(Training))
        settings = task.need(Assembly).rounds
        if settings.stop == "gap":
            return _to_the_gap(task, fit, training)
        tested = fit.find(OutOfFold)
        if tested is None or not settings.max or "few-anchors" in task.need(Assembly).parts["feature_map"].traits:
            return fit, None
        if not settings.costly and _has_own_atoms(fit, training):
            return fit, None
        return _while_they_gain(task, fit, training, tested)

    def apply(self, chains: Chains, raw: Atoms, batch: Batch, inner: Fit, /) -> Atoms | Averaged:
        if not chains.passes:
            return inner.averaged(raw, batch)
        return chains.apply(framed(inner, raw, batch), raw, batch)


def _has_own_atoms(fit: Fit, training: Training) -> bool:
    """Whether the start gives each row atoms of its own, every one of which would have to be embedded."""
    some = training.take(np.arange(2))
    return len(fit.predict(some.raw, some.batch).values) > 1


def _while_they_gain(task: Task, fit: Fit, training: Training, tested: OutOfFold) -> tuple[Fit, Chains | None]:
    """Find the best number of rounds on the folds, and then run so many on all rows."""
    started = cast(Started, fit.find(Started))
    if tested.leader is not None:
        # Rounds are far quicker to try on the best start alone, and its peers leave them less to gain.
        _, found = _rehearsed(task, fit.with_state("start", evolve(started, peers=())), training, tested.leader)
        if not found.rounds:
            return evolve(fit, summary=evolve(fit.summary, history=found.history)), None
    chains, found = _rehearsed(task, fit, training, tested)
    engine = chains.engine
    summary = evolve(fit.summary, rounds=found.rounds, history=found.history)
    if not found.rounds:
        return evolve(fit, summary=summary), None

    copies = _CONTEXT_CHAINS if chains.extra.numeric or chains.extra.categorical else 1
    patched = thinned(task.rows, _PATCHED_ROWS / summary.rows)
    final = tuple(
        final_chain(engine, embedded_rows(chains, fit, patched, training), found.rounds, task.rng, task.progress)
        for _ in range(copies)
    )
    if found.rounds == engine.assembly.rounds.max:
        summary = stopped(summary, "max")
    return evolve(fit, summary=summary).noting(found), evolve(chains, passes=(final,))


def _rehearsed(task: Task, fit: Fit, training: Training, tested: OutOfFold) -> tuple[Chains, Rehearsal]:
    """The chains without any round yet, and the rounds that held-out rows bear out."""
    chains = without_rounds(task, fit, training)
    held = training.held.enough(chains.engine.space.dimension)
    folds = embedded_folds(chains, cast(Started, fit.find(Started)), training, held.folds, tested)
    found = rehearse(chains, held, folds, tested.scores, task)
    return chains, keep_rounds_if_significant(found, chains.engine, held, tested.scores)


def _to_the_gap(task: Task, fit: Fit, training: Training) -> tuple[Fit, Chains]:
    chains = without_rounds(task, fit, training)
    # The rows are passed on unnamed, so that each round can let go of the last one's.
    chain, history, stop, outside = until_gap(
        chains.engine, embedded_rows(chains, fit, task.rows, training), task.rng, task.progress
    )
    summary = evolve(fit.summary, rounds=len(chain), history=history, outside=outside, score_name="squared error")
    return evolve(fit, summary=stopped(summary, stop)), evolve(chains, passes=((chain,),) if chain else ())
