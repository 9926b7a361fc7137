"""How the adaptive tracker forgets."""

import numpy as np

from deccal.protocols import Array, Resolved, State, Tracked

HALF_LIVES = np.array([1.0, 8.0, 64.0, 512.0])  # in periods
FADES = 0.5 ** (1 / HALF_LIVES)
_LONGEST = 2000.0  # periods: how far back trust is learnt, at most
_POWER = 64.0  # the least lead is not a sum, but the sum of this power of their inverses all but gives it


def begun() -> dict[str, Array]:
    """The clock: how many periods have been learnt, and the least that the latest forecasts lay ahead."""
    return {"periods": np.zeros(1), "lead": np.ones(1)}


def freshness(state: State, rows: Tracked) -> Array:
    """How much is left of each half-life's state at each row's time: (n, half-lives).

    The usual delay of outcomes does not count, since the trust in each half-life was learnt under it.
    """
    return np.asarray(FADES ** (rows.ahead - state["lead"]).clip(0)[:, None])


def sums(rows: Tracked, resolved: Resolved) -> dict[str, Array]:
    nearness = np.array([resolved.share @ rows.ahead**-_POWER])
    return {"periods": resolved.share.sum(keepdims=True), "rows": np.array([len(rows.ahead)]), "nearness": nearness}


def advanced(state: State, new: State) -> tuple[dict[str, Array], float]:
    """The clock after new periods, and how much to keep of what has been learnt.

    A period's weight grows in proportion to its rank, so there is no window to choose.
    """
    periods = np.minimum(state["periods"] + new["periods"], np.maximum(_LONGEST, new["periods"]))
    lead = np.rint(np.maximum(new["nearness"], 1e-300) ** (-1 / _POWER))
    return {"periods": periods, "lead": lead}, float(1 - new["periods"][0] / periods[0])


def least(gram: Array, target: Array) -> Array:
    """The x ≥ 0 that makes xᵀ·gram·x / 2 − targetᵀx least."""
    from scipy.optimize import nnls

    root = np.linalg.cholesky(gram)
    return np.asarray(nnls(root.T, np.linalg.solve(root, target), maxiter=200)[0])
