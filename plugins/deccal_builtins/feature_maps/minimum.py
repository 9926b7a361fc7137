import numpy as np
from attrs import field, frozen, validators
from numpy.random import Generator

from deccal.protocols import Array, Embedding, State, Trait, unit_of, weighted_quantiles
from deccal_builtins.feature_maps.survival import curves_of, masses_of, nearest_falling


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
        if len(knots) == 1:  # constant outcomes still need one cell
            knots = knots + np.r_[0, unit]
        return {"knots": knots, "unit": unit}

    def bind(self, state: State, /) -> Embedding:
        return _Survival(state["knots"], np.sqrt(np.diff(state["knots"]) / state["unit"]))


@frozen(eq=False)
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
        return curves_of(values[..., 0], weights, self.knots, self.roots)

    def expand(self, predicted: Array, /) -> Array:
        return masses_of(predicted, self.roots)

    def project(self, predicted: Array, /) -> Array:
        """The nearest falling survival curve in [0, 1]: weighted isotonic regression, then a clip."""
        return nearest_falling(predicted, self.roots)


def knots_of(values: Array, weights: Array, count: int) -> Array:
    """About `count` rising knots that cover `values`, (n,), each of them one of the values.

    Half lie at quantiles and half are evenly spaced. More sit at the 2nd, 3rd, 5th, 9th, ... most
    extreme values, or one outlier would stretch the last cell over every row's tail.
    """
    distinct = np.unique(values)
    if len(distinct) <= count:
        return distinct
    seen = np.unique(values[weights > 0])
    doublings = int(np.log2(max(2, len(values) / count))) + 1
    depths = np.r_[0, 2 ** np.arange(doublings)]
    ends = [each[np.r_[depths, -1 - depths] % len(each)] for each in (distinct, seen)]
    by_rank = weighted_quantiles(values, weights, np.linspace(0.001, 0.999, count // 2))
    inner = np.linspace(by_rank[0], by_rank[-1], count // 2)
    even = distinct[np.searchsorted(distinct, inner).clip(max=len(distinct) - 1)]
    knots = np.unique(np.concatenate([*ends, by_rank, even]))
    # Values that differ by rounding alone would make cells of no width.
    apart = np.diff(knots) > 1e-12 * np.maximum(np.abs(knots[1:]), np.ptp(by_rank))
    return np.asarray(knots[np.r_[True, apart]])
