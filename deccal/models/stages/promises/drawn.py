"""New weights for a forecast whose scenarios may have been drawn from it, as those of many labels are."""

import numpy as np
from attrs import evolve

from deccal.core.arrays import Array
from deccal.core.atoms import Atoms
from deccal.core.distribution import quantiles

_KEPT_CELLS = 4000  # of a row's drawn scenarios
_FEWEST_KEPT = 32
_ROUNDING = 1e-12


def with_weights(forecast: Atoms, scenarios: Atoms, weights: Array) -> Atoms:
    """The forecast, once its `scenarios` have these (n, k) weights."""
    if scenarios is forecast or _lists_all_scenarios(forecast):
        return evolve(scenarios, weights=weights)
    return _with_excess(forecast, scenarios, weights)


def _lists_all_scenarios(forecast: Atoms) -> bool:
    """Rows share their scenarios only if none is drawn. It takes two rows to tell."""
    return len(forecast.take(np.zeros(2, np.intp)).scenarios().values) == 1


def _with_excess(forecast: Atoms, drawn: Atoms, weights: Array) -> Atoms:
    """New `weights` on scenarios that were `drawn`, as a share of the forecast itself and what is left on each.

    The scenarios alone would rule out all that was too rare to be drawn. What is left is thinned by systematic
    sampling, so that the forecast stays narrow.
    """
    factors = np.divide(weights, drawn.weights, out=np.full_like(weights, np.inf), where=drawn.weights > 0)
    share = factors.min(axis=1, keepdims=True).clip(max=1)
    left = (weights - share * drawn.weights).clip(0) + _ROUNDING * weights
    count = max(_FEWEST_KEPT, _KEPT_CELLS // drawn.values.shape[2])
    places = np.arange(left.shape[1], dtype=np.float64)[None]
    kept = quantiles(places, left / left.sum(axis=1, keepdims=True), (np.arange(count)[None] + 0.5) / count)
    sets = np.take_along_axis(drawn.outcomes(), kept.astype(np.intp)[..., None], axis=1)
    whole = np.broadcast_to(forecast.outcomes(), (len(forecast), *forecast.values.shape[1:]))
    masses = np.hstack([share * forecast.weights, np.repeat((1 - share) / count, count, axis=1)])
    return Atoms.plain(forecast.kind, np.concatenate([whole, sets], axis=1), masses)
