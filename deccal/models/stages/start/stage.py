"""The stage that fits the config's starts, and keeps the best."""

from collections.abc import Sequence
from typing import ClassVar

from attrs import evolve, frozen

from deccal.assembly.assemble import Assembly
from deccal.core.arrays import Array
from deccal.core.atoms import Atoms
from deccal.core.averaged import Averaged
from deccal.core.summary import Summary, stopped
from deccal.core.support import Support
from deccal.data.batch import Batch
from deccal.data.rows import count, drawn
from deccal.forecasts.inner import atoms_of
from deccal.models.stages.coding import covariates_in
from deccal.models.stages.start.choosing import OutOfFold, Winner, choose_start
from deccal.models.stages.start.started import Started
from deccal.models.stages.start.training import Candidate, Training
from deccal.protocols import Fit, Inner, Task

_MOST_ROWS = 50_000
_MOST_CELLS = 5 * 10**6  # of their raw forecasts


@frozen
class OnlyCautious:
    """The note by which the gate asks for a slight repair, where no other start was shown to gain."""


@frozen
class StartStage:
    """It notes its `Training`, and `OutOfFold` if later stages are to choose on held-out rows."""

    state_class: ClassVar = Started

    def fit(self, task: Task, inner: Inner, /) -> tuple[Fit, Started | None]:
        assembly = task.need(Assembly)
        training = task.find(Training) or Training.of(task)
        fit = inner(task).noting(training, training.dealer)
        offered = training.candidates(assembly)
        cautious = [each for each in offered if "cautious" in each.start.traits]
        if task.find(OnlyCautious):
            return _cautiously(fit, cautious, training)

        candidates = [each for each in offered if each not in cautious] or cautious
        is_tested = assembly.rounds.stop == "held-out"
        if training.held.folds and (is_tested or len(candidates) > 1):
            winner = choose_start(candidates, training, task.find(Support), task.progress)
        elif is_tested:
            return fit, None
        else:
            winner = Winner(candidates[:1], training.fit(candidates[0]))
        winner = _on_more_rows(winner, task, training)
        fit = evolve(fit, summary=stopped(_named(fit.summary, winner), "held-out"))
        return (fit.noting(_tested(winner)) if is_tested else fit), winner.started

    def apply(self, started: Started, raw: Atoms, batch: Batch, inner: Fit, /) -> Averaged:
        return started.averaged(raw, covariates_in(batch))


def _cautiously(fit: Fit, candidates: Sequence[Candidate], training: Training) -> tuple[Fit, Started | None]:
    """With too few rows to hold any out, the only repair is the spread that a point forecast lacks."""
    if training.held.folds or training.is_certain:
        for candidate in candidates:
            started = training.fit(candidate)
            if started.state:
                return evolve(fit, summary=evolve(fit.summary, start=str(candidate))), started
    return fit, None


def _on_more_rows(winner: Winner, task: Task, training: Training) -> Winner:
    """The sample is small where a start's forecasts are wide. A last fit makes none, and so has room for more."""
    candidate, *peers = winner.candidates
    wanted = min(_MOST_ROWS, _MOST_CELLS // training.raw.values[0].size, count(task.rows))
    if peers or candidate.by_series or "parametric" not in candidate.start.traits or wanted <= len(training.batch):
        return winner
    task.progress("fitting the start to more rows")
    batch = training.coder(drawn(task.rows, wanted, task.rng))
    return evolve(winner, started=evolve(training, batch=batch, raw=atoms_of(batch.forecast)).fit(candidate))


def _named(summary: Summary, winner: Winner) -> Summary:
    start, *peers = map(str, winner.candidates)
    return evolve(summary, start=start, averaged=tuple(peers), trials=winner.trials)


def _out_of_fold(by_fold: Sequence[Started], scores: Array) -> OutOfFold:
    first = by_fold[0]
    is_shared = not (first.peers or first.series_frames) and all(each.state is first.state for each in by_fold)
    return OutOfFold([each.apply for each in by_fold], scores, is_shared)


def _tested(winner: Winner) -> OutOfFold:
    tested = _out_of_fold(winner.by_fold, winner.scores)
    if not winner.started.is_mixture:
        return tested
    alone = [evolve(each, peers=()) for each in winner.by_fold]
    return evolve(tested, leader=_out_of_fold(alone, winner.leader_scores))
