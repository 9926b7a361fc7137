"""Sums that every past outcome kept, as shares that add up to 1 do, or parts beside their total."""

import numpy as np

from deccal.protocols import Array, Mask, State

_SLACK = 0.03  # of a usual error. Outcomes are often rounded
_ROWS_PER_DIMENSION = 3  # among fewer rows, some sum is constant by chance
_USUAL_LEVEL = 0.8
_PROJECTIONS = 8


def fit(outcomes: Array, errors: Array) -> State:
    """Each a and b for which a · y = b in all (n, d) outcomes, to within a small share of their (n, d) errors."""
    count, dimensions = outcomes.shape
    unit = np.quantile(np.abs(errors), _USUAL_LEVEL, axis=0)
    varies = (np.ptp(outcomes, axis=0) > 0) & (unit > 0)
    if count < _ROWS_PER_DIMENSION * (dimensions + 1) or varies.sum() < 2:
        return {}
    mean = outcomes.mean(axis=0)
    _, sizes, axes = np.linalg.svd((outcomes - mean)[:, varies] / unit[varies], full_matrices=False)
    holds = sizes < _SLACK * np.sqrt(count)
    sums = np.zeros((holds.sum(), dimensions))
    sums[:, varies] = axes[holds] / unit[varies]
    return {"sums": sums, "totals": sums @ mean} if holds.any() else {}


def kept(state: State, outcomes: Array, scale: Array, is_amount: Mask) -> Array:
    """The nearest (n, k, d) outcomes that keep the sums, by distances in each row's (n, d) scale.

    The (d,) dimensions that are amounts stay at or above zero, and their zeros stay, by alternating projections.
    """
    sums = state["sums"]
    reach = sums * scale[:, None] ** 2
    moves = np.linalg.pinv(reach @ sums.T, hermitian=True) @ reach
    stays_zero = (outcomes == 0) & is_amount
    for _ in range(_PROJECTIONS if is_amount.any() else 1):
        outcomes = outcomes - (outcomes @ sums.T - state["totals"]) @ moves
        outcomes[stays_zero | ((outcomes < 0) & is_amount)] = 0
    return outcomes
