"""What trees learn poorly: many weak straight lines, and an effect for each of thousands of categories.

Both are shrunk, as far as held-out rows ask.
"""

import numpy as np

from deccal.protocols import Array
from deccal_builtins.starts.boosted.problem import Codes, Problem

_RIDGES = 4.0 ** np.arange(1, 8)  # in rows
_CATEGORY_RIDGES = 3.0 ** np.arange(-1, 6)  # in units of curvature
_NEWTON_STEPS, _LARGEST_STEP = 3, 2.0
_MOST_EFFECTS = 5_000_000


def fit_lines(problem: Problem, columns: Array, margins: Array) -> Array:
    """Each fold's slopes on standardised (n, p) columns, by one Newton step of ridge regression: (folds, p, m)."""
    systems = []
    for fold in range(problem.count):
        _, slopes, curvatures = problem.pulls(fold, margins[fold])
        shape = curvatures.sum(axis=0) / curvatures.sum()  # one system serves all margins, each in its own scale
        sizes, axes = np.linalg.eigh(columns.T @ (columns * curvatures.sum(axis=1, keepdims=True)))
        systems.append((axes, np.outer(sizes, shape), -axes.T @ (columns.T @ slopes), curvatures.mean()))
    tried = [
        np.array([axes @ (pull / (sizes + ridge * usual)) for axes, sizes, pull, usual in systems]) for ridge in _RIDGES
    ]
    return min([0 * tried[0], *tried], key=lambda lines: problem.loss(margins + columns @ lines))


def fit_effects(problem: Problem, codes: Codes, margins: Array) -> Array:
    """Each fold's effect of each category: (folds, categories + 1, m). The last is for the code -1."""
    from scipy.sparse import csr_array

    count, rows = codes.max() + 2, np.arange(len(codes))
    best = np.zeros((problem.count, count if count * margins.shape[2] <= _MOST_EFFECTS else 1, margins.shape[2]))
    if best.shape[1] < count:
        return best
    members = csr_array((np.ones(len(codes)), (codes % count, rows)), shape=(count, len(codes)))
    effects, least = best.copy(), problem.loss(margins)
    for ridge in _CATEGORY_RIDGES[::-1]:  # each begins where the last ended
        for fold in [*range(problem.count)] * _NEWTON_STEPS:
            _, slopes, curvatures = problem.pulls(fold, margins[fold] + effects[fold, codes])
            step = (members @ slopes + ridge * effects[fold]) / (members @ curvatures + ridge)
            effects[fold] -= step.clip(-_LARGEST_STEP, _LARGEST_STEP)
        if (loss := problem.loss(margins + effects[:, codes])) >= least:
            break
        best, least = effects.copy(), loss
    return best


def effects_at(effects: Array, codes: Codes) -> Array:
    """One fold's (categories + 1, m) effects for each row. A category that it never saw counts as missing."""
    return np.asarray(effects[np.where(codes < len(effects) - 1, codes, -1)])
