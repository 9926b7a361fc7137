from functools import cached_property

import numpy as np
from attrs import field, frozen, validators
from numpy.random import Generator
from numpy.typing import NDArray

from deccal.protocols import Array, Embedding, State, Trait, bracket, unit_of, weighted_quantiles

_ROUNDING = 1e-14  # a mass this small would pass for negative weight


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

        The regression is dear, and needless for a curve that falls already, or does once it is clipped.
        """
        projected = predicted.copy()
        astray = self._rises(projected) | (projected[:, 0] > self.roots[0]) | (projected[:, -1] < 0)
        if len(rows := np.flatnonzero(astray)):
            clipped = projected[rows].clip(0, self.roots)
            if (rising := self._rises(clipped)).any():
                clipped[rising] = _falling(projected[rows[rising]] / self.roots, self.roots**2).clip(0, 1) * self.roots
            projected[rows] = clipped
        return projected

    @cached_property
    def _steps(self) -> Array:
        """What takes each coordinate to the scale of the one before it, and a rounding error lower."""
        return np.asarray(np.roll(self.roots, 1) / self.roots * (1 - _ROUNDING / 2))

    def _rises(self, predicted: Array) -> NDArray[np.bool_]:
        """Whether each row's curve rises anywhere, by more than rounding. Taken as one long row, it is quicker."""
        lowered, rises = (predicted * self._steps).ravel(), np.empty(predicted.shape, bool)
        np.greater(lowered[1:], predicted.ravel()[:-1], out=rises.ravel()[1:])
        return np.asarray(rises[:, 1:].any(axis=1))


def _falling(curves: Array, weights: Array) -> Array:
    """Weighted isotonic regression of each of (n, m) curves."""
    from scipy.optimize import isotonic_regression

    # One call serves all rows, once each is lifted clear of the one before.
    lift = (np.ptp(curves) + 1e-3) * np.arange(len(curves))[:, None]
    rising = isotonic_regression((lift - curves).ravel(), weights=weights[None].repeat(len(curves), axis=0).ravel()).x
    return np.asarray(lift - rising.reshape(curves.shape))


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
