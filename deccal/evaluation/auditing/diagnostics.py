"""The parts of an audit that depend on how a forecast states its probabilities: by quantiles, or class by class."""

from typing import Protocol

from deccal.core.arrays import Array, State
from deccal.data.batch import Batch
from deccal.deciding.losses import Loss
from deccal.evaluation.auditing.by_class import ByClass
from deccal.evaluation.auditing.by_label import ByLabel
from deccal.evaluation.auditing.by_quantile import ByQuantile
from deccal.evaluation.auditing.events import Events
from deccal.evaluation.auditing.ratios import RatioLosses
from deccal.report.findings import Reliability


class Diagnostics(Protocol):
    @property
    def is_discrete(self) -> bool:
        """Whether outcomes are few. They can then be simulated exactly, and the first feature is a category."""

    @property
    def feature_names(self) -> tuple[str, str]:
        """What a report calls the two `features`."""

    @property
    def decision(self) -> str:
        """What is decided in `ratio_losses`, in words."""

    def features(self, batch: Batch, unit: Array) -> tuple[Array, Array]:
        """Two summaries of each row's forecast, by which the ceiling cuts rows into cells: (n,) twice."""

    def events(self, levels: Array | None, unit: Array) -> Events:
        """Those on which series are compared. `levels` are of a forecast that says no more than its quantiles."""

    def reliability_sums(self, batch: Batch) -> State:
        """What a block of rows adds to the reliability curves."""

    def reliability(self, sums: State) -> tuple[Reliability, ...]:
        """The curves, from the sums of all blocks."""

    def ratio_losses(self, batch: Batch) -> RatioLosses | None:
        """The losses of one decision at every ratio of its two costs. None if these outcomes have no such decision."""

    def loss_variances(self, loss: Loss, batch: Batch, chosen: Array, promised: Array) -> Array:
        """The least variance to assume of each row's loss, (n,), given its action and its promised loss."""


def diagnostics_for(sample: Batch) -> Diagnostics:
    """Quantiles serve any other kind, since a true forecast is true of each coordinate of an outcome."""
    if sample.forecast.labels:
        return ByLabel.over(sample)
    return ByClass.of(sample) if sample.forecast.domain.classes else ByQuantile.of(sample)
