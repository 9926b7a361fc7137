import numpy as np
from attrs import field, frozen, validators

from deccal.protocols import Array, softmax


@frozen
class Quantal:
    """k(a) ∝ exp(−β f(a)): mostly the best action, and the near-best sometimes (Definition 2.4)."""

    beta: float = field(default=100.0, validator=[validators.gt(0), validators.lt(np.inf)])
    """β, for losses of norm 1. Larger is nearer to best response."""

    def choose(self, expected: Array, /) -> Array:
        return softmax(-self.beta * expected)

    def backward(self, choices: Array, slopes: Array, /) -> Array:
        return np.asarray(-self.beta * choices * (slopes - (choices * slopes).sum(axis=-1, keepdims=True)))
