"""Diagnostics for a forecast that gives each class a probability."""

from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np
from attrs import evolve, frozen

from deccal.core.arrays import Array, State
from deccal.core.domain import Label
from deccal.data.batch import Batch
from deccal.deciding import actions as deciding
from deccal.deciding.losses import Loss
from deccal.evaluation.auditing.events import ClassEvents, said_and_hit
from deccal.evaluation.auditing.ratios import COST_RATIOS, RatioLosses
from deccal.forecasts.inner import atoms_of, outlooks
from deccal.report.findings import Reliability

_BINS = 10
_CURVES = 5  # beside that of the likeliest class
_DIGITS = 12  # forecasts that differ by rounding alone share a cell


@frozen(eq=False)
class ByClass:
    """`Diagnostics` of the commonest classes, and of the likeliest one."""

    classes: Sequence[Label]
    curves: Sequence[int]
    """The codes of the classes that get a reliability curve."""

    is_discrete: ClassVar[bool] = True

    @classmethod
    def of(cls, sample: Batch) -> Self:
        classes = sample.forecast.domain.classes
        if len(classes) == 2:
            return cls(classes, [1])
        counts = np.bincount(sample.outcomes[:, 0].astype(np.intp), sample.weights, len(classes))
        return cls(classes, sorted(np.argsort(-counts, kind="stable")[:_CURVES].tolist()))

    @property
    def feature_names(self) -> tuple[str, str]:
        return "likeliest class", "highest probability"

    @property
    def decision(self) -> str:
        return f"acting on the class {self.classes[1]}" if len(self.classes) == 2 else "acting on the likeliest class"

    def features(self, batch: Batch, unit: Array) -> tuple[Array, Array]:
        weights = atoms_of(batch.forecast).weights
        return weights.argmax(axis=1).astype(np.float64), weights.max(axis=1).round(_DIGITS)

    def events(self, levels: Array | None, unit: Array) -> ClassEvents:
        return ClassEvents(self.curves, self.classes)

    def reliability_sums(self, batch: Batch) -> State:
        """The weight, and the weighted promised and observed frequency: (curves, 3, bins)."""
        all_said, all_hit = said_and_hit(batch, self.curves)
        sums = []
        for said, hit in zip(all_said.T, all_hit.T, strict=True):
            bins = (said * _BINS).astype(np.intp).clip(0, _BINS - 1)
            sums.append([np.bincount(bins, batch.weights * each, _BINS) for each in (1, said, hit)])
        return {"reliability": np.array(sums)}

    def reliability(self, sums: State) -> tuple[Reliability, ...]:
        titles = [*(str(self.classes[code]) for code in self.curves), "likeliest class"]
        curves = []
        for title, table in zip(titles, sums["reliability"], strict=False):
            weight, said, hit = table[:, table[0] > 0]
            columns = (said / weight, hit / weight, weight / weight.sum())
            curves.append(Reliability(title, *(tuple(column.tolist()) for column in columns)))
        return tuple(curves)

    def ratio_losses(self, batch: Batch) -> RatioLosses:
        """Of someone who acts on an event or waits, and pays for a false alarm or a miss."""
        said, hit = (each[:, -1:] for each in said_and_hit(batch, self.curves))
        miss = COST_RATIOS
        false_alarm = 1 - COST_RATIOS
        acts = false_alarm * (1 - said) < miss * said
        return RatioLosses(
            promised=np.where(acts, false_alarm * (1 - said), miss * said),
            realised=np.where(acts, false_alarm * (1 - hit), miss * hit),
            variances=np.where(acts, false_alarm, miss) ** 2 * (said * (1 - said)).clip(min=0),
        )

    def loss_variances(self, loss: Loss, batch: Batch, chosen: Array, promised: Array) -> Array:
        """The forecast's own. A rare class may not occur at all, and then realised losses understate the noise."""
        squared = evolve(loss, function=lambda y, **per_row: np.square(np.asarray(loss.function(y, **per_row), float)))
        second_moments = np.empty((len(batch), len(loss.actions)))
        for rows, outlook in outlooks(batch.forecast):
            second_moments[rows] = deciding.expected_losses(outlook, squared.take(rows))
        of_chosen = second_moments[np.arange(len(batch)), chosen.astype(np.intp)]
        return np.asarray(np.maximum(of_chosen - promised**2, 0))
