"""A feature map from a kernel alone, by randomly pivoted Cholesky."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
from attrs import field, frozen, validators
from numpy.random import Generator

from deccal.base.arrays import Array, State, spans, unit_of, weighted_quantiles
from deccal.base.errors import PluginError
from deccal.protocols.space import Embedding, checked, onto_ball
from deccal.protocols.values import Trait

_POOL = 16  # pivots are drawn from this many points for each coordinate
_HELD = 1e-7  # of R₂²: a point with less of k(y, y) outside the span lies in it
_SPENT = 1e-11  # of the largest k(y, y): below this, rounding would choose the pivots


@frozen
class Kernel(ABC):
    """The base of a kernel: subclass it and write `gram`. Fields are the kernel's options.

    `gram` gets outcomes in the user's units, unless the class sets `standardised = True`.
    """

    rank: int = field(default=256, kw_only=True, validator=[validators.ge(1), validators.le(4096)])
    """The most coordinates. With as many as there are distinct outcomes, the embedding is exact."""

    standardised: ClassVar[bool] = False

    @abstractmethod
    def gram(self, a: Array, b: Array, /) -> Array:
        """The kernel between outcomes: (n, d) and (k, d) to (n, k)."""

    def traits(self) -> frozenset[Trait]:
        """Numbers and vectors; in a relative frame too if standardised, since units then mean nothing."""
        return frozenset({"number", "vector", "relative-frame"} if self.standardised else {"number", "vector"})

    def standardise(self, outcomes: Array, weights: Array, /) -> tuple[Array, Array]:
        """The shift and scale, (d,) each, such that `gram` gets (y − shift) / scale.

        If `standardised`, the median and the range from the 1st to the 99th percentile.
        """
        if self.standardised:
            return weighted_quantiles(outcomes, weights, [0.5])[0], unit_of(outcomes, weights)
        return np.zeros(outcomes.shape[1]), np.ones(outcomes.shape[1])

    def fit(self, outcomes: Array, weights: Array, rng: Generator, /) -> State:
        """Choose pivots that span the outcomes, and anchors over which to expand."""
        shift, scale = self.standardise(outcomes, weights)
        pool = np.unique(outcomes, axis=0)
        points = (pool - shift) / scale
        diagonal = np.concatenate([np.diag(_gram(self, points[s], points[s])) for s in spans(len(pool), 64)])
        if len(pool) > (most := _POOL * max(self.rank, 256)):
            ends = np.r_[pool.argmin(axis=0)[:64], pool.argmax(axis=0)[:64], diagonal.argmax()]
            kept = np.union1d(ends, rng.choice(len(pool), most, replace=False))
            pool, points, diagonal = pool[kept], points[kept], diagonal[kept]
        pivots, coordinates = _cholesky(self, points, diagonal, rng)
        others = rng.permutation(np.setdiff1d(np.arange(len(pool)), pivots))
        anchors = np.sort(np.r_[pivots, others[: max(2 * self.rank, 256) - len(pivots)]])
        slopes, intercept = _regression(coordinates[anchors])
        return {
            "shift": shift,
            "scale": scale,
            "pivots": points[pivots],
            "factor": coordinates[pivots],
            "anchors": pool[anchors],
            "slopes": slopes,
            "intercept": intercept,
            "radius": np.sqrt(diagonal.max(keepdims=True)),
        }

    def bind(self, state: State, /) -> Embedding:
        """The embedding that `fit` described."""
        return Spanned(self, state)


def _gram(kernel: Kernel, a: Array, b: Array) -> Array:
    return checked(kernel.gram(a, b), (len(a), len(b)), f"kernel {type(kernel).__name__}", "gram")


def _cholesky(kernel: Kernel, points: Array, diagonal: Array, rng: Generator) -> tuple[list[int], Array]:
    """The pivots, and every point's coordinates in their span."""
    coordinates = np.zeros((len(points), min(kernel.rank, len(points))), order="F")
    residual, pivots = diagonal.copy(), list[int]()
    while len(pivots) < coordinates.shape[1]:
        if residual.min() < -1e-4 * np.abs(diagonal).max():
            raise PluginError(
                f"The kernel {type(kernel).__name__} is not positive semi-definite on these outcomes. "
                "Check it with deccal.testing."
            )
        # A pivot far smaller than the largest would magnify rounding.
        chances = np.where(residual > max(_SPENT * diagonal.max(), 1e-3 * residual.max()), residual, 0)
        if not chances.any():
            break
        pivot, done = int(rng.choice(len(points), p=chances / chances.sum())), coordinates[:, : len(pivots)]
        column = _gram(kernel, points, points[[pivot]])[:, 0] - done @ done[pivot]
        coordinates[:, len(pivots)] = column / np.sqrt(residual[pivot])
        residual -= coordinates[:, len(pivots)] ** 2
        pivots.append(pivot)
    if not pivots:  # every outcome lies at the origin
        return [0], np.zeros((len(points), 1))
    return pivots, coordinates[:, : len(pivots)]


