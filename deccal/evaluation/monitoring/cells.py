"""What a monitor needs of rows: their claims, summed for each time and series."""

from collections.abc import Sequence
from typing import Self, cast

import numpy as np
from attrs import evolve, frozen

from deccal.core.arrays import Array, Indices
from deccal.data.batch import Batch, lined_up
from deccal.data.keyed import Keyed
from deccal.data.keys import Hashes, series_ids
from deccal.deciding.losses import Loss
from deccal.evaluation.monitoring.claims import Bet, Claims, claims_of


@frozen(eq=False)
class Cells:
    """One for each time and series."""

    bets: Sequence[Bet]
    sized: bool
    """Whether outcomes have a size."""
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
    names: Sequence[str]
    order: Indices
    """For classes, the column of each of `names`."""
    idle: bool = False
    """After an alarm, rows are only counted."""

    def cells(self, cases: Batch) -> Cells:
        """Of complete rows, whose forecast is as it was issued."""
        claims = Claims((), np.zeros((3, len(cases), 0)))
        if not self.idle:
            claims = claims_of(cases, [lined_up(each, cases) for each in self.losses], self.names, self.order)
        time, weights = cast(Array, cases.time), cases.weights[:, None]
        sums = np.hstack([np.ones_like(weights), weights, *(claims.figures * weights)])
        origin = np.fmin(np.inf if cases.origin is None else cases.origin, np.nextafter(time, -np.inf))
        table = Keyed.of([time, series_of(cases)], sums, origin[:, None], cases.series)
        return Cells(claims.bets, cases.kind.has_size, table)


def series_of(cases: Batch) -> Hashes:
    return cases.tracked if cases.by is None else series_ids(cases.series, None, len(cases))
