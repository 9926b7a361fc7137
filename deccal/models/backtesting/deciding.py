"""The decisions of both sides, for a block of rows from one origin."""

from collections.abc import Callable
from typing import Self, cast

import numpy as np
from attrs import evolve, field, frozen

from deccal.core import inputs
from deccal.core.arrays import Array, Indices, Mask, any_along, first
from deccal.core.domain import label_key
from deccal.core.errors import ROW, InputError, about, listed
from deccal.core.gathering import among
from deccal.data.batch import Batch
from deccal.data.censoring import filled
from deccal.data.keyed import Keyed
from deccal.data.timeline import origins_of
from deccal.deciding.capacity import pools_of
from deccal.deciding.limits import Limits
from deccal.deciding.losses import Loss, require_loss
from deccal.deciding.plan import planned, stocked
from deccal.forecasts.forecast import Forecast
from deccal.forecasts.inner import outlooks
from deccal.models.backtesting.replay import History, is_decidable
from deccal.models.backtesting.rival import Rival, series_of
from deccal.models.backtesting.shelves import Shelves, require_consecutive, require_stock, with_stock
from deccal.models.backtesting.totals import PathsInBlock, Periods
from deccal.models.checking import as_calibrated
from deccal.models.contents import Contents
from deccal.models.serving import repair_of
from deccal.models.unseen import warn_of_unseen_values

AGAINST = "against"
"""Beside the rows: the decisions to compare with."""
BUDGET_GROUP = "budget group"
"""Beside the rows: a number for those that share a budget or a capacity."""

_WHAT = "The decisions to compare with"


@frozen(eq=False)
class Choices:
    """What both sides chose for n units. All are (n,), with NaN where there is no decision.

    An action is a number on a continuum, and else a position among the loss's actions.
    """

    action: Array
    promised: Array  # the loss that the model expects of its action
    rival_action: Array
    carried: Array  # (2, n): the stock that each side had left, if that is carried over

    @classmethod
    def undecided(cls, rival_action: Array) -> Self:
        count = len(rival_action)
        return cls(
            np.full(count, np.nan), np.full(count, np.nan), rival_action.astype(float), np.full((2, count), np.nan)
        )

    @property
    def complete(self) -> Mask:
        return np.asarray(~(np.isnan(self.action) | np.isnan(self.promised) | np.isnan(self.rival_action)))

    def take(self, units: Mask) -> "Choices":
        return Choices(self.action[units], self.promised[units], self.rival_action[units], self.carried[:, units])


@frozen(eq=False)
class Decider:
    """The one decision maker."""

    loss: Loss
    points: Array
    """Typical outcomes, (j, d), from which a family takes its actions."""
    bind: Callable[[Batch], Loss] | None = None
    """If its costs lie beside the rows, and not in `loss`."""
    has_costs: bool = True
    """False if the user gave only a target, so that the costs of `loss` are stand-ins."""
    carries_over: bool = False

    @classmethod
    def of(cls, loss: Loss, like: Batch, points: Array, bind: Callable[[Batch], Loss] | None, carry_over: bool) -> Self:
        member = _member(require_loss(loss), like, points)
        # A family with no costs stands for several decision makers, whom a target gives the same orders.
        if (
            loss.limits.ignores_costs
            and len(evolve(loss, limits=Limits()).members(like.forecast.domain, lambda: points)) > 1
        ):
            return cls(evolve(member, name=loss.name), points, bind, has_costs=False, carries_over=carry_over)
        return cls(member, points, bind, carries_over=carry_over)

    def loss_of(self, units: Batch) -> Loss:
        """With the costs of just these units."""
        if self.bind is None:
            return self.loss.take(units.row)
        with among(units.row):
            loss = _member(self.bind(units), units, self.points)
        if loss.continuum is None and loss.actions != self.loss.actions:
            raise InputError(f"The actions of the loss {loss.name!r} change with its columns. Give it fixed actions.")
        return loss

    def losses_of(self, units: Batch, carried: Array) -> list[Loss]:
        """Each side's, given the stock that it has carried over to these units: (2, n)."""
        loss = self.loss_of(units)
        return [with_stock(loss, each) if self.carries_over else loss for each in carried]

    def require_sound(self, history: History) -> None:
        """Refuse what would otherwise show only after the fit."""
        periods = history.periods  # a task must not be sent `history`, which holds the rows

        def moments_by_group(block: Batch) -> Keyed:
            """For the rows that share each limit: their least origin and turn, and the negatives of their greatest."""
            self.against(block)
            loss = self.loss_of(block)
            group = np.broadcast_to(block.beside.get(BUDGET_GROUP, loss.limits.values.get("per", 0.0)), len(block))
            is_shared = is_decidable(block) & self.loss.limits.joins_rows & ~np.isnan(group)
            moments = np.c_[origins_of(block), _turns(block, periods)][is_shared]
            return Keyed.of([group[is_shared]], np.zeros((len(moments), 1)), np.c_[moments, -moments])

        if self.loss.limits.capacities:
            pools_of(self.loss)
        if self.carries_over:
            require_stock(self.loss, history.like)
            require_consecutive(history.later, periods)
        found = history.units.fold(moments_by_group, Keyed.join)
        if found is None:
            return
        limit = self.loss.limits.joining
        spans_origins, spans_turns = any_along(found.least[:, :2] != -found.least[:, 2:], axis=0)
        if spans_turns and self.carries_over:
            raise InputError(
                f"With stock carried over, each time is decided after the one before, so times cannot share a {limit}. "
                f"Give a {limit} per time.",
                code="budget-in-parts",
            )
        if spans_origins:
            raise InputError(
                f"Rows from different origins are decided at different times, so they cannot share a {limit}. "
                f"Give a {limit} per origin, or per time if each time has one origin.",
                code="budget-in-parts",
            )

    def against(self, units: Batch) -> Array:
        """The decisions to compare with, as in `Choices`."""
        cells = units.beside.get(AGAINST)
        if cells is None:
            return np.full(len(units), np.nan)
        with among(units.row), about("against"):
            if not self.loss.continuum:
                return _positions(cells, self.loss)
            amounts = inputs.numbers(cells, _WHAT)
            if self.carries_over and (amounts < 0).any():
                message = f"With stock carried over, the decisions to compare with are quantities ordered, but {ROW} is"
                raise InputError(f"{message} negative. Correct it.", first(amounts < 0), code="negative-order")
            return amounts


