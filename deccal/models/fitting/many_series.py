"""A fit to many series: which rows it samples, how they count, and what it learns of each."""

from typing import cast

import numpy as np
from attrs import evolve
from numpy.random import Generator

from deccal.core import limits
from deccal.core.arrays import Array, Indices, summed_by
from deccal.core.atoms import Atoms
from deccal.core.support import Support
from deccal.data.batch import Batch
from deccal.data.coding import Vocabulary
from deccal.data.keyed import total_by
from deccal.data.rows import Rows, count, drawn
from deccal.evaluation.evidence.heldout import HeldOut
from deccal.forecasts.inner import atoms_of
from deccal.models.fitting.series_shapes import METHODS, OF_KIND, Correction, effective, weighted_terms
from deccal.models.fitting.started import Started
from deccal.models.fitting.starting import Winner, held_out_forecasts
from deccal.models.fitting.training import Training, covariates_of
from deccal.protocols import Covariates

_ROWS_OF_A_SERIES = 1000  # more than these teach little that is new


def sample_of_series(rows: Rows[Batch], sample: Batch, vocabulary: Vocabulary, rng: Generator) -> Batch:
    """Whole series, where a sample of rows would leave each too few to show how far its own rows can be trusted."""
    total, keys = count(rows), vocabulary.keys
    width = max(sample.forecast.domain.dimensions, len(sample.forecast.domain.classes))
    what = "series times classes or dimensions"
    limits.require_at_most(len(keys) * width, limits.SERIES_CELLS, what, "Split the series over several models.")
    wanted = int(np.ceil(len(sample) / min(total / len(keys), _ROWS_OF_A_SERIES)))
    if total == len(sample) or wanted >= len(keys):
        return sample
    is_chosen = rng.permutation(len(keys)) < wanted
    own = rows.update(lambda block: block.take(is_chosen[vocabulary.codes(cast(np.ndarray, block.series))]))
    return drawn(own, len(sample), rng)


def blind_to_scale(held: HeldOut, training: Training) -> HeldOut:
    """Unless the user weighs the rows, each counts in its series' own scale, or the largest series would decide all."""
    if training.series_frames is None or training.rows.series is None or np.ptp(held.cases.weights):
        return held
    scales = (training.series_frames.place(training.raw, training.rows.series).scale / held.unit).mean(axis=1)
    return evolve(held, cases=evolve(held.cases, weights=1 / scales / np.mean(1 / scales)))


def with_corrections(
    winner: Winner, training: Training, held: HeldOut, support: Support | None, min_gain: float
) -> Winner:
    """Add each correction by series that gains on held-out rows. The whole sample's get their sums later.

    A correction costs a pass over all rows, as a round does, and so must gain as much: `min_gain` of the score.
    """
    possible = held.cases.kind.possible
    for method in OF_KIND[training.raw.kind] if held.folds else ():
        sums, tested = [], held_out_forecasts(winner.by_fold, training, held)
        for started, fold in zip(winner.by_fold, held.folds, strict=True):
            part = training.take(fold.train)
            terms = _terms(method, started, part.raw, part.cases, part.rows, support)
            sums.append(effective(summed_by(*terms, len(cast(Vocabulary, training.coding.series).keys))))
        codes, best = [cast(Indices, training.rows.series)[fold.test] for fold in held.folds], winner
        for prior_rows in METHODS[method].prior_rows[::-1]:
            own = [Correction(method, prior_rows, each) for each in sums]
            forecasts = map(Correction.apply, own, tested, codes)
            scores = held.scores([possible(each, support) for each in forecasts])
            if held.best([best.scores, scores]):
                by_fold = [_corrected(*each) for each in zip(winner.by_fold, own, strict=True)]
                best = evolve(winner, started=_corrected(winner.started, own[0]), by_fold=by_fold, scores=scores)
        winner = best if held.mean(best.scores) < (1 - min_gain) * held.mean(winner.scores) else winner
    return winner


def on_all_series(started: Started, rows: Rows[Batch], training: Training, support: Support | None) -> Started:
    """The same start, with each series' frame and corrections from all of its rows."""
    coding, dealer, frames = training.coding, training.dealer, training.series_frames
    assert coding.series is not None
    members = [started, *started.peers]
    if frames is not None and any(each.series_frames for each in members):
        frames = frames.on(rows, coding.series)
        members = [evolve(each, series_frames=each.series_frames and frames) for each in members]
    done = evolve(members[0], peers=tuple(members[1:]), corrections=())
    for correction in started.corrections:

        def terms(block: Batch, method: str = correction.method, so_far: Started = done) -> tuple[Indices, Array]:
            known = covariates_of(block, coding, dealer)
            return _terms(method, so_far, atoms_of(block.forecast), block, known, support)

        done = _corrected(done, evolve(correction, sums=effective(total_by(rows, terms, len(coding.series.keys)))))
    return done


def _terms(
    method: str, started: Started, raw: Atoms, cases: Batch, rows: Covariates, support: Support | None
) -> tuple[Indices, Array]:
    """Each row's series, and what it adds to that one's sums."""
    forecast = cases.kind.possible(started.apply(raw, rows), support)
    return cast(Indices, rows.series), weighted_terms(method, forecast, cases.outcomes, cases.weights)


def _corrected(started: Started, correction: Correction) -> Started:
    return evolve(started, corrections=(*started.corrections, correction))
