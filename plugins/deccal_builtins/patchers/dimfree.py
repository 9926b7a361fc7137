import numpy as np
from attrs import frozen

from deccal.protocols import Array, State, Witness
from deccal_builtins.patchers.additive import Additive


@frozen
class DimFree(Additive):
    """Algorithm 1: p += Σₐ k(a) · η R₁ Gₐ / ‖Gₐ‖, with η = ε / (2 R₁²).

    With no `rounds.epsilon`, η is the step that lowers the squared error most.
    """

    def solve(self, sums: State, witness: Witness, epsilon: float | None, /) -> State:
        errors = sums["errors"] / sums["weight"]
        overlap = sums["overlap"] / sums["weight"]
        lengths = np.linalg.norm(errors, axis=1, keepdims=True)
        directions: Array = errors / np.where(lengths > 0, lengths, 1)
        if epsilon is None:
            step = float(lengths.sum() / max(np.sum(overlap * (directions @ directions.T)), 1e-300))
        else:
            radius = float(np.linalg.norm(witness.loss, axis=1).max())
            step = epsilon / (2 * radius) if radius else 0.0
        return {"shifts": step * directions}
