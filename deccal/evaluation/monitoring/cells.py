"""What a monitor needs of rows: their claims, summed for each time and series."""

from collections.abc import Sequence
from typing import Self, cast

import numpy as np
from attrs import evolve, frozen

from deccal.core.arrays import Array
from deccal.data.batch import Batch, lined_up
from deccal.data.keyed import Keyed
from deccal.data.keys import Hashes, series_ids
from deccal.deciding.losses import Loss
from deccal.evaluation.monitoring.bets import Bet
from deccal.evaluation.monitoring.claims import Claims, claims_of
from deccal.evaluation.monitoring.events import Watched

_FEWEST_ROWS = 5


@frozen(eq=False)
class Cells:
    """One for each time and series."""

    bets: Sequence[Bet]
    has_size: bool
    """Whether outcomes do, so that a large series' losses would swamp a small one's."""
    table: Keyed

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return evolve(parts[0], table=Keyed.join([each.table for each in parts]))

    def from_time(self, time: float) -> Self:
        """Earlier cells join those of this time."""
        if self.time[0] >= time:
            return self
        own = self.table
        return evolve(self, table=Keyed.of([np.maximum(self.time, time), own.keys[1]], own.sums, own.least, own.labels))

    def without_labels_of_few(self) -> Self:
        """With no bets on single labels in periods of so few rows that a saved monitor would show their sets."""
        is_of_label = np.tile([bet.is_of_label for bet in self.bets], 3)
        if not is_of_label.any():
            return self
        period = np.unique(self.time, return_inverse=True)[1]
        is_few = np.bincount(period, self.rows)[period] < _FEWEST_ROWS
        is_hidden = is_few[:, None] & np.r_[False, False, is_of_label]
        return evolve(self, table=evolve(self.table, sums=np.where(is_hidden, 0, self.table.sums)))

    @property
    def time(self) -> Array:
        return self.table.keys[0]

    @property
    def origin(self) -> Array:
        """The earliest."""
        return self.table.least[:, 0]

    @property
    def rows(self) -> Array:
        return self.table.sums[:, 0]

    @property
    def mass(self) -> Array:
        return self.table.sums[:, 1]

    @property
    def sums(self) -> Array:
        """The weighted sums of the claims' figures: (cells, 3, bets)."""
        return self.table.sums[:, 2:].reshape(len(self.table), 3, len(self.bets))


@frozen(eq=False)
class Watch:
    """What a monitor asks of each row."""

    losses: Sequence[Loss]
    events: Watched
    idle: bool = False
    """After an alarm, rows are only counted."""

    def cells(self, batch: Batch) -> Cells:
        """Of complete rows, whose forecast is as it was issued."""
        claims = Claims((), np.zeros((3, len(batch), 0)))
        if not self.idle:
            claims = claims_of(batch, [lined_up(each, batch) for each in self.losses], self.events)
        time = cast(Array, batch.time)
        weights = batch.weights[:, None]
        sums = np.hstack([np.ones_like(weights), weights, *(claims.figures * weights)])
        origin = np.fmin(np.inf if batch.origin is None else batch.origin, np.nextafter(time, -np.inf))
        table = Keyed.of([time, series_of(batch)], sums, origin[:, None], batch.series)
        return Cells(claims.bets, batch.kind.has_size, table)


def series_of(batch: Batch) -> Hashes:
    return batch.tracked if batch.by is None else series_ids(batch.series, None, len(batch))
