import numpy as np
from attrs import frozen
from numpy.random import Generator

from deccal.protocols import Array, Embedding, State, Trait


@frozen
class Delta:
    """k(y, y′) = 1 if y = y′, else 0. Coordinates are probabilities, and squared error is the Brier score."""

    def traits(self) -> frozenset[Trait]:
        return frozenset({"class", "simplex"})

    def fit(self, outcomes: Array, weights: Array, rng: Generator, /) -> State:
        return {"codes": np.arange(outcomes.max() + 1)}

    def bind(self, state: State, /) -> Embedding:
        return _Simplex(state["codes"][:, None])


@frozen(eq=False)
class _Simplex:
    anchors: Array
    radius = 1.0

    def embed(self, outcomes: Array, /) -> Array:
        return np.asarray(outcomes == self.anchors.T, np.float64)

    def average(self, values: Array, weights: Array, /) -> Array:
        if len(values) == 1 and np.array_equal(values[0], self.anchors):
            return weights
        masses = np.zeros((len(weights), len(self.anchors)))
        np.add.at(masses, (np.arange(len(weights))[:, None], values[..., 0].astype(np.intp)), weights)
        return masses

    def expand(self, predicted: Array, /) -> Array:
        # Rounding in the sum must not swamp a tiny probability.
        short = 1 - predicted.sum(axis=1, keepdims=True)
        return np.asarray(predicted + np.where(np.abs(short) > 1e-9, short, 0) / predicted.shape[1])

    def project(self, predicted: Array, /) -> Array:
        """Lower every coordinate by the one amount that leaves the positive ones summing to 1 (Duchi et al., 2008)."""
        off = (predicted.min(axis=1) < 0) | (np.abs(predicted.sum(axis=1) - 1) > 1e-9)
        if not off.any():
            return predicted
        falling = -np.sort(-predicted[off], axis=1)
        cut = ((falling.cumsum(axis=1) - 1) / np.arange(1, falling.shape[1] + 1)).max(axis=1, keepdims=True)
        projected = predicted.copy()
        projected[off] = np.maximum(predicted[off] - cut, 0)
        return projected
