from functools import cached_property

import numpy as np
from attrs import field, frozen, validators
from numpy.random import Generator
from numpy.typing import NDArray

from deccal.protocols import Array, Embedding, State, Trait, bracket, unit_of, weighted_quantiles

_ROUNDING = 1e-14  # a mass this small would pass for negative weight
_MARGIN = 3  # columns on each side of a rise, which its pool seldom passes


@frozen
class Min:
    """k(y, y′) = min(y, y′). Coordinates trace the survival curve, and squared error is CRPS / unit.

    On knots t with spacing Δ, φⱼ(y) = clip((y − tⱼ) / Δⱼ, 0, 1) · √(Δⱼ / unit), counting from the lowest knot.
    """

    knots: int = field(default=128, validator=[validators.ge(4), validators.le(8192)])
    """About how many. With no more distinct outcomes than this, the embedding is exact."""
    unit: float | None = field(default=None, validator=validators.optional(validators.gt(0)))
    """The length that counts as 1; by default the outcomes' range from the 1st to the 99th percentile."""

    def traits(self) -> frozenset[Trait]:
        return frozenset({"number", "relative-frame", "slopes"})

    def fit(self, outcomes: Array, weights: Array, rng: Generator, /) -> State:
        unit = unit_of(outcomes, weights) if self.unit is None else np.array([self.unit])
        knots = knots_of(outcomes[:, 0], weights, self.knots)
        return {"knots": knots if len(knots) > 1 else knots + np.r_[0, unit], "unit": unit}

    def bind(self, state: State, /) -> Embedding:
        return _Survival(state["knots"], np.sqrt(np.diff(state["knots"]) / state["unit"]))


@frozen(eq=False, slots=False)
class _Survival:
    knots: Array  # (m + 1,)
    roots: Array  # (m,): √(Δ / unit)

    @property
    def anchors(self) -> Array:
        return self.knots[:, None]

    @property
    def radius(self) -> float:
        return float(np.linalg.norm(self.roots))

    def embed(self, outcomes: Array, /) -> Array:
        across = outcomes - self.knots[:-1]
        across *= self.roots / np.diff(self.knots)
        return np.asarray(np.minimum(np.maximum(across, 0, out=across), self.roots, out=across))

    def average(self, values: Array, weights: Array, /) -> Array:
        if len(values) == 1:
            return np.asarray(weights @ self.embed(values[0]))
        masses = _spread_on_knots(values[..., 0], weights, self.knots)
        return np.asarray(np.cumsum(masses[:, :0:-1], axis=1)[:, ::-1] * self.roots)

    def expand(self, predicted: Array, /) -> Array:
        survival = np.empty((len(predicted), len(self.knots)))
        survival[:, 0] = 1
        np.divide(predicted, self.roots, out=survival[:, 1:])
        masses = np.empty_like(survival)
        np.subtract(survival.ravel()[:-1], survival.ravel()[1:], out=masses.ravel()[:-1])
        masses[:, -1] = survival[:, -1]
        masses[np.abs(masses) < _ROUNDING] = 0
        return masses

    def project(self, predicted: Array, /) -> Array:
        """The nearest falling survival curve in [0, 1]: weighted isotonic regression, then a clip.

        The regression is dear, and most curves rise only in their tails, if at all. So it is first tried on the
        columns near a rise. What is nearest under fewer constraints, and then meets them all, is the answer.
        """
        projected, m = predicted.copy(), len(self.roots)
        rising, columns = np.divmod(np.flatnonzero(self._rises(projected)), m)
        astray = (projected[:, 0] > self.roots[0]) | (projected[:, -1] < 0)
        astray[rising] = True
        if not len(rows := np.flatnonzero(astray)):
            return projected
        marked = np.zeros(m)
        marked[columns] = marked[0] = marked[-1] = 1
        is_near = np.convolve(marked, np.ones(2 * _MARGIN + 1))[_MARGIN:-_MARGIN] > 0
        near, joints = np.flatnonzero(is_near), np.flatnonzero(is_near[1:] != is_near[:-1])
        cells = m * rows[:, None] + near
        projected.ravel()[cells] = _falling(projected.ravel().take(cells), self.roots[near])
        missed = (projected[:, joints + 1] * self._steps[joints + 1] > projected[:, joints]).any(axis=1)
        if missed.any():
            projected[missed] = _falling(predicted[missed], self.roots)
        return projected

    @cached_property
    def _steps(self) -> Array:
        """What takes each coordinate to the scale of the one before it, and a rounding error lower."""
        return np.asarray(np.roll(self.roots, 1) / self.roots * (1 - _ROUNDING / 2))

    def _rises(self, predicted: Array) -> NDArray[np.bool_]:
        """Where a curve is above its last point, by more than rounding: (n, m) twice. As one long row it is quicker."""
        lowered, rises = (predicted * self._steps).ravel(), np.empty(predicted.shape, bool)
        np.greater(lowered[1:], predicted.ravel()[:-1], out=rises.ravel()[1:])
        rises[:, 0] = False
        return rises


