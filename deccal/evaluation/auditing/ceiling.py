"""An upper bound on the gap of every loss, for every rule that treats similar forecasts alike.

With e = φ(y) − p(x) and the rows cut into cells b, such a rule's gap is at most R₁√θ, where θ = Σ P(b) ‖E[e | b]‖².
"""

from collections.abc import Sequence
from itertools import compress

import numpy as np
from attrs import frozen

from deccal.core.arrays import Array, Indices, State
from deccal.core.errors import counted
from deccal.data.batch import Batch
from deccal.evaluation.auditing.diagnostics import Diagnostics
from deccal.evaluation.evidence.uncertainty import Buckets, Estimate, Noise, noises
from deccal.protocols import ConvexFamily, HasRadius, LossFamily, Space

_ROWS_A_CELL = 50
_CELLS = 32
_FIRST_CELLS = 16


@frozen(eq=False)
class Cells:
    """Rows cut by one feature of their forecast, and each part by another. No outcome has a say in the cuts."""

    diagnostics: Diagnostics
    unit: Array
    marks: Array
    """The cuts in the first feature. If that is a category, those that have a part of their own."""
    inner: Sequence[Array]
    """For each part, the cuts in the second feature."""

    @classmethod
    def of(cls, sample: Batch, diagnostics: Diagnostics, unit: Array) -> "Cells":
        most = int(np.clip(len(sample) // _ROWS_A_CELL, 1, _CELLS))
        parts = min(most, _FIRST_CELLS)
        first, second = diagnostics.features(sample, unit)
        marks = _commonest(first, parts) if diagnostics.is_discrete else _marks(first, parts)
        part = _parts(first, marks, diagnostics.is_discrete)
        inner = [_marks(second[part == each], most // (len(marks) + 1)) for each in range(len(marks) + 1)]
        return cls(diagnostics, unit, marks, inner)

    def __len__(self) -> int:
        return sum(len(each) + 1 for each in self.inner)

    def __str__(self) -> str:
        if len(self) == 1:
            return "rules that treat all rows alike"
        is_cut = (len(self.marks) > 0, len(self) > len(self.inner))
        used = compress(self.diagnostics.feature_names, is_cut)
        return f"rules that are constant on {counted(len(self), 'cell')} of the forecast's {' and '.join(used)}"

    def of_rows(self, batch: Batch) -> Indices:
        first, second = self.diagnostics.features(batch, self.unit)
        part = _parts(first, self.marks, self.diagnostics.is_discrete)
        cell = np.empty(len(batch), np.intp)
        before = 0
        for place, marks in enumerate(self.inner):
            cell[part == place] = before + np.searchsorted(marks, second[part == place])
            before += len(marks) + 1
        return cell

    def sums(self, batch: Batch, errors: Array, buckets: Buckets) -> State:
        """Of each row's (n, m) errors, by cell."""
        cell = self.of_rows(batch)
        weights = np.bincount(cell, batch.weights, len(self))
        return {**buckets.cell_sums(batch, errors, cell, len(self), "errors"), "cells": np.asarray(weights, np.float64)}


def _commonest(categories: Array, count: int) -> Array:
    """Those that have a part of their own, among at most `count` parts. The last part is of all others."""
    distinct, counts = np.unique(categories, return_counts=True)
    return np.asarray(distinct[np.argsort(-counts, kind="stable")[: min(count, len(distinct)) - 1]])


def _marks(values: Array, count: int) -> Array:
    """The upper ends of all but the last of at most `count` parts with equal numbers of rows."""
    if not len(values):
        return values
    marks = np.unique(np.quantile(values, np.arange(1, count) / count, method="lower"))
    return np.asarray(marks[marks < values.max()])


def _parts(values: Array, marks: Array, is_category: bool) -> Indices:
    if not is_category:
        return np.searchsorted(marks, values)
    return np.asarray(np.c_[values[:, None] == marks, np.ones(len(values), bool)].argmax(axis=1))


def largest_norm(family: LossFamily, space: Space) -> float:
    """R₁. For a convex set that states none, the norm of the far corner of the least box around it."""
    if isinstance(family, HasRadius):
        return family.radius
    if not isinstance(family, ConvexFamily):
        return 1.0
    axes = np.eye(space.dimension)
    reach = [np.abs(np.diag(family.worst(sign * axes, space))) for sign in (1, -1)]
    return float(np.linalg.norm(np.maximum(*reach)))


def norm_ceiling(sums: State, buckets: Buckets, independent: bool) -> float:
    """A 95% upper bound on √θ.

    The cells' mean errors, each times √P(b), make one vector with covariance C. Its squared length less tr C estimates
    θ, with a variance of at most 4θ·λmax(C) + 2 tr C². The bound is the θ that lies z deviations above that estimate.
    """
    bounds = []
    for way in noises(sums, "errors", buckets.waves):
        if way.freedom < 2:
            return np.inf
        means, root = _by_cell(sums, way)
        grams = _grams(root, independent)
        largest = float(np.linalg.eigvalsh(grams).max())
        count = grams.shape[1]
        diagonal = np.einsum("bkk->bk", grams)
        # Products of distinct buckets estimate tr C² without bias. The factor also allows for the error in tr C.
        squared = max(float((grams**2).sum() - (diagonal**2).sum()) * (count + 1) / (count - 1), largest**2 / 2)
        z = Estimate(0, 1, way.freedom).margin(0.95)
        seen = max(0.0, float((means**2).sum() - diagonal.sum()))
        slack = 2 * z**2 * min(largest, np.sqrt(squared))
        bounds.append(np.sqrt(seen + slack + np.sqrt(slack**2 + 2 * slack * seen + 2 * z**2 * squared)))
    return float(max(bounds))


def coverage_ceiling(sums: State, buckets: Buckets, independent: bool) -> float:
    """A 95% upper bound on Σ P(b) · the largest excess of any level in b, from the excess's low ends and high ends.

    What the best stakes in hindsight win is no less than what the truly best stakes win, whose variance is at
    most λmax(C).
    """
    bounds = []
    shares = sums["cells"][sums["cells"] > 0] / sums["cells"].sum()
    for way in noises(sums, "errors", buckets.waves):
        means, root = _by_cell(sums, way)
        low, high = np.split(means, 2, axis=1)
        if np.array_equal(low, high):  # no outcome equals a quantile, so each stake would count twice
            root = root[:, : low.shape[1]]
        error = float(np.sqrt(np.linalg.eigvalsh(_grams(root, independent)).max()))
        won = np.sqrt(shares) @ np.c_[low, -high].max(axis=1).clip(min=0)
        bounds.append(won + Estimate(0, error, way.freedom).margin(0.95))
    return min(1.0, float(max(bounds)))


def _by_cell(sums: State, way: Noise) -> tuple[Array, Array]:
    """√P(b) E[e | b] in each cell that has rows, (cells, m), and the root of its covariance, (cells, m, ·)."""
    shares = sums["cells"] / sums["cells"].sum()
    filled = shares > 0
    roots = np.sqrt(shares[shares > 0])[:, None]
    means = way.means.reshape(len(shares), -1)
    root = way.root.reshape(len(shares), -1, way.root.shape[1])
    return means[filled] / roots, root[filled] / roots[..., None]


def _grams(root: Array, independent: bool) -> Array:
    """Small matrices with the eigenvalues of C. Among independent rows, C has a block for each cell."""
    root = root if independent else root.reshape(1, -1, root.shape[2])
    return np.asarray(root.transpose(0, 2, 1) @ root)
