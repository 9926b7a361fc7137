"""A distribution over label sets: a core, and beside it other labels that come independently.

With u the row's repaired logits, P(y) ∝ exp(yᵀu) Σ over cores s ⊆ y and levels v of exp(θ(v, s) + b(v) |y − s| + g(v)).
At the first level b is −∞, so y is the core itself. The empty core alone gives independent labels.
"""

import numpy as np

from deccal.protocols import Array, State, softmax

SUREST = 14.0  # a logit: a probability of 0 or 1 counts as about one in a million from it
KNOTS = np.array([-SUREST, -9, -6, -4, -2, 0, 2, 4, 6, 9, SUREST])
SUMMARIES = 2
_CELLS = 6400  # that one row's atoms take,
_FEWEST_ATOMS = 32  # within these bounds
_MOST_ATOMS = 128
_REACH = 7.0  # of the logits, as far as they speak of other labels


def logits_of(probabilities: Array) -> Array:
    from scipy.special import logit

    return np.asarray(logit(probabilities.clip(0, 1)).clip(-SUREST, SUREST))


def features_of(logits: Array, covariates: Array) -> Array:
    """What may speak of any label: `SUMMARIES` of the forecast's size, the (n, c) covariates, and all the logits."""
    from scipy.special import expit

    near = logits.clip(-_REACH, _REACH)
    return np.column_stack([np.log(expit(near).sum(axis=1)), softplus(near).sum(axis=1), covariates, near])


def softplus(logits: Array) -> Array:
    """log(1 + exp(x)), several times quicker than `np.logaddexp`."""
    return np.asarray(np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits))))


def mixture(state: State, probabilities: Array, covariates: Array) -> tuple[Array, Array]:
    """Each row's likeliest components as their labels' probabilities, (n, k, L), and their weights, (n, k).

    The last stands for all that are left out, so each label's probability is exact.
    """
    from scipy.special import expit

    logits = logits_of(probabilities)
    features = features_of(logits, covariates).clip(state["lowest"], state["highest"])
    repaired = np.interp(logits, KNOTS, state["curve"]) + state["slopes"] * logits + state["shifts"]
    repaired += features[:, : len(state["effects"])] @ state["effects"]
    cores = state["cores"].astype(np.float64)
    others = repaired + np.r_[-np.inf, state["noise"]][:, None, None]  # (V, n, L)
    free = softplus(others)
    scores = (repaired - free) @ cores.T + state["log weights"][:, None]
    scores += (free.sum(axis=2) + state["gates"] @ features[:, :SUMMARIES].T)[..., None]
    weights = softmax(scores.transpose(1, 0, 2).reshape(len(logits), -1))
    chances = expit(others)
    by_level = weights.reshape(len(logits), len(others), -1).transpose(1, 0, 2)
    in_core = by_level @ cores
    means = (in_core + (by_level.sum(axis=2, keepdims=True) - in_core) * chances).sum(axis=0)

    count = min(int(np.clip(_CELLS // logits.shape[1], _FEWEST_ATOMS, _MOST_ATOMS)), weights.shape[1])
    kept = np.sort(np.argpartition(-weights, count - 1, axis=1)[:, :count], axis=1)
    rows = np.arange(len(logits))[:, None]
    shares = weights[rows, kept]
    last = rows[:, 0], shares.argmin(axis=1)
    level, core = np.divmod(kept, len(cores))
    values = chances[level, rows]
    values[cores.astype(bool)[core]] = 1
    shares[last] = 0
    rest = (1 - shares.sum(axis=1)).clip(0)
    values[last] = ((means - (shares[:, None] @ values)[:, 0]) / rest.clip(1e-12)[:, None]).clip(0, 1)
    shares[last] = rest
    return values, shares