def _member(loss: Loss, like: Batch, points: Array) -> Loss:
    members = loss.members(like.forecast.domain, lambda: points)
    return members[0] if len(members) == 1 else like.forecast.resolve(loss)  # which says why it cannot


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
    shelves: Shelves = field(factory=Shelves.empty)

    def decided(self, block: Batch) -> tuple[Batch, Choices, Shelves]:
        """A block's units, with censored outcomes filled in; what was chosen for them; and any stock that they left."""
        paths = PathsInBlock.of(block, self.periods) if self.periods else None
        rows = np.flatnonzero(is_decidable(block))
        if self.contents is None or not len(rows):
            units = block if paths is None else paths.totals(block)
            return units, Choices.undecided(self.decider.against(units)), Shelves.empty()

        outcomes = block.outcomes.copy()
        with among(block.row[rows]):
            batch = as_calibrated(self.contents, None, block.take(rows))
            warn_of_unseen_values(repair_of(batch.forecast))
            outcomes[rows] = filled(batch).outcomes
            decidable, forecast = (rows, batch.forecast) if paths is None else paths.forecast(rows, batch.forecast)
        block = evolve(block, outcomes=outcomes)
        units = block if paths is None else paths.totals(block)

        choices = Choices.undecided(self.decider.against(units))
        if self.decider.carries_over:
            return units, choices, self._decide_in_turn(choices, units, decidable, forecast)
        self._decide(choices, units, decidable, forecast)
        return units, choices, Shelves.empty()

    def _decide(self, choices: Choices, units: Batch, places: Indices, forecast: Forecast) -> None:
        """Fill in the choices of the units at `places`, which the model's `forecast` is of."""
        asked = units.take(places)
        ours, theirs = self.decider.losses_of(asked, choices.carried[:, places])
        choices.action[places], choices.promised[places] = _decided(forecast, asked, ours)
        if AGAINST not in units.beside:
            rival_forecast = asked.forecast if self.rival is None else self.rival.forecast(asked, self.size)
            choices.rival_action[places], _ = _decided(rival_forecast, asked, theirs)

    def _decide_in_turn(self, choices: Choices, units: Batch, places: Indices, forecast: Forecast) -> Shelves:
        """As `_decide`, one time after another. Gives the shelves of these series afterwards.

        A unit that cannot be scored leaves both sides' shelves as they were.
        """
        series = series_of(units)
        shelves = Shelves.of(series, self.shelves.stock_of(series))
        has_outcome = ~units.incomplete()
        turns = _turns(units, self.periods)[places]
        for turn in np.unique(turns):
            own = places[turns == turn]
            choices.carried[:, own] = shelves.stock_of(series[own])
            self._decide(choices, units, own, forecast[turns == turn])
            sold = own[(has_outcome & choices.complete)[own]]
            ours, theirs = self.decider.losses_of(units.take(sold), choices.carried[:, sold])
            stocks = np.array([stocked(ours, choices.action[sold]), stocked(theirs, choices.rival_action[sold])])
            shelves = Shelves.join([shelves, Shelves.of(series[sold], (stocks - units.outcomes[sold, 0]).clip(0))])
        return shelves


def _turns(units: Batch, periods: Periods | None) -> Array:
    """When each unit of an origin is decided, if stock is carried over. A series has only one total from an origin."""
    return cast(Array, units.time) if periods is None else np.zeros(len(units))


def _decided(forecast: Forecast, units: Batch, loss: Loss) -> tuple[Array, Array]:
    """Each unit's action and its promised loss, as in `Choices`."""
    present = np.flatnonzero(~loss.missing(len(units)))
    blocks = outlooks(forecast if len(present) == len(units) else forecast[present])
    with among(units.row):
        plan = planned(((present[places], each) for places, each in blocks), len(units), forecast.domain, loss)
    return plan["action"], plan["expected_loss"]
