"""A whole fit: screen the rows, choose a start, run the rounds, and keep as much of the result as gains."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from attrs import evolve
from numpy.random import Generator

from deccal.assembly.assemble import Assembly
from deccal.core.arrays import unit_of
from deccal.core.progress import Progress
from deccal.core.support import Support
from deccal.data.batch import Batch, sample_of, thinned
from deccal.data.coding import Coding
from deccal.data.rows import Rows, count
from deccal.evaluation.evidence.folds import folds_of
from deccal.evaluation.evidence.heldout import HeldOut
from deccal.forecasts.inner import means_of
from deccal.models.fitting.along_paths import with_paths
from deccal.models.fitting.bounds import support_of, with_zero_floor
from deccal.models.fitting.extrapolation import Extrapolation
from deccal.models.fitting.fitted import Fitted
from deccal.models.fitting.gap_rule import until_gap
from deccal.models.fitting.gate import judged, named, with_caution
from deccal.models.fitting.many_series import blind_to_scale, on_all_series, sample_of_series, with_corrections
from deccal.models.fitting.preparing import embedded_folds, embedded_rows, with_space
from deccal.models.fitting.screening import without_wild
from deccal.models.fitting.starting import Winner, choose_start
from deccal.models.fitting.stopping import final_chain, rehearse, unless_lucky
from deccal.models.fitting.training import Candidate, Training
from deccal.report.summary import FEWEST_ROWS, REASONS, Stop, Summary, stopped

_CONTEXT_CHAINS = 3  # rounds on context overfit, and the mean of several chains less so
_PATCHED_ROWS = 1_000_000  # a patch is a few means, whose noise is by then far below what a round gains


def fit(rows: Rows[Batch], assembly: Assembly, progress: Progress) -> Fitted:
    rng = np.random.default_rng(assembly.seed)
    sample = sample_of(rows, rng)
    if not assembly.outcome.keep_wild:
        rows, sample = without_wild(rows, sample, rng)
    observed = support_of(rows, sample, assembly.outcome, rng)
    coding = Coding.of(rows, sample)
    support, negative = with_zero_floor(rows, coding, observed, assembly.outcome)
    common = support if negative is None else observed  # what holds for every series
    cleaned = partial(_cleaned, coding, common)
    rows = rows.update(cleaned)
    sample = cleaned(sample)
    fitted = _repair(_as_given(rows, sample, assembly, common, coding), rows, sample, rng, progress)
    fitted = evolve(fitted, support=support, negative=negative)
    if sample.kind.has_size and assembly.rounds.stop != "gap":
        knows_series = coding.series is not None and fitted.started is not None and fitted.started.places_series
        fitted = evolve(fitted, extrapolation=Extrapolation.of(rows, sample, coding, support, knows_series))
    return fitted


def _cleaned(coding: Coding, support: Support | None, cases: Batch) -> Batch:
    """With placeholders as missing values, and stray outcomes on the floor."""
    outcomes = cases.outcomes if support is None else np.maximum(cases.outcomes, support.lower)
    return evolve(cases, outcomes=outcomes, context=coding.without_placeholders(cases.context))


def _repair(given: Fitted, rows: Rows[Batch], sample: Batch, rng: Generator, progress: Progress) -> Fitted:
    assembly = given.assembly
    if given.coding.series is not None:
        sample = sample_of_series(rows, sample, given.coding.series, rng)
    folds = folds_of(sample, rng) if len(sample) >= FEWEST_ROWS else []
    held = HeldOut(sample, folds, unit_of(sample.outcomes, sample.weights))
    training = Training.of(held, given.coding, assembly, rng.spawn(1)[0])
    given = evolve(given, dealer=training.dealer)
    held, offered = blind_to_scale(held, training), training.candidates(assembly)
    cautious = [each for each in offered if "cautious" in each.start.traits]
    candidates = [each for each in offered if each not in cautious] or cautious
    if assembly.rounds.stop == "gap":
        return with_paths(_to_the_gap(given, candidates, rows, training, held, rng, progress), training, held)
    fitted = _on_held_out_rows(given, candidates, rows, training, held, rng, progress) if folds else given
    return with_paths(fitted if fitted.started else with_caution(fitted, cautious, training), training, held)


def _as_given(rows: Rows[Batch], sample: Batch, assembly: Assembly, support: Support | None, coding: Coding) -> Fitted:
    """The fit that changes nothing."""
    stop: Stop = "too-few-rows"
    summary = Summary(
        rows=count(rows), stop=stop, reason=REASONS[stop], score_name=sample.kind.score_name, support=str(support or "")
    )
    means = means_of(sample.forecast)
    reach = np.array([means.min(axis=0), means.max(axis=0)]) if sample.kind.has_size else None
    return Fitted(assembly, sample.forecast.domain, summary, support=support, reach=reach, coding=coding)


def _started(given: Fitted, winner: Winner, rows: Rows[Batch], training: Training) -> Fitted:
    if training.coding.series is None:
        return evolve(given, started=winner.started)
    return evolve(given, started=on_all_series(winner.started, rows, training, given.support))


def _on_held_out_rows(
    given: Fitted,
    candidates: Sequence[Candidate],
    rows: Rows[Batch],
    training: Training,
    held: HeldOut,
    rng: Generator,
    progress: Progress,
) -> Fitted:
    winner, rounds = choose_start(candidates, training, held, given.support, progress), None
    if training.coding.series is not None:
        progress("learning each series")
        winner = with_corrections(winner, training, held, given.support, given.assembly.rounds.min_gain)
    fitted = _started(given, winner, rows, training)
    if given.assembly.rounds.max:
        fitted = with_space(fitted, rows, training, rng)
        tried = held.enough(fitted.engine.space.dimension)
        folds = embedded_folds(fitted, training, tried.folds, winner.by_fold)
        rounds = rehearse(fitted, tried, folds, winner.scores, rng, progress)
        rounds = unless_lucky(rounds, fitted.engine, tried, winner.scores)
    summary = judged(given, training, held, winner, rounds)
    if summary.changed:
        given = with_paths(evolve(given, started=fitted.started), training, held, winner.by_fold)
    if not summary.rounds:
        return evolve(given, summary=summary, started=fitted.started if summary.changed else None)
    copies = _CONTEXT_CHAINS if fitted.extra.numeric or fitted.extra.categorical else 1
    patched = thinned(rows, _PATCHED_ROWS / summary.rows)
    chains = (
        final_chain(fitted.engine, embedded_rows(fitted, patched, training), summary.rounds, rng, progress)
        for _ in range(copies)
    )
    return evolve(fitted, summary=summary, stages=(tuple(chains),), paths=given.paths)


def _to_the_gap(
    given: Fitted,
    candidates: Sequence[Candidate],
    rows: Rows[Batch],
    training: Training,
    held: HeldOut,
    rng: Generator,
    progress: Progress,
) -> Fitted:
    if len(candidates) > 1 and held.folds:
        winner = choose_start(candidates, training, held, given.support, progress)
    else:
        winner = Winner(candidates[:1], training.fit(candidates[0]))
    fitted = with_space(_started(given, winner, rows, training), rows, training, rng)
    chain, history, stop, outside = until_gap(fitted.engine, embedded_rows(fitted, rows, training), rng, progress)
    summary = evolve(
        named(given.summary, winner), rounds=len(chain), history=history, outside=outside, score_name="squared error"
    )
    return evolve(fitted, summary=stopped(summary, stop), stages=((chain,),) if chain else ())
