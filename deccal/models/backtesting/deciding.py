"""The decisions of both sides, for a block of rows from one origin."""

from collections.abc import Callable
from typing import Self

import numpy as np
from attrs import evolve, frozen

from deccal.core import inputs
from deccal.core.arrays import Array, Mask, first
from deccal.core.domain import label_key
from deccal.core.errors import ROW, InputError, about, listed
from deccal.core.gathering import among
from deccal.data.batch import Batch
from deccal.data.censoring import filled
from deccal.data.keyed import Keyed
from deccal.data.rows import Rows
from deccal.data.timeline import origins_of
from deccal.deciding.capacity import pools_of
from deccal.deciding.losses import Loss, require_loss
from deccal.deciding.plan import planned
from deccal.forecasts.forecast import Forecast
from deccal.forecasts.inner import outlooks
from deccal.models.backtesting.replay import is_decidable
from deccal.models.backtesting.rival import Rival
from deccal.models.backtesting.totals import PathsInBlock, Periods
from deccal.models.checking import as_calibrated
from deccal.models.contents import Contents
from deccal.models.serving import repair_of
from deccal.models.unseen import warn_of_unseen_values

AGAINST = "against"
"""Beside the rows: the decisions to compare with."""
BUDGET_GROUP = "budget group"
"""Beside the rows: a number for those that share a budget."""

_WHAT = "The decisions to compare with"


@frozen(eq=False)
class Choices:
    """What both sides chose for n units. All are (n,), with NaN where there is no decision.

    An action is a number on a continuum, and else a position among the loss's actions.
    """

    action: Array
    promised: Array  # the loss that the model expects of its action
    rival_action: Array

    @classmethod
    def undecided(cls, rival_action: Array) -> Self:
        return cls(np.full(len(rival_action), np.nan), np.full(len(rival_action), np.nan), rival_action.astype(float))

    @property
    def complete(self) -> Mask:
        return np.asarray(~(np.isnan(self.action) | np.isnan(self.promised) | np.isnan(self.rival_action)))

    def take(self, units: Mask) -> "Choices":
        return Choices(self.action[units], self.promised[units], self.rival_action[units])


@frozen(eq=False)
class Decider:
    """The one decision maker."""

    loss: Loss
    points: Array
    """Typical outcomes, (j, d), from which a family takes its actions."""
    bind: Callable[[Batch], Loss] | None = None
    """If its costs lie beside the rows, and not in `loss`."""

    @classmethod
    def of(cls, loss: Loss, like: Batch, points: Array, bind: Callable[[Batch], Loss] | None = None) -> Self:
        members = require_loss(loss).members(like.forecast.domain, lambda: points)
        member = members[0] if len(members) == 1 else like.forecast.resolve(loss)  # which says why it cannot
        return cls(member, points, bind)

    def loss_of(self, units: Batch) -> Loss:
        """With the costs of just these units."""
        if self.bind is None:
            return self.loss.take(units.row)
        with among(units.row):
            loss = self.of(self.bind(units), units, self.points).loss
        if loss.continuum is None and loss.actions != self.loss.actions:
            raise InputError(f"The actions of the loss {loss.name!r} change with its columns. Give it fixed actions.")
        return loss

    def require_sound(self, units: Rows[Batch]) -> None:
        """Refuse what would otherwise show only after the fit."""

        def origins_by_budget(block: Batch) -> Keyed:
            """For each budget, its least origin and the negative of its greatest."""
            self.against(block)
            loss = self.loss_of(block)
            group = np.broadcast_to(block.beside.get(BUDGET_GROUP, loss.limits.values.get("per", 0.0)), len(block))
            is_shared = is_decidable(block) & self.loss.limits.joins_rows & ~np.isnan(group)
            origins = origins_of(block)[is_shared]
            return Keyed.of([group[is_shared]], np.zeros((len(origins), 1)), np.c_[origins, -origins])

        limit = self.loss.limits.joining
        if self.loss.limits.capacities:
            pools_of(self.loss)
        found = units.fold(origins_by_budget, Keyed.join)
        if found is not None and found.least.sum(axis=1).any():
            raise InputError(
                f"Rows from different origins are decided at different times, so they cannot share a {limit}. "
                f"Give a {limit} per origin, or per time if each time has one origin.",
                code="budget-in-parts",
            )

    def decided(self, forecast: Forecast, units: Batch) -> tuple[Array, Array]:
        """Each unit's action and its promised loss, as in `Choices`."""
        loss = self.loss_of(units)
        present = np.flatnonzero(~loss.missing(len(units)))
        blocks = outlooks(forecast if len(present) == len(units) else forecast[present])
        with among(units.row):
            plan = planned(((present[places], each) for places, each in blocks), len(units), forecast.domain, loss)
        return plan["action"], plan["expected_loss"]

    def against(self, units: Batch) -> Array:
        """The decisions to compare with, as in `Choices`."""
        cells = units.beside.get(AGAINST)
        if cells is None:
            return np.full(len(units), np.nan)
        with among(units.row), about("against"):
            return inputs.numbers(cells, _WHAT) if self.loss.continuum else _positions(cells, self.loss)


def read_against(against: object, count: int) -> np.ndarray:
    """The user's column of decisions: (count,) numbers or labels."""
    with about("against"):
        cells = inputs.column(inputs.array_of(against, _WHAT), _WHAT)
        inputs.require_rows(len(cells), count, "decisions to compare with")
    return cells


def _positions(cells: np.ndarray, loss: Loss) -> Array:
    codes, keys, labels = inputs.categories(cells, _WHAT)
    places = {label_key(action): place for place, action in enumerate(loss.actions)}
    found = np.array([*(places.get(key, -1) for key in keys), np.nan], np.float64)[codes]
    if (found < 0).any():
        row = first(found < 0)
        raise InputError(
            f"The decision {labels[codes[row]]!r} in {ROW} is no action of the loss "
            f"{loss.name!r}, which has {listed(loss.actions)}. Correct it, or add it to the loss's actions.",
            row,
            code="unknown-action",
        )
    return found


@frozen(eq=False)
class AtOrigin:
    """What both sides know at one origin."""

    decider: Decider
    periods: Periods | None
    contents: Contents | None = None  # None for rows that cannot be decided
    rival: Rival | None = None
    size: int = 0  # how many rows the origin has

    def decided(self, block: Batch) -> tuple[Batch, Choices]:
        """A block's units, with censored outcomes filled in, and what was chosen for them."""
        paths = PathsInBlock.of(block, self.periods) if self.periods else None
        rows = np.flatnonzero(is_decidable(block))
        if self.contents is None or not len(rows):
            units = block if paths is None else paths.totals(block)
            return units, Choices.undecided(self.decider.against(units))

        outcomes = block.outcomes.copy()
        with among(block.row[rows]):
            batch = as_calibrated(self.contents, None, block.take(rows))
            warn_of_unseen_values(repair_of(batch.forecast))
            outcomes[rows] = filled(batch).outcomes
            decidable, forecast = (rows, batch.forecast) if paths is None else paths.forecast(rows, batch.forecast)
        block = evolve(block, outcomes=outcomes)
        units = block if paths is None else paths.totals(block)

        choices = Choices.undecided(self.decider.against(units))
        asked = units.take(decidable)
        choices.action[decidable], choices.promised[decidable] = self.decider.decided(forecast, asked)
        if AGAINST not in block.beside:
            rival_forecast = asked.forecast if self.rival is None else self.rival.forecast(asked, self.size)
            choices.rival_action[decidable], _ = self.decider.decided(rival_forecast, asked)
        return units, choices
