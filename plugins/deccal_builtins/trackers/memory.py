"""How the adaptive tracker forgets, and how far it trusts what it remembers."""

import numpy as np

from deccal.protocols import Array, Resolved, State, Tracked

HALF_LIVES = np.array([1.0, 8.0, 64.0, 512.0])  # in periods
FADES = 0.5 ** (1 / HALF_LIVES)
SPEEDS = len(HALF_LIVES)
_LONGEST = 2000.0  # periods: how far back trust is learnt, at most
_POWER = 64.0  # the least lead is not a sum, but the sum of this power of their inverses all but gives it
_FARTHEST = 1000.0  # periods ahead, as long as a path can be. Beyond that, even what has lasted fades
_FIRM = 1e3


def begun() -> dict[str, Array]:
    """The clock: the periods learnt; and how far ahead the latest rows, and their origin's first, lay."""
    return {"periods": np.zeros(1), "lead": np.ones(1), "ahead": np.full(1, _FARTHEST)}


def freshness(state: State, ahead: Array) -> Array:
    """How much is left of each half-life's state so many periods ahead: (n,) to (n, half-lives).

    The usual delay of outcomes does not count, since the trust in each half-life was learnt under it.
    """
    return np.asarray(FADES ** (ahead - state["lead"]).clip(0)[:, None])


def spans_ahead(state: State, ahead: Array) -> Array:
    """How many times the periods learnt lie ahead, up to where `relevance` takes over: (n,) twice."""
    return np.asarray((ahead - state["lead"]).clip(0, _FARTHEST) / np.maximum(state["periods"], 1))


def relevance(ahead: Array) -> Array:
    """How much is left of what has lasted: (n,) twice."""
    return np.asarray(FADES[-1] ** (ahead - _FARTHEST).clip(0))


def lasting_part(means: Array, lasting: Array, fresh: Array) -> Array:
    """What is kept of means that have faded to `fresh`, because they agree with what is `lasting`."""
    return np.asarray((1 - fresh) * agreed(means, lasting))


def agreed(one: Array, other: Array) -> Array:
    """Whichever is nearer to zero, or zero if their signs differ."""
    return np.asarray(np.minimum(np.maximum(one, np.minimum(other, 0)), np.maximum(other, 0)))


def sums(rows: Tracked, resolved: Resolved) -> dict[str, Array]:
    nearness = np.array([resolved.share @ rows.ahead**-_POWER])
    return {"periods": resolved.share.sum(keepdims=True), "rows": np.array([len(rows.ahead)]), "nearness": nearness}


def advanced(state: State, new: State) -> tuple[dict[str, Array], float]:
    """The clock after new periods, and how much to keep of what has been learnt.

    A period's weight grows in proportion to its rank, so there is no window to choose.
    """
    periods = np.minimum(state["periods"] + new["periods"], np.maximum(_LONGEST, new["periods"]))
    ahead = np.rint(np.maximum(new["nearness"], 1e-300) ** (-1 / _POWER))
    lead = np.where(ahead > state["ahead"], state["lead"], ahead)  # they lie ever further ahead until the next origin
    return {"periods": periods, "lead": lead, "ahead": ahead}, float(1 - new["periods"][0] / periods[0])


def least(gram: Array, target: Array) -> Array:
    """The x ≥ 0 that makes xᵀ·gram·x / 2 − targetᵀx least."""
    from scipy.linalg import lapack
    from scipy.optimize import nnls

    root = lapack.dpotrf(gram + 1e-12 * np.trace(gram) * np.eye(len(gram)))[0]
    return np.asarray(nnls(root, lapack.dtrtrs(root, target, trans=1)[0], maxiter=200)[0])


def least_within(gram: Array, target: Array, groups: Array, most: float) -> Array:
    """As `least`, where the entries that each row of `groups` marks add up to at most `most`."""
    found = least(gram, target)
    full = np.zeros(len(groups), bool)
    while (exceeding := (groups @ found > most) & ~full).any():
        full |= exceeding
        firm = _FIRM * np.trace(gram)
        found = least(gram + firm * groups[full].T @ groups[full], target + firm * most * groups[full].sum(axis=0))
    return np.asarray(found / (groups.T @ (groups @ found / most).clip(1)))
