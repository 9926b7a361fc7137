"""How the default patchers reweight atoms: by an exponential tilt, which is the least change that moves a mean."""

import numpy as np

from deccal.protocols import Array, Atoms, State, cached_spans, effective_weights

_NEWTON_STEPS = 2
_SHARED_PRIOR_ROWS = 15.0
_OWN_PRIOR_ROWS = 60.0
_LARGEST_EXPONENT = 3.0


class Exponential:
    """w ∝ w · exp⟨η(a), φ⟩ for the action a. The likeliest η makes promised equal realised among each action's rows.

    Each action's η is shrunk towards a shared one, and that towards zero.
    """

    __slots__ = ()

    def fit_weights(self, forecast: Atoms, outcomes: Array, weights: Array, choices: Array, /) -> State:
        shares = (choices * effective_weights(weights)[:, None]).T
        identity = np.eye(outcomes.shape[1])
        penalty = _penalty(len(shares))
        tilts = np.zeros((len(shares), len(identity)))
        for _ in range(_NEWTON_STEPS):
            means, covariances = self._moments(tilts, forecast, choices)
            errors = outcomes - means
            # Half of the curvature is that of the outcomes, which damps the step where the forecast is too narrow.
            curvatures = np.tensordot(shares, (covariances + errors[:, :, None] * errors[:, None]) / 2, 1)
            hessian = np.einsum("ab,aij->aibj", np.eye(len(shares)), curvatures).reshape(tilts.size, -1)
            slope = shares @ errors - penalty @ tilts
            tilts += np.linalg.solve(hessian + np.kron(penalty, identity), slope.ravel()).reshape(tilts.shape)
        return {"tilts": tilts}

    def reweight(self, patch: State, forecast: Atoms, choices: Array, /) -> Array:
        tilts = (choices @ patch["tilts"]).astype(forecast.values.dtype)
        exponents = (forecast.values @ tilts[..., None])[..., 0]
        return np.asarray(np.exp(exponents.clip(-_LARGEST_EXPONENT, _LARGEST_EXPONENT)))

    def _moments(self, tilts: Array, forecast: Atoms, choices: Array) -> tuple[Array, Array]:
        """Each row's mean and covariance under these tilts: (n, m) and (n, m, m)."""
        count = forecast.values.shape[2]
        means = np.empty((len(forecast), count))
        products = np.empty((len(forecast), count, count))
        for rows in cached_spans(len(forecast), forecast.values[0].size):
            block = forecast.take(rows)
            weights = block.weights.astype(block.values.dtype)
            if tilts.any():
                weights *= self.reweight({"tilts": tilts}, block, choices[rows])
            weights /= weights.sum(axis=1, keepdims=True)
            values = block.values.swapaxes(1, 2)
            means[rows] = np.vecdot(values, weights[:, None])
            products[rows] = np.vecdot((values * weights[:, None])[:, None], values[:, :, None])
        return means, products - means[:, :, None] * means[:, None]


def _penalty(actions: int) -> Array:
    """The precision of one coordinate's tilts, each of which is a shared part plus its own: (actions, actions)."""
    return np.asarray(np.linalg.inv(1 / _SHARED_PRIOR_ROWS + np.eye(actions) / _OWN_PRIOR_ROWS))
