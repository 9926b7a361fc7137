"""Reliability: the PIT of numbers and of each dimension of vectors, and a curve for each class."""

from collections.abc import Sequence

import numpy as np

from deccal.base.arrays import Array, State
from deccal.data.cases import Cases
from deccal.report.findings import Reliability
from deccal.values.domain import Domain

_BINS = 10
_CURVES = 6


def curves_of(sample: Cases) -> list[int]:
    """Which dimensions or classes get a curve: the first dimensions, the commonest classes."""
    domain = sample.forecast.domain
    if sample.kind.has_size:
        return list(range(min(domain.dimensions, _CURVES)))
    counts = np.bincount(sample.outcomes[:, 0].astype(np.intp), sample.weights, len(domain.classes))
    return [1] if len(counts) == 2 else sorted(np.argsort(-counts, kind="stable")[: _CURVES - 1].tolist())


def reliability_sums(cases: Cases, curves: Sequence[int]) -> State:
    """For each curve and bin: weight, and weighted promised and observed frequency."""
    if not cases.kind.has_size:
        given, truth = cases.forecast.probabilities(), cases.outcomes[:, 0]
        pairs = [(given[:, each], truth == each) for each in curves]
        if given.shape[1] > 2:
            pairs.append((given.max(axis=1), truth == given.argmax(axis=1)))
        sums = [
            [
                np.bincount((said * _BINS).astype(np.intp).clip(0, _BINS - 1), cases.weights * each, _BINS)
                for each in (1, said, hit)
            ]
            for said, hit in pairs
        ]
        return {"reliability": np.array(sums)}
    shape = cases.outcomes.shape
    below, at_most = (
        cases.forecast.cdf(cases.forecast.domain.present(each)).reshape(shape)[:, curves, None]
        for each in (np.nextafter(cases.outcomes, -np.inf), cases.outcomes)
    )
    # An outcome on an atom is spread evenly over the atom's share of the levels.
    levels = np.arange(1, _BINS + 1) / _BINS
    reached: Array = ((levels - below + 1e-12) / (at_most - below + 1e-12)).clip(0, 1)
    return {"reliability": np.tensordot(cases.weights, reached, 1)}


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
    for each, reached in zip(curves, table / table[:, -1:], strict=True):
        found.append(
            Reliability(names[each], levels, tuple(reached.tolist()), tuple(np.diff(reached, prepend=0).tolist()))
        )
    return tuple(found)
