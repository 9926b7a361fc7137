"""Best responses to one feature. Each action takes an interval, so the optimum is a longest path."""

from collections.abc import Callable

import numpy as np

from deccal.protocols import Array, summed_by

Support = Callable[[Array], Array]
"""From errors G, (..., m), to the largest ⟨r, G⟩ over a family, (...)."""


def cuts_of(values: Array, groups: int, apart: float) -> Array:
    """Rising thresholds that make at most `groups` groups, and part no values within `apart` of each other."""
    ordered = np.sort(values)
    places = np.flatnonzero(np.diff(ordered) > apart)
    if len(places) >= groups:
        even = np.arange(1, groups) * len(values) / groups - 1
        places = np.unique(places[np.searchsorted(places, even).clip(max=len(places) - 1)])
    return np.asarray((ordered[places] + ordered[places + 1]) / 2)


def best_intervals(values: Array, cuts: Array, residual: Array, actions: int, support: Support) -> tuple[float, Array]:
    """The largest gap of a rule that changes action only at `cuts`, and its weights on [value, 1]: (actions, 2)."""
    ends = len(cuts) + 2
    totals = np.zeros((ends, residual.shape[1]))
    totals[1:] = summed_by(np.searchsorted(cuts, values), residual, ends - 1).cumsum(axis=0)
    gains = np.full((2, ends, ends), -np.inf)  # by sign, first group, and group after the last
    for first in range(ends - 1):
        errors = totals[first + 1 :] - totals[first]
        gains[:, first, first + 1 :] = support(np.array([errors, -errors]))
    gains[:, np.arange(ends), np.arange(ends)] = 0  # an action that is never taken
    gap, path = max((_longest(each, min(actions, ends - 1)) for each in gains), key=lambda found: found[0])

    # Lines that grow steeper by 1 at each threshold are each the lowest on one interval.
    thresholds = cuts[[end - 1 for end in sorted(set(path) - {0, ends - 1})]]
    weights = np.c_[-np.arange(len(thresholds) + 1), np.r_[0, thresholds.cumsum()]]
    return gap, np.r_[weights, np.tile(weights[:1] + np.array([0, 1]), (actions - len(weights), 1))]


def _longest(gains: Array, steps: int) -> tuple[float, list[int]]:
    """The best path of `steps` steps from the first end to the last, and the ends that it passes."""
    best = gains[0]
    before = []
    for _ in range(steps - 1):
        through = best[:, None] + gains
        best = through.max(axis=0)
        before.append(through.argmax(axis=0))
    path = [len(gains) - 1]
    for came_from in reversed(before):
        path.append(int(came_from[path[-1]]))
    return float(best[-1]), path
