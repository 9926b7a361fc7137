"""Making rows ready for the rounds."""

from collections.abc import Sequence
from typing import cast

import numpy as np
from attrs import evolve, frozen

from deccal.assembly.assemble import Assembly
from deccal.core.arrays import Array
from deccal.core.atoms import Atoms
from deccal.data.batch import Batch
from deccal.data.rows import Rows, drawn
from deccal.engine.embedding import embedded, fit_space, in_frame, is_signed, spans_all
from deccal.engine.extra import Extra
from deccal.engine.rounds import Embedded
from deccal.evaluation.evidence.folds import Fold
from deccal.forecasts.inner import atoms_of
from deccal.models.stages.rounds.chains import Chains, framed
from deccal.models.stages.start.choosing import OutOfFold
from deccal.models.stages.start.started import Started
from deccal.models.stages.start.training import Training
from deccal.protocols import Fit, OwnRule, Task

_PROBES = 256
_PROBE_STEPS = 16  # to the mean absolute error
_SPANNED_ROWS = 10**5
_SPANNED_CELLS = 2 * 10**7


@frozen(eq=False)
class EmbeddedFold:
    train: Embedded
    test: Embedded
    frame: Atoms  # of the test rows


def without_rounds(task: Task, inner: Fit, training: Training) -> Chains:
    """Fit the feature map in the start's frame, and settle what else a rule may see.

    After a start that saw the context, the rounds go without: it has little left to tell, and is dear.
    """
    assembly = task.need(Assembly)
    sample = training.batch
    frame = framed(inner, training.raw, sample)
    outcomes = in_frame(frame, sample.outcomes)
    context = {} if cast(Started, inner.find(Started)).sees_rows else sample.context
    more = _unsampled(task, inner, training) if spans_all(assembly) else []
    return Chains(
        assembly,
        sample.forecast.domain,
        embedding=fit_space(assembly, outcomes, sample.weights, [frame], task.rng, more),
        extra=Extra.fit(training.raw, context, sample.weights) if assembly.rounds.extra else Extra(),
        probes=_probes((outcomes - in_frame(frame, frame.mean()))[task.rng.permutation(len(outcomes))[:_PROBES]]),
        signed=is_signed(assembly),
        categories=training.coding.categories if isinstance(assembly.auditor, OwnRule) else {},
    )


def _probes(errors: Array) -> Array:
    """(j, d) errors in random order, rounded, and with each dimension's from another row.

    The anchors may be both outcomes and forecasts, and a row's very error would tell which two belong together.
    """
    step = np.abs(errors).mean(axis=0) / _PROBE_STEPS
    rounded = step * np.round(errors / np.where(step > 0, step, 1))
    mixed = np.column_stack([np.roll(column, place) for place, column in enumerate(rounded.T)])
    return np.asarray(mixed[np.lexsort(mixed.T)])


def _unsampled(task: Task, inner: Fit, training: Training) -> list[Atoms]:
    """The forecasts and outcomes of rows that the sample may lack, in the frame."""
    if inner.summary.rows <= len(training.batch):
        return []
    batch = drawn(task.rows, min(_SPANNED_ROWS, _SPANNED_CELLS // training.raw.values[0].size), task.rng)
    frame = framed(inner, atoms_of(batch.forecast), training.coder(batch))
    return [frame, Atoms.plain(frame.kind, in_frame(frame, batch.outcomes)[:, None], np.ones((len(batch), 1)))]


def embedded_folds(
    chains: Chains, started: Started, training: Training, folds: Sequence[Fold], tested: OutOfFold
) -> list[EmbeddedFold]:
    """Each fold's rows, as its own start forecasts them."""
    sample = training.batch
    extra = chains.extra.encode(training.raw, sample.context)
    context = chains.rule_context(training.raw, sample)
    made = list[EmbeddedFold]()
    for fold, forecaster in zip(folds, tested.by_fold, strict=False):
        if not made or not tested.is_shared:
            frame = started.framed(forecaster(training.raw, training.rows_under(fold)))
            block = embedded(chains.engine.space, frame, sample.outcomes, extra, sample.weights, context)
        made.append(EmbeddedFold(block.take(fold.train), block.take(fold.test), frame.take(fold.test)))
    return made


def embedded_rows(chains: Chains, inner: Fit, rows: Rows[Batch], training: Training) -> Rows[Embedded]:
    """If the rows are more than the sample, they are kept in single precision."""
    coder = training.coder
    dtype = np.float32 if inner.summary.rows > len(training.batch) else np.float64
    light = evolve(inner, notes=())  # to send to workers

    def embed(batch: Batch) -> Embedded:
        batch = coder(batch)
        raw = atoms_of(batch.forecast)
        extra = chains.extra.encode(raw, batch.context)
        context = chains.rule_context(raw, batch)
        block = embedded(chains.engine.space, framed(light, raw, batch), batch.outcomes, extra, batch.weights, context)
        return evolve(block, predicted=block.predicted.astype(dtype), extra=block.extra.astype(dtype))

    return rows.update(embed)