def _regression(coordinates: Array) -> tuple[Array, Array]:
    """The affine map to weights over the anchors, by ridge regression with a free intercept."""
    mean = coordinates.mean(axis=0)
    left, sizes, right = np.linalg.svd(coordinates - mean, full_matrices=False)
    slopes = (right.T * (sizes / (sizes**2 + 1e-11 * sizes.max() ** 2 + 1e-300))) @ left.T
    slopes -= slopes.mean(axis=1, keepdims=True)
    return slopes, 1 / len(coordinates) - mean @ slopes


@frozen(eq=False)
class Spanned:
    """A kernel's embedding in the span of its pivots."""

    kernel: Kernel
    state: State

    @property
    def anchors(self) -> Array:
        return self.state["anchors"]

    @property
    def radius(self) -> float:
        return float(self.state["radius"][0])

    def gram(self, a: Array, b: Array, /) -> Array:
        """The kernel itself, between outcomes."""
        return _gram(self.kernel, self._points(a), self._points(b))

    def _points(self, outcomes: Array) -> Array:
        return np.asarray((outcomes - self.state["shift"]) / self.state["scale"])

    def coordinates(self, outcomes: Array, /) -> Array:
        """Of the part of each φ(y) that lies in the span: (n, m)."""
        from scipy.linalg import solve_triangular

        factor = self.state["factor"]
        if not factor[0, 0]:
            return np.zeros((len(outcomes), 1))
        gram = _gram(self.kernel, self._points(outcomes), self.state["pivots"])
        return np.asarray(solve_triangular(factor, gram.T, lower=True, check_finite=False).T)

    def holds(self, outcomes: Array, /) -> bool:
        """Whether every φ(y) lies in the span."""
        for block in (outcomes[each] for each in spans(len(outcomes), 256)):
            left = np.diag(self.gram(block, block)) - (self.coordinates(block) ** 2).sum(axis=1)
            if left.max() > _HELD * self.radius**2:
                return False
        return True

    def embed(self, outcomes: Array, /) -> Array:
        coordinates = self.coordinates(outcomes)
        # R₂ must bound new outcomes too, however far out they lie.
        if (beyond := np.einsum("nm,nm->n", coordinates, coordinates) > self.radius**2).any():
            coordinates[beyond] = onto_ball(coordinates[beyond], self.radius)
        return coordinates

    def expand(self, predicted: Array, /) -> Array:
        return np.asarray(predicted @ self.state["slopes"] + self.state["intercept"])

    def project(self, predicted: Array, /) -> Array:
        """Onto the least ball about the pivots' mean that holds the ball of radius R₂.

        Shrinking towards the origin would lose mass, which `expand` can restore only with huge weights.
        """
        centre = self.state["factor"].mean(axis=0)
        return np.asarray(centre + onto_ball(predicted - centre, self.radius + float(np.linalg.norm(centre))))


_Span = Spanned  # as pickles of the first release name it
