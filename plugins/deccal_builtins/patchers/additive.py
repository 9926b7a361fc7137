"""What the paper's two algorithms share: each action adds its own shift to p(x)."""

import numpy as np

from deccal.protocols import Array, Sample, State


class Additive:
    __slots__ = ()

    def moments(self, block: Sample, choices: Array, /) -> State:
        """Weighted sums for Gₐ = E[(φ(y) − p(x)) k(a)] and D = E[k kᵀ]."""
        return {
            "errors": block.error_sums(choices),
            "overlap": (choices * block.weights[:, None]).T @ choices,
            "weight": np.asarray(block.weights.sum()),
            "squared weight": np.asarray(block.weights @ block.weights),
        }

    def apply(self, patch: State, predicted: Array, choices: Array, /) -> Array:
        moved: Array = choices @ patch["shifts"]
        moved += predicted
        return moved
