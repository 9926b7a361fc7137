"""What follows in closed form from atoms whose labels are independent."""

import numpy as np

from deccal.protocols import Array, cached_spans

_DEVIATIONS = 8  # beyond the mean size, past which no probability is left


def size_chances(atoms: Array, count: int) -> Array:
    """The probability of 0, 1, ... and count − 1 labels: (j, L) to (j, count)."""
    found = np.zeros((len(atoms), count))
    sizes = atoms.sum(axis=1)
    variances = np.vecdot(atoms, 1 - atoms)
    certain = np.flatnonzero((variances == 0) & (sizes < count))
    found[certain, sizes[certain].astype(np.intp)] = 1
    doubtful = np.flatnonzero(variances != 0)
    for span in cached_spans(len(doubtful), count):
        rows = doubtful[span]
        chances = np.zeros((count, len(rows)))
        chances[0] = 1
        for label in np.ascontiguousarray(atoms[rows].T):
            moved = chances * label
            chances -= moved
            chances[1:] += moved[:-1]
        found[rows] = chances.T
    return found


def chances_of_sets(atoms: Array, sets: Array) -> Array:
    """The probability of each of (s, L) sets: (j, L) to (j, s)."""
    absent = np.log((1 - atoms).clip(1e-300))
    used = sets.any(axis=0)
    odds = np.log(atoms[:, used].clip(1e-300)) - absent[:, used]
    logs = absent.sum(axis=1, keepdims=True) + odds @ sets[:, used].T
    return np.where(logs > -600, np.exp(logs.clip(-600, 0)), 0)


def brier_scores(values: Array, weights: Array, outcomes: Array) -> Array:
    """The sum of the Brier scores of each label, each pair of labels, and each event "at most s labels": (n,).

    The atoms are (n, k, L) with (n, k) weights, and the outcomes (n, L).
    """
    of_labels: Array = (((weights[:, None] @ values)[:, 0] - outcomes) ** 2).sum(axis=1)
    return of_labels + _of_pairs(values, weights, outcomes) + _of_sizes(values, weights, outcomes)


def _of_pairs(values: Array, weights: Array, outcomes: Array) -> Array:
    """Half of ‖Σ w θθᵀ − yyᵀ‖² off the diagonal, by whichever Gram matrix is smaller."""
    points = np.concatenate([values, outcomes[:, None]], axis=1)
    masses = np.c_[weights, -np.ones(len(weights))]
    if points.shape[1] < points.shape[2]:
        whole = (masses[:, None] @ (points @ points.swapaxes(1, 2)) ** 2 @ masses[..., None])[:, 0, 0]
    else:
        whole = ((points.swapaxes(1, 2) * masses[:, None] @ points) ** 2).sum(axis=(1, 2))
    diagonal = ((masses[:, None] @ points**2)[:, 0] ** 2).sum(axis=1)
    return np.asarray((whole - diagonal).clip(0) / 2)


def _of_sizes(values: Array, weights: Array, outcomes: Array) -> Array:
    atoms = values.reshape(-1, values.shape[2])
    reach = (atoms.sum(axis=1) + _DEVIATIONS * np.sqrt(np.vecdot(atoms, 1 - atoms).clip(0))).max() + 2
    sizes = outcomes.sum(axis=1, keepdims=True)
    count = int(min(max(reach, sizes.max()), values.shape[2]))
    chances = (weights[:, None] @ size_chances(atoms, count).reshape(*weights.shape, count))[:, 0]
    return np.asarray(((chances.cumsum(axis=1) - (sizes <= np.arange(count))) ** 2).sum(axis=1))
