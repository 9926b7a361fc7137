"""Spending the rest of a budget on whole steps: a knapsack, solved on its core (Pisinger, 1995).

A change's regret is what it adds to the loss and the charge together. Changes then cost their regrets, and the
shadow price of what they leave unspent. The search is exact unless a group outgrows `_CORE_ROWS` or its states.
"""

from typing import Self

import numpy as np
from attrs import astuple, frozen

from deccal.core.arrays import Array, Indices, Selection

_CORE_ROWS = 16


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
        """For each change, its row's place in its group, by the row's least regret."""
        rows, heads, places = np.unique(self.row, return_index=True, return_inverse=True)
        least = np.full(len(rows), np.inf)
        np.minimum.at(least, places, self.regret)
        return np.asarray(_ranks(self.group[heads], least)[places])


def cheapest_rows(changes: Changes) -> Indices:
    """In each group, the rows that can change at least regret."""
    return np.unique(changes.row[changes.turns() < _CORE_ROWS])


def best_changes(
    changes: Changes, left: Array, shadow: Array, bound: Array, close: Array, states: int
) -> tuple[Changes, Array]:
    """At most one change for each row, within what is `left` and cheaper than `bound`; and the new bound.

    That is `close` below the cheapest changes found. Arrays are (groups,).
    A state is a set of changes to the rows that have had their turn. All groups take their turns together.
    """
    turns, bound = changes.turns(), bound.copy()
    group = np.unique(changes.group)
    spend, regret, state = np.zeros(len(group)), np.zeros(len(group)), np.full(len(group), -1)
    parents, made, winner = np.zeros(0, np.intp), np.zeros(0, np.intp), np.full(len(left), -1)
    for turn in range(min(turns.max(initial=-1) + 1, _CORE_ROWS)):
        own = np.flatnonzero((turns == turn) & (changes.regret < bound[changes.group]))
        own = own[np.argsort(changes.group[own], kind="stable")]
        least, counts = np.full(len(left), np.inf), np.bincount(changes.group[own], minlength=len(left))
        np.minimum.at(least, changes.group[own], changes.regret[own])
        alive = np.flatnonzero(regret + least[group] < bound[group])
        alive = alive[_promising(group[alive], spend[alive], regret[alive], left, shadow, states)]
        group, spend, regret, state = group[alive], spend[alive], regret[alive], state[alive]

        old, places = _pairs(group, counts)
        useful = regret[old] + changes.regret[own[places]] < bound[group[old]]
        old, new = old[useful], own[places[useful]]
        whose, spends, regrets = group[old], spend[old] + changes.spend[new], regret[old] + changes.regret[new]
        names = len(made) + np.arange(len(new))
        parents, made = np.r_[parents, state[old]], np.r_[made, new]

        costs = np.where(spends <= left[whose], regrets + shadow[whose] * (left[whose] - spends), np.inf) - close[whose]
        np.minimum.at(bound, whose, costs)
        won = costs == bound[whose]
        winner[whose[won]] = names[won]
        group, spend, regret = np.r_[group, whose], np.r_[spend, spends], np.r_[regret, regrets]
        state = np.r_[state, names]
    chosen = [np.zeros(0, np.intp)]
    while len(winner := winner[winner >= 0]):
        chosen.append(made[winner])
        winner = parents[winner]
    return changes.take(np.concatenate(chosen)), bound


def _promising(group: Indices, spend: Array, regret: Array, left: Array, shadow: Array, most: int) -> Indices:
    """The states that no other beats on both spending and loss; of too many, those nearest to the budget."""
    order = np.lexsort((spend, group))
    # Complex numbers compare by their real part first, so each group's running minimum starts anew.
    losses = (1j * (regret - shadow[group] * spend) - group)[order]
    kept: Indices = order[np.r_[True, losses[1:] < np.minimum.accumulate(losses)[:-1]][: len(order)]]
    if np.bincount(own := group[kept]).max(initial=0) <= most:
        return kept
    return kept[_ranks(own, regret[kept] + shadow[own] * np.abs(left[own] - spend[kept])) < most]


def _pairs(group: Indices, counts: Indices) -> tuple[Indices, Indices]:
    """Each state beside each of its group's options, which are sorted by group and number `counts`."""
    sizes = counts[group]
    states = np.repeat(np.arange(len(group)), sizes)
    return states, np.arange(len(states)) + (np.cumsum(counts)[group] - np.cumsum(sizes))[states]


def _ranks(group: Indices, values: Array) -> Indices:
    """Each value's place in its group, from the least."""
    order, ranks = np.lexsort((values, group)), np.empty(len(group), np.intp)
    ranks[order] = np.arange(len(group)) - np.searchsorted(group[order], group[order])
    return ranks
