"""Which rows are held out from which."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Self

import numpy as np
from attrs import evolve, frozen
from numpy.random import Generator

from deccal.core.arrays import Array, Indices, Mask
from deccal.core.errors import warn
from deccal.data.batch import Batch

FOLDS = 4
_LATER = (0.4, 0.6, 0.8)  # with time, where each held-out stretch begins
_STRETCHES = 12  # of time, which are dealt to the folds in turn


@frozen(eq=False)
class Fold:
    train: Indices
    test: Indices
    later: bool = False
    """Whether the test rows come after the training rows."""


def folds_of(batch: Batch, rng: Generator) -> list[Fold]:
    """Random folds that keep groups whole; with several times, later rows held out from earlier ones."""
    if batch.time is None or not np.ptp(batch.time):
        return partition(evolve(batch, time=None), rng)
    if batch.origin is not None:
        folds = _after_origins(batch, batch.time, batch.origin, rng)
        if folds:
            return folds
        warn(
            "No outcome was known by the origin of any row, so the fit is tested on later times alone, which may "
            "flatter it. Give forecasts from several origins.",
            code="one-origin",
            role="origin",
        )
    second = batch.time[batch.time > batch.time.min()].min()  # the first time is never held out
    cuts = np.unique([*np.maximum(np.quantile(batch.time, _LATER, method="higher"), second), np.inf])
    sides = [(batch.time < begin, (batch.time >= begin) & (batch.time < end)) for begin, end in pairwise(cuts)]
    return _folds([apart(batch, *each, rng) for each in sides][::-1], later=True)


def _after_origins(batch: Batch, time: Array, origin: Array, rng: Generator) -> list[Fold]:
    """Each stretch of origins learns only from outcomes that were known at its first. The latest comes first."""
    earliest = origin[origin >= time.min()].min(initial=np.inf)
    cuts = np.unique([*np.maximum(np.quantile(origin, _LATER, method="higher"), earliest), np.inf])
    sides = [(time <= begin, (origin >= begin) & (origin < end)) for begin, end in pairwise(cuts)]
    return _folds([apart(batch, *each, rng) for each in sides][::-1], later=True)


@frozen(eq=False)
class Dealer:
    """A fold for every row of a sample, so that a start can give each a forecast that never saw it."""

    units: np.ndarray  # sorted: the groups, or else the times, or else the rows
    folds: Indices
    by_time: bool

    @classmethod
    def of(cls, sample: Batch, held: Sequence[Fold], rng: Generator) -> Self:
        """Random folds stay as they are. With time, short stretches are dealt in turn, so that each fold spans all."""
        by_time = any(fold.later for fold in held)
        units, unit = np.unique(_units(sample, by_time), return_inverse=True)
        folds = np.zeros(len(units), np.intp)
        if sample.time is None or not by_time:
            for place, fold in enumerate(held):
                folds[unit[fold.test]] = place
        else:
            order = np.lexsort((rng.random(len(units)), np.bincount(unit, sample.time) / np.bincount(unit)))
            folds[order] = np.arange(len(units)) * min(_STRETCHES, len(units)) // len(units) % FOLDS
        return cls(units, folds, by_time)

    def __call__(self, batch: Batch) -> Indices:
        """-1 for a row that shares nothing with the sample."""
        own = _units(batch, self.by_time)
        place = np.searchsorted(self.units, own).clip(max=len(self.units) - 1)
        return np.where(self.units[place] == own, self.folds[place], -1)


def _units(batch: Batch, by_time: bool) -> np.ndarray:
    """What must stay in one fold: (n,)."""
    if batch.groups is not None:
        return batch.groups
    return batch.time if by_time and batch.time is not None else batch.row


def partition(batch: Batch, rng: Generator, count: int = FOLDS) -> list[Fold]:
    """Folds that hold out each row once. With time they are stretches, which keep each time whole."""
    if batch.time is not None:
        cuts = np.quantile(batch.time, np.arange(1, count) / count, method="higher")
        fold = np.searchsorted(cuts, batch.time, side="right")
    else:
        unit = np.unique(batch.row if batch.groups is None else batch.groups, return_inverse=True)[1]
        fold = (rng.permutation(unit.max() + 1) % count)[unit]
    return _folds([(fold != each, fold == each) for each in range(count)])


def apart(batch: Batch, earlier: Mask, later: Mask, rng: Generator) -> tuple[Mask, Mask]:
    """Trim earlier and later rows until no group has rows among both."""
    if batch.groups is None:
        return earlier, later
    if np.isin(batch.groups[earlier], batch.groups[later]).sum() > earlier.sum() / 2:
        # Groups last through time, so only some of them can be held out.
        present = rng.permutation(np.unique(batch.groups[later]))
        later = later & np.isin(batch.groups, present[: len(present) // 2])
    return earlier & ~np.isin(batch.groups, batch.groups[later]), later


def _folds(pairs: Sequence[tuple[Mask, Mask]], later: bool = False) -> list[Fold]:
    return [
        Fold(np.flatnonzero(train), np.flatnonzero(test), later)
        for train, test in pairs
        if train.sum() > 1 and test.any()
    ]
