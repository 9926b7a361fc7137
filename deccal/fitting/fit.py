"""A whole fit: screen the rows, choose a start, run the rounds, and keep the result only if it gains."""

import numpy as np
from attrs import evolve
from numpy.random import Generator

from deccal.assembly.assemble import Assembly
from deccal.base.arrays import unit_of
from deccal.base.progress import Progress
from deccal.data.cases import Cases, sample_of
from deccal.data.rows import Rows, count
from deccal.evidence.heldout import HeldOut, folds_of
from deccal.fitting.fitted import Fitted, Stage
from deccal.fitting.gap_rule import until_gap
from deccal.fitting.gate import judged
from deccal.fitting.preparing import embedded_folds, embedded_rows, with_space
from deccal.fitting.screening import support_of, without_wild
from deccal.fitting.starting import Starts, Winner, choose_start, described
from deccal.fitting.stopping import Rehearsal, final_chain, rehearse, unless_lucky
from deccal.fitting.summary import FEWEST_ROWS, REASONS, Stop, Summary, stopped
from deccal.fitting.two_stages import two_stages
from deccal.forecasts.inner import means_of
from deccal.values.support import Support


def fit(rows: Rows[Cases], assembly: Assembly, progress: Progress) -> Fitted:
    rng = np.random.default_rng(assembly.seed)
    sample = sample_of(rows, rng)
    if not assembly.outcome.keep_wild:
        rows, sample = without_wild(rows, sample, rng)
    given = _as_given(rows, sample, assembly, support_of(rows, sample, assembly.outcome, rng))
    held = HeldOut(sample, folds_of(sample, rng), unit_of(sample.outcomes, sample.weights))
    if assembly.rounds.stop == "gap":
        return _to_the_gap(given, rows, held, rng, progress)
    return _on_held_out_rows(given, rows, held, rng, progress) if _can_choose(held) else given


def _can_choose(held: HeldOut) -> bool:
    return len(held.cases) >= FEWEST_ROWS and bool(held.folds)


def _as_given(rows: Rows[Cases], sample: Cases, assembly: Assembly, support: Support | None) -> Fitted:
    """The fit that changes nothing."""
    stop: Stop = "too-few-rows"
    summary = Summary(
        rows=count(rows), stop=stop, reason=REASONS[stop], score_name=sample.kind.score_name, support=str(support or "")
    )
    means = means_of(sample.forecast)
    reach = np.array([means.min(axis=0), means.max(axis=0)]) if sample.kind.has_size else None
    return Fitted(assembly, sample.forecast.domain, summary, support=support, reach=reach)


def _on_held_out_rows(given: Fitted, rows: Rows[Cases], held: HeldOut, rng: Generator, progress: Progress) -> Fitted:
    starts, context = Starts.of(given.assembly, held.cases), held.cases.context
    winner = choose_start(starts, held, given.support, progress)
    fitted, rehearsals, stages = evolve(given, started=starts.fit(winner.start)), list[Rehearsal](), tuple[Stage, ...]()
    if given.assembly.rounds.max:
        fitted = with_space(fitted, starts, rng)
        # With context the folds' chains become the model, so all are needed.
        tried = held if context else held.enough(fitted.engine.space.dimension)
        folds = embedded_folds(fitted, starts, tried.folds, winner.by_fold)
        first = rehearse(fitted, tried, folds, winner.scores, rng, progress)
        rehearsals = [first := unless_lucky(first, fitted.engine, tried, winner.scores)]
        if first.rounds and context:
            stages, last = two_stages(fitted, starts, rows, held, folds, first, rng, progress)
            rehearsals.append(last)
    summary = judged(fitted, held, starts.raw, winner, rehearsals)
    if not summary.rounds:
        return (
            evolve(fitted, summary=summary, embedding=None, probes=None)
            if summary.changed
            else evolve(given, summary=summary)
        )
    if not stages:
        chain = final_chain(fitted.engine, embedded_rows(fitted, rows, len(held.cases)), summary.rounds, rng, progress)
        stages = ((chain,),)
    return evolve(fitted, summary=summary, stages=stages)


def _to_the_gap(given: Fitted, rows: Rows[Cases], held: HeldOut, rng: Generator, progress: Progress) -> Fitted:
    starts = Starts.of(given.assembly, held.cases)
    winner = Winner(starts.candidates[0])
    if len(starts.candidates) > 1 and _can_choose(held):
        winner = choose_start(starts, held, given.support, progress)
    fitted = with_space(evolve(given, started=starts.fit(winner.start)), starts, rng)
    chain, history, stop = until_gap(fitted.engine, embedded_rows(fitted, rows, len(held.cases)), rng, progress)
    summary = evolve(
        stopped(given.summary, stop), start=described(winner.start), rounds=len(chain), trials=winner.trials
    )
    summary = evolve(summary, history=history, score_name="squared error")
    return evolve(fitted, summary=summary, stages=((chain,),) if chain else ())
