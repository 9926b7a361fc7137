"""A feature map from a kernel alone, by randomly pivoted Cholesky (Chen, Epperly, Tropp and Webber, 2022)."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import ClassVar

import numpy as np
from attrs import field, frozen, validators
from numpy.random import Generator

from deccal.core.arrays import Array, Indices, State, spans, unit_of, weighted_quantiles
from deccal.core.errors import PluginError
from deccal.protocols.space import Embedding, checked
from deccal.protocols.spans import Spanned, WhollySpanned, square
from deccal.protocols.values import Trait

RANK = 256
WHOLE = 6000  # the most distinct points that are all spanned, if `rank` is None
_WHOLE_TOLERANCE = 1e-9  # as below, with room to factor the pivots again
_RANKS: Callable[..., object] = validators.optional([validators.ge(1), validators.le(4096)])
_POOL = 16  # pivots are drawn from this many points for each coordinate
_TOLERANCE = 1e-11  # of the largest k(y, y): below this, rounding would choose the pivots


@frozen
class Kernel(ABC):
    """The base of a kernel: subclass it and write `gram`. Fields are the kernel's options.

    `gram` gets outcomes in the user's units, unless the class sets `standardised = True`.
    """

    rank: int | None = field(default=RANK, kw_only=True, validator=_RANKS)
    """The most coordinates. None, the presets' default, spans all of up to 6,000 distinct points, and is else 256."""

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
        rank = self.rank or RANK
        whole = self.rank is None and len(pool) <= WHOLE
        most = _POOL * max(rank, RANK)
        if len(pool) > most and not whole:
            ends = np.r_[pool.argmin(axis=0)[:64], pool.argmax(axis=0)[:64], diagonal.argmax()]
            kept = np.union1d(ends, rng.choice(len(pool), most, replace=False))
            pool = pool[kept]
            points = points[kept]
            diagonal = diagonal[kept]
        pivots, coordinates = _cholesky(self, points, diagonal, rank, rng)
        state = {"shift": shift, "scale": scale, "radius": np.sqrt(diagonal.max(keepdims=True))}
        if (
            whole
            and (diagonal - (coordinates**2).sum(axis=1)).max() > _WHOLE_TOLERANCE * diagonal.max()
            and len(pivots) == rank
        ):
            order, count = _all_pivots(self, points, diagonal)
            return {**state, "pivots": points[order[:count]], "anchors": pool[order[: count + RANK]]}
        others = rng.permutation(np.setdiff1d(np.arange(len(pool)), pivots))
        anchors = np.sort(np.r_[pivots, others[: max(2 * rank, RANK) - len(pivots)]])
        slopes, intercept = _regression(coordinates[anchors])
        return {
            **state,
            "pivots": points[pivots],
            "factor": coordinates[pivots],
            "anchors": pool[anchors],
            "slopes": slopes,
            "intercept": intercept,
        }

    def bind(self, state: State, /) -> Embedding:
        """The embedding that `fit` described."""
        return (Spanned if "factor" in state else WhollySpanned)(partial(_gram, self), state)


def _gram(kernel: Kernel, a: Array, b: Array) -> Array:
    return checked(kernel.gram(a, b), (len(a), len(b)), f"kernel {type(kernel).__name__}", "gram")


def _cholesky(kernel: Kernel, points: Array, diagonal: Array, rank: int, rng: Generator) -> tuple[list[int], Array]:
    """The pivots, and every point's coordinates in their span."""
    coordinates = np.zeros((len(points), min(rank, len(points))), order="F")
    residual = diagonal.copy()
    pivots = list[int]()
    while len(pivots) < coordinates.shape[1]:
        if residual.min() < -1e-4 * np.abs(diagonal).max():
            raise PluginError(
                f"The kernel {type(kernel).__name__} is not positive semi-definite on these outcomes. "
                "Check it with deccal.testing."
            )
        # A pivot far smaller than the largest would magnify rounding.
        chances = np.where(residual > max(_TOLERANCE * diagonal.max(), 1e-3 * residual.max()), residual, 0)
        if not chances.any():
            break
        pivot = int(rng.choice(len(points), p=chances / chances.sum()))
        done = coordinates[:, : len(pivots)]
        column = _gram(kernel, points, points[[pivot]])[:, 0] - done @ done[pivot]
        coordinates[:, len(pivots)] = column / np.sqrt(residual[pivot])
        residual -= coordinates[:, len(pivots)] ** 2
        pivots.append(pivot)
    if not pivots:  # every outcome lies at the origin
        return [0], np.zeros((len(points), 1))
    return pivots, coordinates[:, : len(pivots)]


def _all_pivots(kernel: Kernel, points: Array, diagonal: Array) -> tuple[Indices, int]:
    """The points in the order of greedy pivoting, and how many of them span the rest."""
    from scipy.linalg.lapack import dpstrf

    gram = square(partial(_gram, kernel), points)
    _, order, count, _ = dpstrf(gram, tol=_WHOLE_TOLERANCE * diagonal.max(), lower=1, overwrite_a=1)
    return np.asarray(order, np.intp) - 1, int(count)


def _regression(coordinates: Array) -> tuple[Array, Array]:
    """The affine map to weights over the anchors, by ridge regression with a free intercept."""
    mean = coordinates.mean(axis=0)
    left, sizes, right = np.linalg.svd(coordinates - mean, full_matrices=False)
    slopes = (right.T * (sizes / (sizes**2 + 1e-11 * sizes.max() ** 2 + 1e-300))) @ left.T
    slopes -= slopes.mean(axis=1, keepdims=True)
    return slopes, 1 / len(coordinates) - mean @ slopes
