"""Reliability: the PIT of numbers and of each dimension of vectors, and a curve for each class."""

from collections.abc import Sequence

import numpy as np

from deccal.core.arrays import Array, State
from deccal.core.domain import Domain
from deccal.data.batch import Batch
from deccal.evaluation.auditing.events import placed, reached, said_and_hit
from deccal.report.findings import Coverage, Reliability

_BINS = 10
_CURVES = 6


def curves_of(sample: Batch) -> list[int]:
    """Which dimensions or classes get a curve: the first dimensions, the commonest classes."""
    domain = sample.forecast.domain
    if sample.kind.has_size:
        return list(range(min(domain.dimensions, _CURVES)))
    counts = np.bincount(sample.outcomes[:, 0].astype(np.intp), sample.weights, len(domain.classes))
    return [1] if len(counts) == 2 else sorted(np.argsort(-counts, kind="stable")[: _CURVES - 1].tolist())


def reliability_sums(cases: Batch, curves: Sequence[int]) -> State:
    """For each curve and bin: weight, and weighted promised and observed frequency."""
    if cases.kind.has_size:
        return {"reliability": np.tensordot(cases.weights, reached(cases, curves, np.arange(1, _BINS + 1) / _BINS), 1)}
    sums = []
    for said, hit in zip(*(each.T for each in said_and_hit(cases, curves)), strict=True):
        bins = (said * _BINS).astype(np.intp).clip(0, _BINS - 1)
        sums.append([np.bincount(bins, cases.weights * each, _BINS) for each in (1, said, hit)])
    return {"reliability": np.array(sums)}


def coverage_sums(cases: Batch, levels: Array, unit: Array) -> State:
    return {"coverage": np.array([cases.weights @ each for each in placed(cases, levels, unit)])}


def coverage_of(sums: State, levels: Array, name: str) -> tuple[tuple[Coverage, ...], tuple[Reliability, ...]]:
    """Each level's coverage, and the same as a curve on which ties count for the forecast."""
    below, at_most = (sums["coverage"] / sums["weight"]).clip(0, 1)
    inner = levels < 1
    promised, observed = np.r_[levels[inner], 1], np.r_[levels.clip(below, at_most)[inner], 1]
    curve = Reliability(name, *(tuple(each.tolist()) for each in (promised, observed, np.diff(observed, prepend=0))))
    return tuple(Coverage(*each) for each in np.c_[levels, below, at_most].tolist()), (curve,)


def reliability_of(sums: State, curves: Sequence[int], domain: Domain, names: Sequence[str]) -> tuple[Reliability, ...]:
    table, found = sums["reliability"], []
    if domain.classes:
        titles = [*(str(domain.classes[each]) for each in curves), "likeliest class"]
        for title, each in zip(titles, table, strict=False):
            weight, said, hit = each[:, each[0] > 0]
            found.append(
                Reliability(title, *(tuple(x.tolist()) for x in (said / weight, hit / weight, weight / weight.sum())))
            )
        return tuple(found)
    levels = tuple((np.arange(1, _BINS + 1) / _BINS).tolist())
    for each, shares in zip(curves, table / table[:, -1:], strict=True):
        found.append(
            Reliability(names[each], levels, tuple(shares.tolist()), tuple(np.diff(shares, prepend=0).tolist()))
        )
    return tuple(found)