def _falling(predicted: Array, roots: Array) -> Array:
    """The projection itself: (n, j) coordinates and their (j,) roots."""
    from scipy.optimize import isotonic_regression

    curves = predicted / -roots
    # One call serves all rows, once each is lifted clear of the one before.
    lift = (curves.max() - curves.min() + 1e-3) * np.arange(len(curves))[:, None]
    weights = (roots**2)[None].repeat(len(curves), axis=0).ravel()
    pools = isotonic_regression((curves + lift).ravel(), weights=weights)
    # Each pool's mean is taken again without the lift, whose rounding would make a row depend on its block.
    means = np.add.reduceat(curves.ravel() * weights, pools.blocks[:-1]) / pools.weights
    return np.asarray((-means).clip(0, 1).repeat(np.diff(pools.blocks)).reshape(curves.shape) * roots)


def knots_of(values: Array, weights: Array, count: int) -> Array:
    """About `count` rising knots that cover `values`, (n,), each of them one of the values.

    Half lie at quantiles and half are evenly spaced. More sit at the 2nd, 3rd, 5th, 9th, ... most
    extreme values, or one outlier would stretch the last cell over every row's tail.
    """
    distinct = np.unique(values)
    if len(distinct) <= count:
        return distinct
    seen = np.unique(values[weights > 0])
    depths = np.r_[0, 2 ** np.arange(max(1, int(np.log2(max(2, len(values) / count))) + 1))]
    ends = [each[np.r_[depths, -1 - depths] % len(each)] for each in (distinct, seen)]
    by_rank = weighted_quantiles(values, weights, np.linspace(0.001, 0.999, count // 2))
    inner = np.linspace(by_rank[0], by_rank[-1], count // 2)
    even = distinct[np.searchsorted(distinct, inner).clip(max=len(distinct) - 1)]
    knots = np.unique(np.concatenate([*ends, by_rank, even]))
    # Values that differ by rounding alone would make cells of no width.
    apart = np.diff(knots) > 1e-12 * np.maximum(np.abs(knots[1:]), np.ptp(by_rank))
    return np.asarray(knots[np.r_[True, apart]])


def _spread_on_knots(values: Array, weights: Array, knots: Array) -> Array:
    """Share each weight between its two knots, keeping the mean: (n, k) twice to (n, len(knots))."""
    rows, width = len(weights), len(knots) + 1
    cell, across = bracket(values, knots)
    place = (cell + width * np.arange(rows)[:, None]).ravel()
    upper = weights * across
    masses = np.bincount(place, (weights - upper).ravel(), rows * width)
    masses += np.bincount(place + 1, upper.ravel(), rows * width)
    return np.asarray(masses.reshape(rows, width)[:, :-1], np.float64)
