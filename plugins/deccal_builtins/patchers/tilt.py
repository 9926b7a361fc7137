import numpy as np
from attrs import field, frozen, validators

from deccal.protocols import Array, Parts, Sample, State, Trait, Witness
from deccal_builtins.patchers.additive import Additive
from deccal_builtins.patchers.exponential import Exponential

_FLOOR = 1e-12
_LARGEST = 3.0  # a Newton step overshoots where the forecast all but ruled a class out


@frozen
class Tilt(Exponential):
    """p ∝ p · exp(Uᵀk), with U a damped diagonal Newton step on log loss. No class is ever ruled out.

    For the action a and the class c, U = step · Σ k(a) (1[y = c] − p(c)) / (Σ k(a) p(c) (1 − p(c)) + damping).
    """

    step: float = field(default=0.5, validator=[validators.gt(0), validators.le(1)])
    """The share of the Newton step to take."""
    damping: float = field(default=5.0, validator=validators.gt(0))
    """Added to the curvature, in rows."""

    def traits(self) -> frozenset[Trait]:
        return frozenset({"class"})

    def objection(self, parts: Parts, /) -> str | None:
        return None if "simplex" in parts.traits else "it needs coordinates that are class probabilities"

    def moments(self, block: Sample, choices: Array, /) -> State:
        curvature = (choices * block.weights[:, None]).T @ (block.predicted * (1 - block.predicted))
        return {**Additive().moments(block, choices), "curvature": curvature}

    def solve(self, sums: State, witness: Witness, epsilon: float | None, /) -> State:
        newton = sums["errors"] / (sums["curvature"] + self.damping * sums["squared weight"] / sums["weight"])
        return {"tilts": self.step * newton.clip(-_LARGEST, _LARGEST)}

    def apply(self, patch: State, predicted: Array, choices: Array, /) -> Array:
        tilted = np.maximum(predicted, _FLOOR) * np.exp(choices @ patch["tilts"])
        return np.asarray(tilted / tilted.sum(axis=1, keepdims=True))
