"""A kernel's embedding in the span of some points, its pivots."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from attrs import frozen

from deccal.core.arrays import Array, State, spans
from deccal.core.atoms import average
from deccal.protocols.space import onto_ball

_HELD = 1e-7  # of R₂²: a point with less of k(y, y) outside the span lies in it
_OFF_PLANE = 1e-2  # a point whose weights miss 1 by more lies off the pivots' plane


@frozen(eq=False, slots=False)
class Spanned:
    """The state holds the pivots' Cholesky factor, and the affine map to weights over the anchors."""

    kernel: Callable[[Array, Array], Array]  # between standardised outcomes
    state: State

    @property
    def anchors(self) -> Array:
        return self.state["anchors"]

    @property
    def radius(self) -> float:
        return float(self.state["radius"][0])

    @property
    def factor(self) -> Array:
        return self.state["factor"]

    def points(self, outcomes: Array) -> Array:
        return np.asarray((outcomes - self.state["shift"]) / self.state["scale"])

    def gram(self, a: Array, b: Array, /) -> Array:
        """The kernel itself, between outcomes."""
        return self.kernel(self.points(a), self.points(b))

    def solved(self, columns: Array, transposed: bool = False) -> Array:
        """L⁻¹, or L⁻ᵀ, times each of the rows: (n, m) twice."""
        from scipy.linalg import solve_triangular

        return np.asarray(
            solve_triangular(self.factor, columns.T, "T" if transposed else "N", True, check_finite=False).T
        )

    def coordinates(self, outcomes: Array, /) -> Array:
        """Of the part of each φ(y) that lies in the span: (n, m)."""
        if not self.factor[0, 0]:
            return np.zeros((len(outcomes), 1))
        return self.solved(self.kernel(self.points(outcomes), self.state["pivots"]))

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
        beyond = np.einsum("nm,nm->n", coordinates, coordinates) > self.radius**2
        if beyond.any():
            coordinates[beyond] = onto_ball(coordinates[beyond], self.radius)
        return coordinates

    def expand(self, predicted: Array, /) -> Array:
        return np.asarray(predicted @ self.state["slopes"] + self.state["intercept"])

    def project(self, predicted: Array, /) -> Array:
        """Onto the least ball about the pivots' mean that holds the ball of radius R₂.

        Shrinking towards the origin would lose mass, which `expand` can restore only with huge weights.
        """
        centre = self.factor.mean(axis=0)
        return np.asarray(centre + onto_ball(predicted - centre, self.radius + float(np.linalg.norm(centre))))


@frozen(eq=False, slots=False)
class WhollySpanned(Spanned):
    """The pivots span every fitted point, and are the first anchors. Square arrays are remade, as they are large."""

    @cached_property
    def factor(self) -> Array:
        from scipy.linalg import cholesky

        pivots = self.state["pivots"]
        return np.ascontiguousarray(cholesky(square(self.kernel, pivots), True, True, False), np.float64)

    @cached_property
    def _places(self) -> dict[bytes, int]:
        return {point.tobytes(): place for place, point in enumerate(self.anchors[: len(self.state["pivots"])])}

    def coordinates(self, outcomes: Array, /) -> Array:
        """A pivot's are its row of the factor, which spares the rounds a solve."""
        places = np.array([self._places.get(each.tobytes(), -1) for each in outcomes], np.intp)
        found = self.factor[places]
        new = places < 0
        if new.any():
            found[new] = super().coordinates(outcomes[new])
        return np.asarray(found)

    def average(self, values: Array, weights: Array, /) -> Array:
        """The kernel is averaged first, so that there is one solve for each row."""
        if values.shape[:2] == (len(weights), 1):  # points, which are often pivots
            return np.asarray(weights * self.embed(values[:, 0]))
        pivots = self.state["pivots"]
        mean = average(values, weights, lambda outcomes: self.kernel(self.points(outcomes), pivots), len(pivots))
        return onto_ball(self.solved(mean), self.radius) if (weights >= 0).all() else self.solved(mean)

    @cached_property
    def _filler(self) -> Array:
        """Weights over the anchors that sum to 1, and embed as near to the origin as any do."""
        count = len(self.factor)
        others = self.solved(self.coordinates(self.anchors[count:]), transposed=True)
        missed = 1 - others.sum(axis=1)
        filler = np.zeros(len(self.anchors))
        if np.abs(missed).max(initial=0) > _OFF_PLANE:  # such a point, less its like among the pivots, embeds as 0
            place = int(np.abs(missed).argmax())
            filler[:count] = -others[place]
            filler[count + place] = 1
        else:
            filler[:count] = self.solved(self.solved(np.ones((1, count))), transposed=True)[0]
        return np.asarray(filler / filler.sum())

    def expand(self, predicted: Array, /) -> Array:
        weights = np.pad(self.solved(predicted, transposed=True), ((0, 0), (0, len(self.anchors) - len(self.factor))))
        return np.asarray(weights + (1 - weights.sum(axis=1, keepdims=True)) * self._filler)


def square(kernel: Callable[[Array, Array], Array], points: Array) -> Array:
    """The Gram matrix, by blocks, so that a kernel's own temporaries stay small."""
    gram = np.empty((len(points), len(points)), order="F")
    for block in spans(len(points), 256):
        gram[:, block] = kernel(points, points[block])
    return gram
