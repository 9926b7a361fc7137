"""Making rows ready for the rounds."""

from collections.abc import Sequence

import numpy as np
from attrs import evolve, frozen
from numpy.random import Generator

from deccal.core.atoms import Atoms
from deccal.data.batch import Batch
from deccal.data.rows import Rows, drawn
from deccal.engine.embedding import embedded, fit_space, in_frame, is_signed, spans_all
from deccal.engine.extra import Extra
from deccal.engine.rounds import Embedded
from deccal.engine.rule_context import rule_context
from deccal.evaluation.evidence.folds import Fold
from deccal.forecasts.inner import atoms_of
from deccal.models.fitting.fitted import Fitted
from deccal.models.fitting.started import Started
from deccal.models.fitting.training import Training, covariates_of

_PROBES = 256
_SPANNED_ROWS, _SPANNED_CELLS = 10**5, 2 * 10**7


@frozen(eq=False)
class EmbeddedFold:
    train: Embedded
    test: Embedded
    frame: Atoms  # of the test rows


def with_space(fitted: Fitted, rows: Rows[Batch], training: Training, rng: Generator) -> Fitted:
    """Fit the feature map in the start's frame, and settle what else a rule may see.

    After a start that saw the context, the rounds go without: it has little left to tell, and is dear.
    """
    assert fitted.started is not None
    sample, frame = training.cases, fitted.started.framed(training.raw, training.rows)
    outcomes, context = in_frame(frame, sample.outcomes), {} if fitted.started.sees_rows else sample.context
    more = _unsampled(fitted, rows, training, rng) if spans_all(fitted.assembly) else []
    return evolve(
        fitted,
        embedding=fit_space(fitted.assembly, outcomes, sample.weights, [frame], rng, more),
        signed=is_signed(fitted.assembly),
        extra=Extra.fit(training.raw, context, sample.weights) if fitted.assembly.rounds.extra else Extra(),
        probes=(outcomes - in_frame(frame, frame.mean()))[rng.permutation(len(outcomes))[:_PROBES]],
    )


def _unsampled(fitted: Fitted, rows: Rows[Batch], training: Training, rng: Generator) -> list[Atoms]:
    """The forecasts and outcomes of rows that the sample may lack, in the frame."""
    assert fitted.started is not None
    if fitted.summary.rows <= len(training.cases):
        return []
    cases = drawn(rows, min(_SPANNED_ROWS, _SPANNED_CELLS // training.raw.values[0].size), rng)
    frame = fitted.started.framed(atoms_of(cases.forecast), covariates_of(cases, fitted.coding, training.dealer))
    return [frame, Atoms.plain(frame.kind, in_frame(frame, cases.outcomes)[:, None], np.ones((len(cases), 1)))]


def embedded_folds(
    fitted: Fitted, training: Training, folds: Sequence[Fold], by_fold: Sequence[Started]
) -> list[EmbeddedFold]:
    """Each fold's rows, as its own start forecasts them."""
    sample, made = training.cases, list[EmbeddedFold]()
    extra = fitted.extra.encode(training.raw, sample.context)
    context = rule_context(fitted.assembly, fitted.coding, training.raw, training.rows)
    for fold, started in zip(folds, by_fold, strict=False):
        if not made or not _is_shared(started, by_fold[0]):
            frame = started.framed(training.raw, training.rows_under(fold))
            block = embedded(fitted.engine.space, frame, sample.outcomes, extra, sample.weights, context)
        made.append(EmbeddedFold(block.take(fold.train), block.take(fold.test), frame.take(fold.test)))
    return made


def _is_shared(one: Started, other: Started) -> bool:
    """Whether two folds have the very same start, as they do if it forecasts out of fold by itself."""
    return one.state is other.state and not (one.peers or one.series_frames or one.corrections)


def embedded_rows(fitted: Fitted, rows: Rows[Batch], training: Training) -> Rows[Embedded]:
    """All rows. If they are more than the sample, they are kept in single precision."""
    started, extra, space, coding, dealer = (
        fitted.started,
        fitted.extra,
        fitted.engine.space,
        fitted.coding,
        training.dealer,
    )
    assert started is not None
    assembly = fitted.assembly
    dtype = np.float32 if fitted.summary.rows > len(training.cases) else np.float64

    def embed(cases: Batch) -> Embedded:
        raw = atoms_of(cases.forecast)
        known = covariates_of(cases, coding, dealer)
        frame, context = started.framed(raw, known), rule_context(assembly, coding, raw, known)
        block = embedded(space, frame, cases.outcomes, extra.encode(raw, cases.context), cases.weights, context)
        return evolve(block, predicted=block.predicted.astype(dtype), extra=block.extra.astype(dtype))

    return rows.update(embed)
