"""The stage for many series: which rows a fit samples, how they count, and what it learns of each.

A start may work in each series' own frame. What it leaves is corrected by sums over each series' rows.
"""

from collections.abc import Callable
from functools import partial
from typing import ClassVar, cast

import numpy as np
from attrs import evolve, frozen
from numpy.random import Generator

from deccal.assembly.assemble import Assembly
from deccal.core import limits
from deccal.core.arrays import Array, Indices, Mask, summed_by
from deccal.core.atoms import Atoms
from deccal.core.support import Support
from deccal.data.batch import Batch
from deccal.data.coding import Coding, Vocabulary
from deccal.data.keyed import total_by
from deccal.data.rows import Rows, count, drawn
from deccal.evaluation.evidence.folds import FOLDS
from deccal.forecasts.inner import atoms_of
from deccal.models.stages.coding import covariates_in
from deccal.models.stages.series.corrections import (
    METHODS,
    Correction,
    FoldSums,
    effective,
    methods_for,
    weighted_terms,
)
from deccal.models.stages.series.frames import choose_prior_rows
from deccal.models.stages.series.short import blanked, short_in
from deccal.models.stages.start.choosing import Forecaster, OutOfFold, held_out_forecasts
from deccal.models.stages.start.started import Started
from deccal.models.stages.start.training import Training
from deccal.protocols import Covariates, Fit, Inner, Task

_ROWS_OF_A_SERIES = 1000  # more than these teach little that is new


@frozen(eq=False)
class Corrections:
    each: tuple[Correction, ...]

    def apply(self, atoms: Atoms, rows: Covariates, by_fold: FoldSums | None = None) -> Atoms:
        codes = cast(Indices, rows.series)
        for place, correction in enumerate(self.each):
            sums = correction.sums[codes] if by_fold is None else by_fold.each[place][rows.folds, codes]
            atoms = correction.by_sums(atoms, sums, codes)
        return atoms


@frozen
class SeriesStage:
    state_class: ClassVar = Corrections

    def fit(self, task: Task, inner: Inner, /) -> tuple[Fit, Corrections | None]:
        series = task.need(Coding).series
        if series is None:
            return inner(task), None
        training = task.find(Training) or _training(task, series)
        fit = inner(task.noting(training))
        started = fit.find(Started)
        if started is None:
            return fit, None
        is_short = short_in(task.rows, series)
        fit = fit.with_state("start", _with_all_rows(started, task.rows, training, series, is_short))
        tested = fit.find(OutOfFold)
        if tested is None:
            return fit, None

        task.progress("learning each series")
        support = task.find(Support)
        corrections = Corrections(())
        by_fold = FoldSums(())
        for method in methods_for(task.sample.forecast.domain):
            prior_rows, better = _best_correction(method, tested, training, support)
            # A correction costs a pass over all rows, as a round does, and so must gain as much.
            needed = (1 - task.need(Assembly).rounds.min_gain) * training.held.mean(tested.scores)
            if training.held.mean(better.scores) < needed:
                tested = better
                terms = partial(_terms_of, method, evolve(fit, notes=()), corrections, training.coder, support)
                sums = _without_each_fold(total_by(task.rows, terms, len(series.keys) * (FOLDS + 1)), is_short)
                corrections = Corrections((*corrections.each, Correction(method, prior_rows, sums[-1])))
                by_fold = FoldSums((*by_fold.each, sums))
        return fit.noting(tested, by_fold), corrections if corrections.each else None

    def apply(self, corrections: Corrections, raw: Atoms, batch: Batch, inner: Fit, /) -> Atoms:
        return corrections.apply(inner.predict(raw, batch), covariates_in(batch), inner.find(FoldSums))


def _training(task: Task, series: Vocabulary) -> Training:
    """Unless the user weighs the rows, each counts in its series' own scale, or the largest series would decide all."""
    training = Training.of(evolve(task, sample=_whole_series(task.rows, task.sample, series, task.rng)))
    if not training.batch.kind.has_size:
        return training
    held = training.held
    training = evolve(training, prior_rows=choose_prior_rows(held, series))
    if training.series_frames is None or np.ptp(training.batch.weights):
        return training
    placed = training.series_frames.place(training.raw, cast(Indices, training.rows.series))
    scales = (placed.scale / held.unit).mean(axis=1)
    # A series that never moved has next to no scale, and would decide all.
    has_moved = _has_moved(training.batch.outcomes, cast(Indices, training.rows.series))
    weights = 1 / np.maximum(scales, scales[has_moved].min() if has_moved.any() else 0)
    return evolve(training, held=evolve(held, batch=evolve(held.batch, weights=weights / weights.mean())))


