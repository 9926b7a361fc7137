"""Spending the rest of a budget on whole steps: a multiple-choice knapsack, by dynamic programming on its core.

A change's regret is its reduced cost: what it adds to the loss and the charge together. Changes then cost their
regrets, and the shadow price of what they leave unspent. The search is exact unless a group outgrows `_CORE_ROWS` or
its states. See Pisinger (1995), "A minimal algorithm for the multiple-choice knapsack problem".
"""

from typing import Self

import numpy as np
from attrs import astuple, frozen

from deccal.protocols import Array, Indices, Selection

_CORE_ROWS = 16
_UNCHANGED = -1  # the node of a state that has made no change


@frozen(eq=False)
class Changes:
    """Other orders that rows could take. All are (j,)."""

    row: Indices
    group: Indices
    order: Array
    spend: Array  # more than now
    regret: Array

    def take(self, some: Selection) -> Self:
        return type(self)(*(each[some] for each in astuple(self, recurse=False)))

    def turns(self) -> Indices:
        """For each change, its row's rank in its group, by the row's least regret."""
        rows, firsts, places = np.unique(self.row, return_index=True, return_inverse=True)
        least = np.full(len(rows), np.inf)
        np.minimum.at(least, places, self.regret)
        return np.asarray(_ranks(self.group[firsts], least)[places])


@frozen(eq=False)
class _States:
    """Sets of changes, with at most one for each row that has had its turn. All are (s,)."""

    group: Indices
    spend: Array
    regret: Array
    node: Indices  # its last change, in the tree of all changes made

    def take(self, some: Selection) -> "_States":
        return _States(self.group[some], self.spend[some], self.regret[some], self.node[some])

    def join(self, other: "_States") -> "_States":
        pairs = zip(astuple(self, recurse=False), astuple(other, recurse=False), strict=True)
        return _States(*map(np.concatenate, pairs))


def core_rows(changes: Changes) -> Indices:
    """In each group, the rows that can change at least regret."""
    return np.unique(changes.row[changes.turns() < _CORE_ROWS])


def best_changes(
    changes: Changes, left: Array, shadow: Array, bound: Array, tolerance: Array, most_states: int
) -> tuple[Changes, Array]:
    """The cheapest changes, at most one for each row. All groups are searched together, a row of each at a time.

    Args:
        changes: Those to choose from.
        left: What each group may still spend, (groups,).
        shadow: Each group's shadow price, (groups,).
        bound: What a group's changes must cost less than, (groups,).
        tolerance: The least saving that counts, (groups,).
        most_states: How many partial solutions each group keeps.

    Returns:
        The changes to make, and a new bound that lies `tolerance` below their cost.
    """
    turns = changes.turns()
    bound = bound.copy()
    groups = np.unique(changes.group)
    states = _States(groups, np.zeros(len(groups)), np.zeros(len(groups)), np.full(len(groups), _UNCHANGED))
    # The tree of changes made: each node's parent and its change, and each group's best node.
    parents = np.zeros(0, np.intp)
    made = np.zeros(0, np.intp)
    winners = np.full(len(left), _UNCHANGED)
    for turn in range(min(turns.max(initial=-1) + 1, _CORE_ROWS)):
        options = np.flatnonzero((turns == turn) & (changes.regret < bound[changes.group]))
        options = options[np.argsort(changes.group[options], kind="stable")]
        least = np.full(len(left), np.inf)
        np.minimum.at(least, changes.group[options], changes.regret[options])
        states = states.take(np.flatnonzero(states.regret + least[states.group] < bound[states.group]))
        states = states.take(_undominated(states, left, shadow, most_states))

        old, places = _pairs(states.group, np.bincount(changes.group[options], minlength=len(left)))
        useful = states.regret[old] + changes.regret[options[places]] < bound[states.group[old]]
        before = states.take(old[useful])
        added = options[places[useful]]
        nodes = len(made) + np.arange(len(added))
        new = _States(before.group, before.spend + changes.spend[added], before.regret + changes.regret[added], nodes)
        parents = np.r_[parents, before.node]
        made = np.r_[made, added]

        unspent = left[new.group] - new.spend
        costs = np.where(unspent >= 0, new.regret + shadow[new.group] * unspent, np.inf) - tolerance[new.group]
        np.minimum.at(bound, new.group, costs)
        won = costs == bound[new.group]
        winners[new.group[won]] = nodes[won]
        states = states.join(new)
    return changes.take(made[_with_ancestors(winners, parents)]), bound


def _with_ancestors(nodes: Indices, parents: Indices) -> Indices:
    """These nodes, and all on their ways to the root."""
    found = [nodes[nodes != _UNCHANGED]]
    while len(found[-1]):
        above = parents[found[-1]]
        found.append(above[above != _UNCHANGED])
    return np.concatenate(found)


def _undominated(states: _States, left: Array, shadow: Array, most: int) -> Indices:
    """The states that no other beats on both spending and loss; of too many, those nearest to the budget."""
    order = np.lexsort((states.spend, states.group))
    # Complex numbers compare by their real part first, so each group's running minimum starts anew.
    losses = (1j * (states.regret - shadow[states.group] * states.spend) - states.group)[order]
    is_lowest_yet = np.ones(len(order), bool)
    is_lowest_yet[1:] = losses[1:] < np.minimum.accumulate(losses)[:-1]
    kept: Indices = order[is_lowest_yet]
    group = states.group[kept]
    if np.bincount(group).max(initial=0) <= most:
        return kept
    distances = states.regret[kept] + shadow[group] * np.abs(left[group] - states.spend[kept])
    return kept[_ranks(group, distances) < most]


def _pairs(group: Indices, counts: Indices) -> tuple[Indices, Indices]:
    """Each state beside each of its group's options, which are sorted by group and number `counts`."""
    sizes = counts[group]
    states = np.repeat(np.arange(len(group)), sizes)
    return states, np.arange(len(states)) + (np.cumsum(counts)[group] - np.cumsum(sizes))[states]


def _ranks(group: Indices, values: Array) -> Indices:
    """Each value's place in its group, from the least."""
    order = np.lexsort((values, group))
    ranks = np.empty(len(group), np.intp)
    ranks[order] = np.arange(len(group)) - np.searchsorted(group[order], group[order])
    return ranks
