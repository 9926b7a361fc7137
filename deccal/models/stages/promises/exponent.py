"""Any patcher as one that reweights atoms."""

import numpy as np
from attrs import frozen

from deccal.protocols import Array, Atoms, Patcher, Sample, State, Witness, checked

_LARGEST_EXPONENT = 3.0
_SHARES = 0.5 ** np.arange(6)
_SHARE = " share"  # no patcher's array is named so


@frozen
class InTheExponent:
    """Where the patcher would add u to p(x), each weight is multiplied by exp⟨s u, φ(y)⟩.

    The coordinates have a variance of 1, so a small u moves p(x) about alike. A large one would overshoot, so s is
    the share of it under which the outcomes are likeliest.
    """

    patcher: Patcher
    owner: str

    def fit_weights(self, forecast: Atoms, outcomes: Array, weights: Array, choices: Array, /) -> State:
        sample = Sample(np.zeros_like(outcomes), outcomes, np.empty((len(outcomes), 0)), weights)
        errors = sample.errors(choices)
        sizes = np.linalg.norm(errors, axis=1, keepdims=True)
        witness = Witness(errors / np.where(sizes > 0, sizes, 1), np.empty((len(errors), 0)), float(sizes.sum()))
        patch = self.patcher.solve(self.patcher.moments(sample, choices), witness, None)
        moves = self._moves(patch, forecast, choices)

        def log_likelihood(share: float) -> float:
            totals = np.vecdot(forecast.weights, _factors(forecast.values, share * moves))
            return float(weights @ np.log(_factors(outcomes[:, None], share * moves)[:, 0] / totals))

        return {**patch, _SHARE: np.array(max(_SHARES, key=log_likelihood))}

    def reweight(self, patch: State, forecast: Atoms, choices: Array, /) -> Array:
        own = {name: values for name, values in patch.items() if name != _SHARE}
        return _factors(forecast.values, patch[_SHARE] * self._moves(own, forecast, choices))

    def _moves(self, patch: State, forecast: Atoms, choices: Array) -> Array:
        shape = forecast.centre.shape
        return checked(self.patcher.apply(patch, np.zeros(shape), choices), shape, self.owner, "apply")


def _factors(values: Array, moves: Array) -> Array:
    """(n, k, m) and (n, m) to (n, k)."""
    return np.asarray(np.exp((values @ moves[..., None])[..., 0].clip(-_LARGEST_EXPONENT, _LARGEST_EXPONENT)))
