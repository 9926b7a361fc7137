"""Figures by key, such as sums for each series. Only keys that occur take room, and parts can be joined."""

from collections.abc import Callable, Sequence
from typing import Self, cast

import numpy as np
from attrs import evolve, frozen

from deccal.core.arrays import Array, Indices, Selection, summed_by
from deccal.data.keys import Keys
from deccal.data.rows import B, Rows


@frozen(eq=False)
class Keyed:
    """One entry for each distinct combination of the keys, in their order."""

    keys: tuple[np.ndarray, ...]  # (n,) each
    sums: Array  # (n, ...)
    least: Array  # (n, ·): figures of which the least is kept
    labels: Keys | None = None  # (n,): a name for each entry

    @classmethod
    def of(
        cls, keys: Sequence[np.ndarray], sums: Array, least: Array | None = None, labels: Keys | None = None
    ) -> Self:
        """From rows, whose keys may repeat."""
        order = np.lexsort(keys[::-1])
        least = np.zeros((len(order), 0)) if least is None else least
        is_first = np.arange(len(order)) == 0
        for key in keys:
            is_first[1:] |= key[order[1:]] != key[order[:-1]]
        rows = cls(tuple(keys), sums, least, labels)
        heads = order[is_first]
        if is_first.all():
            return rows.take(order)
        entry = np.empty(len(order), np.intp)
        entry[order] = np.cumsum(is_first) - 1
        lowest = np.minimum.reduceat(least[order], np.flatnonzero(is_first))
        return evolve(rows.take(heads), sums=summed_by(entry, sums, len(heads)), least=lowest)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        return cls.of(
            [np.concatenate(each) for each in zip(*(part.keys for part in parts), strict=True)],
            np.concatenate([each.sums for each in parts]),
            np.concatenate([each.least for each in parts]),
            None if parts[0].labels is None else np.concatenate([cast(Keys, each.labels) for each in parts]),
        )

    def __len__(self) -> int:
        return len(self.sums)

    def take(self, rows: Selection) -> Self:
        labels = None if self.labels is None else self.labels[rows]
        return type(self)(tuple(each[rows] for each in self.keys), self.sums[rows], self.least[rows], labels)

    def dense(self, count: int) -> Array:
        """The sums, if the one key is a code below `count`: (count, ...)."""
        sums = np.zeros((count, *self.sums.shape[1:]))
        sums[self.keys[0]] = self.sums
        return sums


def keyed(rows: Rows[B], function: Callable[[B], Keyed]) -> Keyed:
    """Over rows that are known not to be empty."""
    return cast(Keyed, rows.fold(function, Keyed.join))


def total_by(rows: Rows[B], function: Callable[[B], tuple[Indices, Array]], count: int) -> Array:
    """`summed_by` over all rows, for a function that gives a block's codes and terms."""

    def sums(block: B) -> Keyed:
        codes, terms = function(block)
        return Keyed.of([codes], terms)

    return keyed(rows, sums).dense(count)
