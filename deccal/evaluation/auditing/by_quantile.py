"""Diagnostics from where each outcome fell among its forecast's quantiles: the probability integral transform."""

from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np
from attrs import frozen

from deccal.core.arrays import Array, State
from deccal.core.domain import Domain
from deccal.data.batch import Batch
from deccal.deciding.losses import Loss
from deccal.evaluation.auditing.events import QuantileEvents, evenly_chosen, placed, reached
from deccal.evaluation.auditing.ratios import COST_RATIOS, RatioLosses
from deccal.forecasts.inner import atoms_of, outlooks
from deccal.report.findings import Coverage, Reliability

_CURVES = 6
_CURVE_LEVELS = np.arange(1, 11) / 10
_EVENT_LEVELS = np.array([0.1, 0.25, 0.5, 0.75, 0.9])
_DIGITS = 6  # of the unit: forecasts that differ by rounding alone share a cell


@frozen(eq=False)
class ByQuantile:
    """`Diagnostics` of the first few dimensions, each taken alone."""

    domain: Domain
    names: Sequence[str]
    """Of the dimensions that get a reliability curve."""

    is_discrete: ClassVar[bool] = False

    @classmethod
    def of(cls, sample: Batch) -> Self:
        return cls(sample.forecast.domain, sample.names[:_CURVES])

    @property
    def feature_names(self) -> tuple[str, str]:
        return "mean" if self.domain.dimensions == 1 else "total", "spread"

    @property
    def decision(self) -> str:
        return "ordering for the outcome" if self.domain.dimensions == 1 else "ordering for the outcomes' total"

    def features(self, batch: Batch, unit: Array) -> tuple[Array, Array]:
        atoms = atoms_of(batch.forecast)
        mean, spread = (np.round(each.sum(axis=1) / unit.sum(), _DIGITS) for each in (atoms.mean(), atoms.spread()))
        return mean, spread

    def events(self, levels: Array | None, unit: Array) -> QuantileEvents:
        if levels is None:
            return QuantileEvents(_EVENT_LEVELS, self.names, None)
        return QuantileEvents(evenly_chosen(levels, len(_EVENT_LEVELS)), self.names, unit)

    def reliability_sums(self, batch: Batch) -> State:
        """The weight of the outcomes at or below each level: (curves, levels)."""
        return {"reliability": np.tensordot(batch.weights, reached(batch, range(len(self.names)), _CURVE_LEVELS), 1)}

    def reliability(self, sums: State) -> tuple[Reliability, ...]:
        table = sums["reliability"]
        return tuple(
            _curve(name, _CURVE_LEVELS, shares) for name, shares in zip(self.names, table / table[:, -1:], strict=True)
        )

    def ratio_losses(self, batch: Batch) -> RatioLosses | None:
        """Of a newsvendor who orders for the total."""
        if not self.domain.outcome_kind.has_size:
            return None
        orders, promised = np.empty((2, len(batch), len(COST_RATIOS)))
        for rows, outlook in outlooks(batch.forecast):
            totals = outlook.atoms.outcomes().sum(axis=2)
            weights = outlook.atoms.weights
            best = outlook.total_quantiles(COST_RATIOS[None])
            over = [np.einsum("nk,nk->n", weights, (order[:, None] - totals).clip(min=0)) for order in best.T]
            # Rounding in the weights' sum must not grow with the outcome's distance from zero.
            short = np.einsum("nk,nk->n", weights, totals - best[:, :1])[:, None] + best[:, :1] - best
            orders[rows] = best
            promised[rows] = COST_RATIOS * short + np.transpose(over)
        short = batch.outcomes.sum(axis=1, keepdims=True) - orders
        realised = np.maximum(COST_RATIOS * short, (COST_RATIOS - 1) * short)
        return RatioLosses(promised, realised, np.zeros_like(orders))

    def loss_variances(self, loss: Loss, batch: Batch, chosen: Array, promised: Array) -> Array:
        """None is assumed: the realised losses show it."""
        return np.zeros(len(batch))


def coverage_sums(batch: Batch, levels: Array, unit: Array) -> State:
    """The weight of the outcomes below each stated quantile, and of those at most it: (2, d, levels)."""
    return {"coverage": np.array([np.tensordot(batch.weights, each, 1) for each in placed(batch, levels, unit)])}


def coverage_of(
    sums: State, levels: Array, names: Sequence[str]
) -> tuple[tuple[Coverage, ...], tuple[Reliability, ...]]:
    """Each level's coverage over all dimensions, and that of the first few as curves, on which ties count in favour."""
    below, at_most = (sums["coverage"] / sums["weight"]).clip(0, 1)
    inner = levels < 1
    curves = tuple(
        _curve(name, np.r_[levels[inner], 1], np.r_[shares[inner], 1])
        for name, shares in zip(names[:_CURVES], levels.clip(below, at_most), strict=False)
    )
    return tuple(Coverage(*each) for each in np.c_[levels, below.mean(axis=0), at_most.mean(axis=0)].tolist()), curves


def _curve(name: str, promised: Array, observed: Array) -> Reliability:
    shares = np.diff(observed, prepend=0)
    return Reliability(name, tuple(promised.tolist()), tuple(observed.tolist()), tuple(shares.tolist()))
