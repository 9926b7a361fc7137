"""Rows and outcomes in plain words, with round numbers."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from deccal.core.arrays import Array
from deccal.core.outcome_kind import Condition


def ranges(subject: str, values: Array, searched: slice) -> Iterator[Condition]:
    """The rows on either side of each decile of the `searched` rows' values, (n,), and between any two."""
    marks = round_marks(values[searched], np.arange(1, 10) / 10)
    seen = values[searched][~np.isnan(values[searched])]
    if len(seen) and not any(seen.min() <= mark < seen.max() for mark in marks):  # two values, rounded past both
        marks += round_marks(np.array([seen.min() + seen.max()]) / 2, np.zeros(1))
        marks = sorted(set(marks))
    for mark in marks:
        yield f"{subject} is above {shown(mark)}", values > mark
        yield f"{subject} is at most {shown(mark)}", values <= mark
    for low, high in combinations(marks, 2):
        yield (f"{subject} is above {shown(low)} and at most {shown(high)}", (values > low) & (values <= high))


def round_marks(values: Array, levels: Array) -> list[float]:
    """Quantiles, each rounded to as few digits as tell it from its neighbours."""
    values = values[~np.isnan(values)]
    marks = np.unique(np.quantile(values, levels, method="lower")) if len(values) else values
    if len(marks) < 2 or np.ptp(marks) < 1e-9 * np.abs(marks).max():
        return [float(f"{mark:.6g}") for mark in marks[:1]]
    digits = -np.floor(np.log10(np.gradient(marks) / 2)).clip(-300)
    return sorted({round(float(mark), int(each)) + 0.0 for mark, each in zip(marks, digits, strict=True)})


def shown(value: float) -> str:
    return f"{value:,.12g}"
