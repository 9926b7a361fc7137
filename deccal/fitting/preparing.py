"""Making rows ready for the rounds."""

from collections.abc import Sequence

import numpy as np
from attrs import evolve, frozen
from numpy.random import Generator

from deccal.data.cases import Cases
from deccal.data.rows import Rows
from deccal.engine.embedding import embedded, fit_space, in_frame
from deccal.engine.rounds import Embedded
from deccal.evidence.heldout import Fold
from deccal.fitting.extra import Extra
from deccal.fitting.fitted import Fitted
from deccal.fitting.started import Started
from deccal.fitting.starting import Starts
from deccal.forecasts.inner import atoms_of
from deccal.values.atoms import Atoms

_PROBES = 256


@frozen(eq=False)
class EmbeddedFold:
    train: Embedded
    test: Embedded
    frame: Atoms  # of the test rows


def with_space(fitted: Fitted, starts: Starts, rng: Generator) -> Fitted:
    """Fit the feature map in the start's frame, and settle what else a rule may see."""
    assert fitted.started is not None
    sample, frame = starts.sample, fitted.started.framed(starts.raw)
    outcomes = in_frame(frame, sample.outcomes)
    return evolve(
        fitted,
        embedding=fit_space(fitted.assembly, outcomes, sample.weights, [frame], rng),
        extra=Extra.fit(starts.raw, sample.context, sample.weights) if fitted.assembly.rounds.extra else Extra(),
        probes=(outcomes - in_frame(frame, frame.mean()))[rng.permutation(len(outcomes))[:_PROBES]],
    )


def embedded_folds(
    fitted: Fitted, starts: Starts, folds: Sequence[Fold], by_fold: Sequence[Started]
) -> list[EmbeddedFold]:
    """Each fold's rows, as its own start forecasts them."""
    sample, made = starts.sample, []
    extra = fitted.extra.encode(starts.raw, sample.context)
    for fold, started in zip(folds, by_fold, strict=False):
        frame = started.framed(starts.raw)
        block = embedded(fitted.engine.space, frame, sample.outcomes, extra, sample.weights)
        made.append(EmbeddedFold(block.take(fold.train), block.take(fold.test), frame.take(fold.test)))
    return made


def embedded_rows(fitted: Fitted, rows: Rows[Cases], sampled: int) -> Rows[Embedded]:
    """All rows. If they are more than the sample, they are kept in single precision."""
    started, extra, space = fitted.started, fitted.extra, fitted.engine.space
    assert started is not None
    dtype = np.float32 if fitted.summary.rows > sampled else np.float64

    def embed(cases: Cases) -> Embedded:
        raw = atoms_of(cases.forecast)
        block = embedded(space, started.framed(raw), cases.outcomes, extra.encode(raw, cases.context), cases.weights)
        return evolve(block, predicted=block.predicted.astype(dtype), extra=block.extra.astype(dtype))

    return rows.update(embed)
