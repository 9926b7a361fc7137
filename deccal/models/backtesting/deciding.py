"""The decisions of both sides, for a block of rows from one origin."""

from collections.abc import Callable
from typing import Self

import numpy as np
from attrs import evolve, frozen

from deccal.core import inputs
from deccal.core.arrays import Array, first
from deccal.core.domain import label_key
from deccal.core.errors import ROW, InputError, about, listed
from deccal.core.gathering import among
from deccal.data.batch import Batch
from deccal.data.censoring import filled
from deccal.data.keyed import Keyed
from deccal.data.rows import Rows
from deccal.data.timeline import origins_of
from deccal.deciding.losses import Loss, require_loss
from deccal.deciding.plan import planned
from deccal.forecasts.forecast import Forecast
from deccal.forecasts.inner import outlooks
from deccal.models.backtesting.replay import is_decidable
from deccal.models.backtesting.rival import Rival
from deccal.models.backtesting.totals import Periods, Totalled
from deccal.models.checking import as_calibrated
from deccal.models.contents import Contents
from deccal.models.serving import repair_of
from deccal.models.unseen import warn_of_unseen_values

AGAINST, BUDGET_GROUP = "against", "purse"
"""Beside the rows: the decisions to compare with, and a number for the rows that share a budget."""


@frozen(eq=False)
class Decider:
    """The one decision maker."""

    loss: Loss
    points: Array
    bind: Callable[[Batch], Loss] | None = None
    """If its costs lie beside the rows, and not in `loss`."""

    @classmethod
    def of(cls, loss: Loss, like: Batch, points: Array, bind: Callable[[Batch], Loss] | None = None) -> Self:
        """A family takes its actions from the `points`."""
        members = require_loss(loss).members(like.forecast.domain, lambda: points)
        return cls(members[0] if len(members) == 1 else like.forecast.resolve(loss), points, bind)  # which says why not

    def facing(self, stakes: Batch) -> Loss:
        if self.bind is None:
            return self.loss.take(stakes.row)
        with among(stakes.row):
            loss = self.of(self.bind(stakes), stakes, self.points).loss
        if loss.continuum is None and loss.actions != self.loss.actions:
            raise InputError(f"The actions of the loss {loss.name!r} change with its columns. Give it fixed actions.")
        return loss

    def require_sound(self, stakes: Rows[Batch]) -> None:
        """Refuse what would otherwise show only after the fit."""

        def purses(block: Batch) -> Keyed:
            self.against(block)
            own, some = self.facing(block), is_decidable(block) & self.loss.limits.joins_rows
            per = np.broadcast_to(block.beside.get(BUDGET_GROUP, own.limits.values.get("per", 0.0)), len(block))
            origins = origins_of(block)[some := some & ~np.isnan(per)]
            return Keyed.of([per[some]], np.zeros((len(origins), 1)), np.c_[origins, -origins])

        if (found := stakes.fold(purses, Keyed.join)) is not None and found.least.sum(axis=1).any():
            raise InputError(
                "Rows from different origins are decided at different times, so they cannot share a budget. "
                "Give a budget per origin, or per time if each time has one origin.",
                code="budget-in-parts",
            )

    def decided(self, forecast: Forecast, stakes: Batch) -> Array:
        """Each action, as a number on a continuum and else as a position, and its promised loss: (2, n)."""
        own = self.facing(stakes)
        present = np.flatnonzero(~own.missing(len(stakes)))
        blocks = outlooks(forecast if len(present) == len(stakes) else forecast[present])
        with among(stakes.row):
            plan = planned(((present[places], each) for places, each in blocks), len(stakes), forecast.domain, own)
        return np.array([plan["action"], plan["expected_loss"]])

    def against(self, stakes: Batch) -> Array:
        """The decisions to compare with, as `decided` gives them. NaN if there are none."""
        if (cells := stakes.beside.get(AGAINST)) is None:
            return np.full(len(stakes), np.nan)
        with among(stakes.row), about("against"):
            return inputs.numbers(cells, _WHAT) if self.loss.continuum else _positions(cells, self.loss)


_WHAT = "The decisions to compare with"


def read_against(against: object, count: int) -> np.ndarray:
    with about("against"):
        cells = inputs.column(inputs.array_of(against, _WHAT), _WHAT)
        inputs.require_rows(len(cells), count, "decisions to compare with")
    return cells


def _positions(cells: np.ndarray, loss: Loss) -> Array:
    codes, keys, labels = inputs.categories(cells, _WHAT)
    places = {label_key(action): place for place, action in enumerate(loss.actions)}
    found = np.array([*(places.get(key, -1) for key in keys), np.nan], np.float64)[codes]
    if (found < 0).any():
        raise InputError(
            f"The decision {labels[codes[row := first(found < 0)]]!r} in {ROW} is no action of the loss "
            f"{loss.name!r}, which has {listed(loss.actions)}. Correct it, or add it to the loss's actions.",
            row,
            code="unknown-action",
        )
    return found


@frozen(eq=False)
class Turn:
    """What both sides know at one origin."""

    decider: Decider
    periods: Periods | None
    contents: Contents | None = None  # None for rows that cannot be decided
    rival: Rival | None = None
    size: int = 0  # how many rows the origin has

    def decided(self, block: Batch) -> tuple[Batch, Array]:
        """The stakes, with censored outcomes filled in; and each one's action, its promise and the rival's: (3, n)."""
        paths, rows = Totalled.of(block, self.periods) if self.periods else None, np.flatnonzero(is_decidable(block))
        if self.contents is None or not len(rows):
            stakes = block if paths is None else paths.cases(block)
            return stakes, np.vstack([np.full((2, len(stakes)), np.nan), self.decider.against(stakes)])
        demand = block.outcomes.copy()
        with among(block.row[rows]):
            cases = as_calibrated(self.contents, None, block.take(rows))
            warn_of_unseen_values(repair_of(cases.forecast))
            demand[rows] = filled(cases).outcomes
            asked, issued = (rows, cases.forecast) if paths is None else paths.forecast(rows, cases.forecast)
        stakes = evolve(block, outcomes=demand) if paths is None else paths.cases(evolve(block, outcomes=demand))
        made = np.vstack([np.full((2, len(stakes)), np.nan), self.decider.against(stakes)])
        made[:2, asked] = self.decider.decided(issued, own := stakes.take(asked))
        if AGAINST not in block.beside:
            theirs = own.forecast if self.rival is None else self.rival.forecast(own, self.size)
            made[2, asked] = self.decider.decided(theirs, own)[0]
        return stakes, made
