"""Stock that is carried over: what one period leaves is there in the next, and unmet demand is lost."""

from collections.abc import Mapping, Sequence
from typing import NoReturn, Self, cast

import numpy as np
from attrs import evolve, frozen
from numpy.typing import ArrayLike

from deccal.core.arrays import Array, Mask
from deccal.core.errors import ROW, InputError
from deccal.data.batch import Batch
from deccal.data.keys import Hashes
from deccal.data.rows import Rows
from deccal.data.timeline import origins_of
from deccal.deciding.losses import Continuum, Loss, Stock
from deccal.deciding.parameters import Parameters
from deccal.models.backtesting.replay import is_decidable
from deccal.models.backtesting.rival import series_of
from deccal.models.backtesting.totals import PathsInBlock, Periods

_CARRIED = "carried stock"  # a loss's parameter
_CODE = "no-carry-over"


@frozen(eq=False)
class Shelves:
    """What each side has left of each series. One that is not listed has nothing."""

    series: Hashes  # (k,), sorted and distinct
    stock: Array  # (2, k)

    @classmethod
    def empty(cls) -> Self:
        return cls(np.zeros(0, np.uint64), np.zeros((2, 0)))

    @classmethod
    def of(cls, series: Hashes, stock: Array) -> Self:
        """From (n,) series in any order and their (2, n) stocks. Where a series repeats, its last stock counts."""
        distinct, places = np.unique(series[::-1], return_index=True)
        return cls(distinct, stock[:, ::-1][:, places])

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Later parts replace earlier ones."""
        return cls.of(np.concatenate([each.series for each in parts]), np.hstack([each.stock for each in parts]))

    def stock_of(self, series: Hashes) -> Array:
        """(n,) to (2, n)."""
        if not len(self.series):
            return np.zeros((2, len(series)))
        places = np.searchsorted(self.series, series).clip(max=len(self.series) - 1)
        return np.where(self.series[places] == series, self.stock[:, places], 0)


def with_stock(loss: Loss, carried: Array) -> Loss:
    """A loss of orders, for n rows that have so much in stock already: (n,)."""
    shifted = _Shifted(loss)
    continuum = loss.continuum and Continuum(shifted.level, shifted.cost, loss.continuum.step and shifted.step)
    parameters = Parameters({**loss.parameters, _CARRIED: carried}, None)
    return evolve(loss, function=shifted.table, parameters=parameters, continuum=continuum, stock=shifted.stock)


@frozen(eq=False)
class _Shifted:
    """A loss with a `Stock` depends on the demand less the stock, so stock that is there already lowers the demand."""

    loss: Loss

    def table(self, demand: Array, **parameters: Array) -> ArrayLike:
        return self.loss.function(demand - parameters[_CARRIED], **_own(parameters))

    def cost(self, demand: Array, order: Array, parameters: Mapping[str, Array]) -> Array:
        return cast(Continuum, self.loss.continuum).cost(demand - parameters[_CARRIED], order, _own(parameters))

    def level(self, parameters: Mapping[str, Array]) -> Array | float:
        return cast(Continuum, self.loss.continuum).level(_own(parameters))

    def step(self, parameters: Mapping[str, Array]) -> Array | float:
        assert self.loss.continuum and self.loss.continuum.step
        return self.loss.continuum.step(_own(parameters))

    def stock(self, parameters: Mapping[str, Array]) -> Stock:
        assert self.loss.stock
        return evolve(self.loss.stock(_own(parameters)), on_hand=parameters[_CARRIED])


def _own(parameters: Mapping[str, Array]) -> dict[str, Array]:
    return {name: values for name, values in parameters.items() if name != _CARRIED}


def require_stock(loss: Loss, like: Batch) -> None:
    """Refuse outcomes and losses that leave nothing to carry over."""
    fault = ""
    if not like.kind.has_size:
        fault = f"{like.kind.plural} are not a demand. Leave that option out."
    elif like.kind.is_vector:
        fault = "a vector is several demands. Give each its own rows, as a series."
    elif loss.stock is None:
        fault = f"the actions of the loss {loss.name!r} are not orders of stock. Use one such as newsvendor."
    elif loss.stock(loss.parameters).on_hand is not None:
        fault = "each side then keeps its own shelf, which starts empty. Leave `on_hand` out of the loss."
    if fault:
        raise InputError(f"Stock cannot be carried over, since {fault}", code=_CODE)


def require_consecutive(rows: Rows[Batch], periods: Periods | None) -> None:
    """Refuse a series whose orders do not follow one another, each for demand of its own."""

    def check(block: Batch) -> None:
        units, begins, follows = _spans(block, periods)
        series = series_of(units)
        order = np.lexsort((begins, series))
        earlier = order[:-1]
        later = order[1:]

        def refuse_any(is_wrong: Mask, fault: str, remedy: str) -> None:
            wrong = later[is_wrong & (series[earlier] == series[later])]
            if len(wrong):
                _refuse(int(units.row[wrong].min()), fault, remedy)

        once = "Keep one forecast of each series and time, and name the columns that tell the series apart."
        tiled = "Make each total as long as the step from one origin to the next."
        ends = cast(Array, units.time)
        origins = origins_of(units)
        refuse_any(begins[later] <= ends[earlier], "is for a time that another covers", tiled if periods else once)
        refuse_any(begins[later] > follows[earlier], "comes after demand that no order covers", tiled)
        refuse_any(origins[later] < origins[earlier], "has an earlier origin than the one before it", "Correct that.")

    def key(block: Batch) -> Array:
        return (series_of(block) >> np.uint64(11)).astype(np.float64)

    rows.sort(key, Batch.stack, together=True).fold(check, lambda _: None)


def _spans(block: Batch, periods: Periods | None) -> tuple[Batch, Array, Array]:
    """The units that get an order; each one's first time; and the first that its path has beyond its total, if any."""
    if periods is None:
        units = block.take(is_decidable(block))
        return units, cast(Array, units.time), np.full(len(units), np.inf)
    time = cast(Array, block.time)
    paths = PathsInBlock.of(block, periods)
    units = paths.totals(block)
    is_beyond = time > cast(Array, units.time)[paths.path]
    follows = np.full(len(units), np.inf)
    np.minimum.at(follows, paths.path[is_beyond], time[is_beyond])
    has_length = paths.layout.lengths > 0
    return units.take(has_length), time[paths.layout.heads][has_length], follows[has_length]


def _refuse(row: int, fault: str, remedy: str) -> NoReturn:
    message = f"Stock is carried over from each order of a series to its next, but the order in {ROW} {fault}. {remedy}"
    raise InputError(message, row, code=_CODE, role="time")
