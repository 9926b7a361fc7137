"""Shifting and stretching a forecast's own members, fitted on CRPS."""

import numpy as np

from deccal.protocols import Array, Atoms, State, at_most, ordered, piles_at_zero, unit_of
from deccal_builtins.starts.frames import floor_of

_CELLS = 200_000  # four parameters need no more
_FEWEST_ROWS = 2000


def fit(forecast: Atoms, outcomes: Array, weights: Array) -> State:
    """Member i becomes a + b · centre + (s · spread + t) · zᵢ, where z is the standardised member.

    The four numbers minimise the mean CRPS, which for sorted members xᵢ of weights wᵢ is
    2 Σᵢ wᵢ (1[xᵢ > y] − Fᵢ)(xᵢ − y), where Fᵢ is the weight below xᵢ and half of its own. This is member-by-member
    postprocessing: Van Schaeybroeck and Vannitsem (2015), "Ensemble post-processing using member-by-member approaches".

    Args:
        forecast: Of n numbers.
        outcomes: (n, 1).
        weights: (n,).
    """
    from scipy.optimize import minimize

    means = forecast.mean()
    state = {
        "floor": floor_of(forecast.spread(), outcomes, weights),
        "reach": np.array([means.min(), np.average(means[:, 0], weights=weights), means.max()]),
        "zeros": np.array(float(piles_at_zero(outcomes))),
    }
    some = at_most(max(_FEWEST_ROWS, _CELLS // forecast.weights.shape[1]), len(outcomes))
    forecast = forecast.take(some)
    observed = outcomes[some]
    shares = weights[some] / weights[some].sum()
    means, spreads, values = _standardised(state, forecast)
    members, masses = ordered(values, forecast.weights)
    stays_zero = (np.sort(forecast.outcomes()[..., 0]) == 0) & bool(state["zeros"])
    below = np.cumsum(masses, axis=1) - masses / 2
    masses = masses * shares[:, None]
    unit = float(np.average(np.abs(observed - means)[:, 0], weights=shares)) or float(unit_of(outcomes, weights)[0])
    # Each column is of the order of the errors, so that one tolerance suits every parameter and every unit.
    norms = np.array([1, unit / (means.std() + unit), unit / spreads.mean(), 1])
    shifts = np.c_[np.full(len(observed), unit), means - state["reach"][1]]
    widths = np.c_[spreads, np.full(len(observed), unit)]
    low = outcomes.min()
    high = outcomes.max()

    def objective(steps: Array) -> tuple[float, Array]:
        given = steps * norms
        free = means + shifts @ given[:2, None] + (widths @ given[2:, None]) * members
        # Members beyond every outcome are censored, as they will be at a bound.
        moved = np.where(stays_zero, 0, free.clip(low, high))
        slopes = 2 * masses * ((moved > observed) - below)
        crps = float(np.vdot(slopes, moved - observed))
        slopes *= moved == free  # a censored member does not move
        gradient = np.r_[slopes.sum(axis=1) @ shifts, (slopes * members).sum(axis=1) @ widths]
        return crps / unit, gradient * norms / unit

    bounds = [(None, None), (None, None), (1e-6, None), (0, None)]
    found = minimize(objective, np.array([0, 0, 1 / norms[2], 0]), jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-6)
    return {**state, "coefficients": found.x * norms * [unit, 1, 1, unit]}


def apply(state: State, forecast: Atoms) -> Atoms:
    """The forecast with its members moved as `fit` found."""
    offset, slope, stretch, widening = state["coefficients"]
    low, middle, high = state["reach"]
    means, spreads, values = _standardised(state, forecast)
    # Beyond the calibration range the slope is unknown, so the centre moves with the forecast.
    centre = means + offset + slope * (means.clip(low, high) - middle)
    scale = stretch * spreads + widening
    if state["zeros"]:  # a member that says "none" goes on saying so
        moved = np.where(forecast.outcomes()[..., 0] == 0, 0, centre + scale * values)
        values = moved / scale
        centre = np.zeros_like(centre)
    return Atoms("number", values[..., None], forecast.weights, centre, scale)


def _standardised(state: State, forecast: Atoms) -> tuple[Array, Array, Array]:
    """Means and spreads, (n, 1), and members, (n, k)."""
    means = forecast.mean()
    spreads = np.maximum(forecast.spread(), state["floor"])
    return means, spreads, (forecast.outcomes()[..., 0] - means) / spreads
