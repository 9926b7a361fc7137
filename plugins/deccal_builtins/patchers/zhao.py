import numpy as np
from attrs import field, frozen, validators

from deccal.protocols import State, Witness
from deccal_builtins.patchers.additive import Additive
from deccal_builtins.patchers.exponential import Exponential

_PRIOR_ROWS = 20


@frozen
class Zhao(Additive, Exponential):
    """Algorithm 2: p += step · Gᵀ (D + λI)⁻¹ k, the ridge regression of the error on the choices.

    It is the update of Zhao, Kim, Sahoo, Ma and Ermon (2021), carried over to a kernel.
    """

    ridge: float | None = field(default=None, validator=validators.optional(validators.gt(0)))
    """λ. By default 20 / n, for n effective rows; the paper's is 1."""
    step: float = field(default=0.5, validator=[validators.gt(0), validators.le(1)])
    """The share of the regression to apply; the paper's is 1."""

    def solve(self, sums: State, witness: Witness, epsilon: float | None, /) -> State:
        errors = sums["errors"] / sums["weight"]
        overlap = sums["overlap"] / sums["weight"]
        ridge = self.ridge or _PRIOR_ROWS * sums["squared weight"] / sums["weight"] ** 2
        return {"shifts": self.step * np.linalg.solve(overlap + ridge * np.eye(len(overlap)), errors)}
