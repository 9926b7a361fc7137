"""Cores: the sets of labels that several rows had, alone or among others. A model stores no other set."""

import numpy as np
from attrs import frozen

from deccal.protocols import Array, Indices, Mask

FEWEST_ROWS = 3  # a set that fewer rows had would give those rows away
_MOST_WHOLE = 300
_MOST_SINGLES = 200
_MOST_PAIRS = 150
_LEAST_SURPRISE = 4.0  # nats, by which a pair must be commoner than if its labels were independent
_SIZE_LEVELS = np.linspace(0, 0.98, 8)


@frozen(eq=False)
class Cores:
    sets: Array
    """(K, L) zeros and ones. The first is empty."""
    exactly: Array
    """(K,): the weight of the rows that had just this set, or 0 if they were too few."""
    within: Array
    """(K,): the weight of the rows whose set contains it."""


def cores_of(outcomes: Array, weights: Array) -> Cores:
    """The commonest whole sets, the commonest labels, and groups of labels that come together."""
    distinct, rows, masses = distinct_sets(outcomes, weights)
    whole = distinct[_commonest(rows, masses, _MOST_WHOLE)]
    singles = np.eye(outcomes.shape[1])[_commonest(rows @ distinct, masses @ distinct, _MOST_SINGLES)]
    offered = np.vstack([np.zeros(outcomes.shape[1]), whole, singles, *_groups(distinct, rows)])
    sets = distinct_sets(offered, np.ones(len(offered)))[0]
    is_inside = are_inside(sets, distinct)
    is_equal = is_inside & (sets.sum(axis=1)[:, None] == distinct.sum(axis=1))
    return Cores(sets, is_equal @ (masses * (rows >= FEWEST_ROWS)), is_inside @ masses)


def common_sets(outcomes: Array, weights: Array, most: int) -> Array:
    """At most `most` of the sets that enough rows had, the commonest first."""
    distinct, rows, masses = distinct_sets(outcomes, weights)
    return np.asarray(distinct[_commonest(rows, masses, most)])


def common_pairs(outcomes: Array, most: int, fewest_rows: int) -> Indices:
    """At most `most` of the pairs of labels that so many rows had, the commonest first: (2, pairs)."""
    together = np.triu(outcomes.T @ outcomes, 1)
    commonest = np.argsort(-together, axis=None, kind="stable")[: min(most, np.sum(together >= fewest_rows))]
    return np.array(np.unravel_index(commonest, together.shape))


def usual_sizes(sizes: Array) -> Array:
    """A few of the (n,) numbers of labels that rows had, rising and evenly spread over the rows."""
    return np.unique(np.quantile(sizes, _SIZE_LEVELS, method="lower"))


def without_repeats(sets: Array) -> Array:
    """The first of each distinct row, in their order."""
    return sets[np.sort(np.unique(sets, axis=0, return_index=True)[1])]


def distinct_sets(sets: Array, weights: Array) -> tuple[Array, Array, Array]:
    """The distinct rows of (n, L) zeros and ones, in a fixed order; how many rows each has; and their weight."""
    packed = np.packbits(sets.astype(bool), axis=1)
    keys = np.ascontiguousarray(packed).view(f"V{packed.shape[1]}")[:, 0]
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    return sets[firsts], np.bincount(places).astype(np.float64), np.asarray(np.bincount(places, weights), np.float64)


def are_inside(cores: Array, sets: Array) -> Mask:
    """Whether each of (K, L) cores is part of each of (n, L) sets: (K, n)."""
    return np.asarray(cores.astype(np.float32) @ (1 - sets.astype(np.float32)).T == 0)


def _commonest(rows: Array, masses: Array, most: int) -> np.ndarray:
    order = np.argsort(-masses, kind="stable")
    return order[rows[order] >= FEWEST_ROWS][:most]


def _groups(distinct: Array, rows: Array) -> list[Array]:
    """Pairs that are surprisingly common, each also with the labels that most of its rows have."""
    together = (distinct.T * rows) @ distinct
    expected = np.outer(np.diag(together), np.diag(together)) / rows.sum()
    first, second = np.nonzero(np.triu((together >= FEWEST_ROWS) & (together > expected), 1))
    seen = together[first, second]
    surprise = seen * np.log(seen / expected[first, second]) - seen + expected[first, second]
    groups = []
    for pair in np.argsort(-surprise, kind="stable")[: min(_MOST_PAIRS, np.sum(surprise > _LEAST_SURPRISE))]:
        group = np.zeros(distinct.shape[1])
        group[[first[pair], second[pair]]] = 1
        has_pair = distinct[:, first[pair]] * distinct[:, second[pair]] > 0
        grown = (rows[has_pair] @ distinct[has_pair] > seen[pair] / 2).astype(np.float64)
        groups.append(group)
        if are_inside(grown[None], distinct[has_pair])[0] @ rows[has_pair] >= FEWEST_ROWS:
            groups.append(grown)
    return groups
