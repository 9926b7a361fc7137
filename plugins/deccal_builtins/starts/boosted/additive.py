"""What trees learn poorly: many weak straight lines, and an effect for each of thousands of categories.

Both are shrunk, by a ridge that is chosen on held-out rows.
"""

from itertools import product

import numpy as np

from deccal.protocols import Array, Indices
from deccal_builtins.starts.boosted.problem import Problem

_RIDGES = 4.0 ** np.arange(1, 8)  # in rows
_CATEGORY_RIDGES = 3.0 ** np.arange(-1, 6)  # in units of curvature
_FEWEST_ROWS = 3  # a rarer category gets no effect, which would be the error of a row that it names
_NEWTON_STEPS = 3
_LARGEST_STEP = 2.0
_MOST_EFFECTS = 5_000_000


def fit_lines(problem: Problem, columns: Array, margins: Array) -> Array:
    """Each fold's slopes on standardised (n, p) columns, by one Newton step of ridge regression: (folds, p, m)."""
    systems = []
    for fold in range(problem.count):
        _, slopes, curvatures = problem.derivatives(fold, margins[fold])
        shape = curvatures.sum(axis=0) / curvatures.sum()  # one system serves all margins, each in its own scale
        sizes, axes = np.linalg.eigh(columns.T @ (columns * curvatures.sum(axis=1, keepdims=True)))
        systems.append((axes, np.outer(sizes, shape), -axes.T @ (columns.T @ slopes), curvatures.mean()))
    tried = [
        np.array([axes @ (gradient / (sizes + ridge * usual)) for axes, sizes, gradient, usual in systems])
        for ridge in _RIDGES
    ]
    return min([np.zeros_like(tried[0]), *tried], key=lambda lines: problem.loss(margins + columns @ lines))


def fit_effects(problem: Problem, codes: Indices, margins: Array) -> Array:
    """Each fold's effect of each category: (folds, categories + 1, m). The last is for the code -1.

    Each Newton step takes an effect e to e − (Σ g + λ e) / (Σ h + λ), over its rows' slopes g and curvatures h.
    The ridge λ falls for as long as the held-out loss does.
    """
    from scipy.sparse import csr_array

    count = codes.max() + 2
    rows = np.arange(len(codes))
    if count * margins.shape[2] > _MOST_EFFECTS:
        return np.zeros((problem.count, 1, margins.shape[2]))
    best = np.zeros((problem.count, count, margins.shape[2]))
    is_counted = np.bincount(codes % count)[codes % count] >= _FEWEST_ROWS
    members = csr_array((is_counted.astype(np.float64), (codes % count, rows)), shape=(count, len(codes)))
    effects = best.copy()
    least = problem.loss(margins)
    for ridge in _CATEGORY_RIDGES[::-1]:  # each begins where the last ended
        for _, fold in product(range(_NEWTON_STEPS), range(problem.count)):
            _, slopes, curvatures = problem.derivatives(fold, margins[fold] + effects[fold, codes])
            step = (members @ slopes + ridge * effects[fold]) / (members @ curvatures + ridge)
            effects[fold] -= step.clip(-_LARGEST_STEP, _LARGEST_STEP)
        loss = problem.loss(margins + effects[:, codes])
        if loss >= least:
            break
        best = effects.copy()
        least = loss
    return best


def effects_at(effects: Array, codes: Indices) -> Array:
    """One fold's (categories + 1, m) effects for each row. A category that it never saw counts as missing."""
    return np.asarray(effects[np.where(codes < len(effects) - 1, codes, -1)])