def _has_moved(outcomes: Array, codes: Indices) -> Mask:
    """Whether each row's series has outcomes that differ: (n,)."""
    _, firsts, places = np.unique(codes, return_index=True, return_inverse=True)
    return np.bincount(places, (outcomes != outcomes[firsts[places]]).any(axis=1))[places] > 0


def _whole_series(rows: Rows[Batch], sample: Batch, vocabulary: Vocabulary, rng: Generator) -> Batch:
    """Whole series, where a sample of rows would leave each too few to show how far its own rows can be trusted."""
    total = count(rows)
    keys = vocabulary.keys
    width = max(sample.forecast.domain.dimensions, len(sample.forecast.domain.classes))
    what = "series times classes or dimensions"
    limits.require_at_most(len(keys) * width, limits.SERIES_CELLS, what, "Split the series over several models.")
    wanted = int(np.ceil(len(sample) / min(total / len(keys), _ROWS_OF_A_SERIES)))
    if total == len(sample) or wanted >= len(keys):
        return sample
    is_chosen = rng.permutation(len(keys)) < wanted
    own = rows.update(lambda block: block.take(is_chosen[vocabulary.codes(cast(np.ndarray, block.series))]))
    return drawn(own, len(sample), rng)


def _with_all_rows(
    started: Started, rows: Rows[Batch], training: Training, series: Vocabulary, is_short: Mask
) -> Started:
    """The same start, with each series' frame from all of its rows and not just those of the sample."""
    members = [started, *started.peers]
    if training.series_frames is None or not any(each.series_frames for each in members):
        return started
    frames = training.series_frames.on(rows, series).without(is_short)
    head, *peers = (evolve(each, series_frames=each.series_frames and frames) for each in members)
    return evolve(head, peers=tuple(peers))


def _best_correction(
    method: str, tested: OutOfFold, training: Training, support: Support | None
) -> tuple[float, OutOfFold]:
    """The shrinkage strength that scores best on held-out rows, and its forecasts: `tested` itself if none gains."""
    held = training.held
    series = cast(Indices, training.rows.series)
    sums = []
    for forecaster, fold in zip(tested.by_fold, held.folds, strict=True):
        part = training.take(fold.train)
        terms = _terms(method, forecaster(part.raw, part.rows), part.batch, support)
        sums.append(blanked(effective(summed_by(*terms, training.coding.series_count)), training.short_series))
    forecasts = held_out_forecasts(tested.by_fold, training)
    best = tested
    strength = np.inf
    for prior_rows in METHODS[method].prior_rows[::-1]:
        own = [Correction(method, prior_rows, each) for each in sums]
        corrected = map(Correction.apply, own, forecasts, [series[fold.test] for fold in held.folds])
        scores = held.scores([training.batch.kind.possible(each, support) for each in corrected])
        if held.best([best.scores, scores]):
            by_fold = [partial(_corrected, *pair) for pair in zip(tested.by_fold, own, strict=True)]
            best = OutOfFold(by_fold, scores, is_shared=False)
            strength = prior_rows
    return strength, best


def _corrected(forecaster: Forecaster, correction: Correction, raw: Atoms, rows: Covariates) -> Atoms:
    return correction.apply(forecaster(raw, rows), cast(Indices, rows.series))


def _terms_of(
    method: str, inner: Fit, so_far: Corrections, coder: Callable[[Batch], Batch], support: Support | None, batch: Batch
) -> tuple[Indices, Array]:
    batch = coder(batch)
    forecast = so_far.apply(inner.predict(atoms_of(batch.forecast), batch), covariates_in(batch))
    codes, terms = _terms(method, forecast, batch, support)
    return codes * (FOLDS + 1) + covariates_in(batch).folds % (FOLDS + 1), terms


def _without_each_fold(totals: Array, is_short: Mask) -> Array:
    """From the totals of each series in each fold, and lastly in none, to one of `FoldSums.each`."""
    parts = totals.reshape(len(is_short), FOLDS + 1, -1)
    others = [np.delete(parts, fold, axis=1) for fold in range(FOLDS)]
    return np.array([blanked(effective(each.sum(axis=1)), is_short) for each in (*others, parts)])


def _terms(method: str, forecast: Atoms, batch: Batch, support: Support | None) -> tuple[Indices, Array]:
    """Each row's series, and what it adds to that one's sums."""
    terms = weighted_terms(method, batch.kind.possible(forecast, support), batch.outcomes, batch.weights)
    return cast(Indices, covariates_in(batch).series), terms
