"""The stage that turns context, series and horizons into codes, for the stages before it."""

from functools import partial
from typing import ClassVar

from attrs import evolve, frozen

from deccal.core.atoms import Atoms
from deccal.core.averaged import Averaged
from deccal.data.batch import Batch
from deccal.data.coding import Coding
from deccal.evaluation.evidence.folds import Dealer
from deccal.models.stages.series.corrections import FoldSums
from deccal.protocols import Covariates, Fit, Inner, Task


@frozen
class CodingStage:
    state_class: ClassVar = Coding
    is_passive: ClassVar = True

    def fit(self, task: Task, inner: Inner, /) -> tuple[Fit, Coding]:
        coding = Coding.of(task.rows, task.sample)
        cleaned = partial(_without_placeholders, coding)
        fit = inner(evolve(task, rows=task.rows.update(cleaned), sample=cleaned(task.sample)).noting(coding))
        # The other notes hold the sample, which must not outlive the fit of these rows.
        return evolve(fit, notes=tuple(each for each in fit.notes if isinstance(each, Dealer | FoldSums))), coding

    def apply(self, coding: Coding, raw: Atoms, batch: Batch, inner: Fit, /) -> Averaged:
        batch = _without_placeholders(coding, batch)
        return inner.averaged(raw, evolve(batch, covariates=coding.covariates(batch)))


def covariates_in(batch: Batch) -> Covariates:
    """Of rows that have passed this stage."""
    assert batch.covariates is not None
    return batch.covariates


def out_of_fold(fit: Fit, batch: Batch) -> Batch:
    """Calibration rows of `fit` with their folds, so that each gets a forecast that never saw it."""
    dealer = fit.find(Dealer)
    return batch if dealer is None else evolve(batch, folds=dealer(batch))


def _without_placeholders(coding: Coding, batch: Batch) -> Batch:
    return evolve(batch, context=coding.without_placeholders(batch.context)) if coding.fences else batch
