"""Promised against realised loss, for one kind of decision at every ratio of its two costs."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from deccal.core.arrays import Array, State
from deccal.core.distribution import quantiles
from deccal.core.domain import Domain
from deccal.data.batch import Batch
from deccal.evaluation.auditing.events import said_and_hit
from deccal.evaluation.evidence.uncertainty import Buckets, band
from deccal.forecasts.inner import outlooks
from deccal.report.findings import RatioFinding

_LEVELS = np.arange(1, 20) / 20  # the cost of a unit short or of a miss. The other cost is 1 less this


def ratio_sums(cases: Batch, curves: Sequence[int], buckets: Buckets) -> State:
    promised, realised, variances = _orders(cases) if cases.kind.has_size else _alarms(cases, curves)
    totals = np.array([cases.weights @ promised, cases.weights**2 @ variances])
    return {
        **buckets.sums(cases, realised - promised, "ratios"),
        "ratio totals": totals,
        "realised": cases.weights @ realised,
    }


def ratios_of(sums: State, rng: Generator) -> tuple[RatioFinding, ...]:
    (promised, chance), weight = sums["ratio totals"], sums["weight"]
    ends = band(sums, "ratios", np.sqrt(chance) / weight, rng)
    figures = np.c_[_LEVELS, promised / weight, sums["realised"] / weight, ends].tolist()
    return tuple(RatioFinding(level, said, got, (low, high)) for level, said, got, low, high in figures)


def decision_of(domain: Domain) -> str:
    """What is decided, in words."""
    if not domain.classes:
        return "ordering for the outcome" if domain.dimensions == 1 else "ordering for the outcomes' total"
    return f"acting on the class {domain.classes[1]}" if len(domain.classes) == 2 else "acting on the likeliest class"


def _orders(cases: Batch) -> tuple[Array, Array, Array]:
    """A newsvendor's promised and realised loss, and no variance: (n, levels) thrice."""
    orders, promised = np.empty((2, len(cases), len(_LEVELS)))
    for rows, outlook in outlooks(cases.forecast):
        totals, weights, levels = outlook.atoms.outcomes().sum(axis=2), outlook.atoms.weights, _LEVELS[None]
        own = (
            outlook.quantiles(levels)[..., 0] if outlook.domain.kind == "number" else quantiles(totals, weights, levels)
        )
        over = [np.einsum("nk,nk->n", weights, (each[:, None] - totals).clip(min=0)) for each in own.T]
        # Rounding in the weights' sum must not grow with the outcome's distance from zero.
        short = np.einsum("nk,nk->n", weights, totals - own[:, :1])[:, None] + own[:, :1] - own
        orders[rows], promised[rows] = own, _LEVELS * short + np.transpose(over)
    short = cases.outcomes.sum(axis=1, keepdims=True) - orders
    return promised, np.maximum(_LEVELS * short, (_LEVELS - 1) * short), np.zeros_like(orders)


def _alarms(cases: Batch, curves: Sequence[int]) -> tuple[Array, Array, Array]:
    """The same for someone who acts or waits on an event, with the variance that the forecast gives the loss."""
    said, hit = (each[:, -1:] for each in said_and_hit(cases, curves))
    acts = (1 - _LEVELS) * (1 - said) < _LEVELS * said
    promised, realised = (np.where(acts, (1 - _LEVELS) * (1 - each), _LEVELS * each) for each in (said, hit))
    return promised, realised, np.where(acts, 1 - _LEVELS, _LEVELS) ** 2 * (said * (1 - said)).clip(min=0)
