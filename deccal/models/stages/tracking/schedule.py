"""When a model is fitted anew: as its history grows, and when a fit to recent rows beats the tracker.

The times follow from the first fit and the calendar, not from how rows were batched. So a replay meets the same ones.
"""

import math
from collections.abc import Iterator
from typing import Self

import numpy as np
from attrs import evolve, field, frozen

from deccal.core.arrays import Array

GROWTH = 1.5  # of the history's span, from one refit to the next
_BLOCK_PERIODS = 6  # a block is the time from one look at the drift to the next
_BLOCK_ROWS = 200  # unless it takes longer to have so many
_UNFITTED_PERIODS = 8  # stands for the span of a fit whose rows the history lacks
_WORSE = 1.25  # than an earlier pair of blocks, at which the latest pair's score calls for a trial
_COMPARED_BLOCKS = 10  # in pairs
_PERSISTENCE = 3  # trials that follow an adopted one, whatever the score
_KEPT_TRIALS = 6
ROUNDING = 1e-6  # of a period


@frozen
class Refit:
    """A fit to the rows after `after`, up to `until`."""

    after: float
    until: float


@frozen
class Trial:
    """Of a fit to recent rows."""

    time: float
    is_adopted: bool


@frozen(eq=False)
class Schedule:
    start: float
    """The first time."""
    end: float
    """The first fit's last time; or that before `start`, if the history lacks its rows."""
    rows: int
    """Of the first fit."""
    rows_a_period: float
    refits: tuple[Refit, ...] = ()
    """The first fit too, if the history has its rows."""
    trials: tuple[Trial, ...] = ()
    last_fitted: float = -np.inf
    """The latest time among the rows of the fit that is in use."""
    scores: Array = field(factory=lambda: np.zeros((0, 3)))
    """(times, 3): recent times, the weight of each one's rows, and their weighted score as issued."""

    @property
    def fitted_until(self) -> float:
        return self.refits[-1].until if self.refits else -np.inf

    @property
    def changed_after(self) -> float:
        """Rows up to this time are from before a drift, and no refit uses them."""
        return self.refits[-1].after if self.refits else -np.inf

    def block(self, period: float) -> float:
        return period * max(_BLOCK_PERIODS, math.ceil(_BLOCK_ROWS / self.rows_a_period))

    def growth_times(self, period: float, after: float, until: float) -> Iterator[float]:
        periods = round((self.end - self.start) / period) + 1 or _UNFITTED_PERIODS
        while True:
            periods = math.ceil(GROWTH * periods)
            time = self.start + (periods - 1 - ROUNDING) * period
            if time > until:
                return
            if time > after:
                yield time

    def block_ends(self, period: float, after: float, until: float) -> Array:
        block = self.block(period)
        first = self.end - ROUNDING * period
        numbers = np.arange(max(1, math.floor((max(after, first) - first) / block) + 1), (until - first) // block + 1)
        return np.asarray(first + block * numbers)

    def mean_score(self, after: float, until: float) -> float:
        """NaN if no row lies between."""
        times = self.scores[:, 0]
        weight, total = self.scores[(times > after) & (times <= until), 1:].sum(axis=0)
        return float(total / weight) if weight else np.nan

    def calls_for_trial(self, period: float, time: float) -> bool:
        """Trials go on while they are adopted. Each that is not doubles the wait, which bounds their cost."""
        block = self.block(period)
        failures = next((count for count, each in enumerate(self.trials[::-1]) if each.is_adopted), len(self.trials))
        waited = (time - self.trials[-1].time) / block if self.trials else np.inf
        if waited < 2 ** max(0, failures - 1) - 0.5:
            return False
        if failures < len(self.trials) and failures < _PERSISTENCE:
            return True
        ends = time - 2 * block * np.arange(_COMPARED_BLOCKS // 2)
        latest, *earlier = (self.mean_score(end - 2 * block, end) for end in ends)
        return any(latest > _WORSE * each for each in earlier)

    def with_scores(self, scores: Array, period: float) -> Self:
        both = np.vstack([self.scores, scores])
        return evolve(self, scores=both[both[:, 0] > both[:, 0].max() - 2 * _COMPARED_BLOCKS * self.block(period)])

    def with_trial(self, trial: Trial) -> Self:
        return evolve(self, trials=(*self.trials, trial)[-_KEPT_TRIALS:])

    def up_to(self, time: float) -> Self:
        """As it was when that time had been learnt. The first fit stays."""
        refits = (*self.refits[:1], *(each for each in self.refits[1:] if each.until <= time))
        if refits and refits[0].until > max(time, self.end):
            refits = ()
        trials = tuple(each for each in self.trials if each.time <= time)
        return evolve(self, refits=refits, trials=trials, scores=self.scores[self.scores[:, 0] <= time])
