from collections.abc import Mapping, Sequence

import numpy as np
from attrs import evolve, field, frozen
from numpy.random import Generator

from deccal import InputError, Loss
from deccal.protocols import Array, Continuum, Space, Stock, Trait, grid_of
from deccal_builtins.loss_families.costs import Cost, by_row, for_all, is_cost, pair_of, refuse, shown

_RATIOS = ((1, 9), (1, 3), (1, 1), (3, 1), (9, 1), (19, 1))
_LISTED_ORDERS = 200


@frozen(eq=False)
class Newsvendor:
    """Order a for the demand y, and pay under · (y − a)₊ + over · (a − y)₊. For vectors, y is their total.

    The best order is the demand's quantile at under / (under + over). With no costs given, the members are the cost
    ratios 1:9, 1:3, 1:1, 3:1, 9:1 and 19:1.
    """

    under: Cost | None = field(default=None, validator=is_cost)
    """The cost of each unit short: one number, or one for each row. 1 if only `over` is given."""
    over: Cost | None = field(default=None, validator=is_cost)
    """The cost of each unit left over, likewise."""
    actions: str | float | tuple[float, ...] | None = None
    """The orders allowed, as a list or `first:last:step`. By default, any possible outcome."""
    pack: Cost | None = field(default=None)
    """Instead of `actions`: orders are any multiple of this, for all rows or each."""
    on_hand: Cost | None = field(default=None)
    """Stock that is there already, to which the order adds. Below zero, it is demand that is owed."""
    minimum: Cost | None = field(default=None, validator=is_cost)
    """An order is nothing, or at least this."""
    setup: Cost | None = field(default=None, validator=is_cost)
    """A fixed cost for ordering anything at all."""

    @on_hand.validator
    def _is_on_hand(self, _: object, value: Cost | None) -> None:
        if value is not None:
            refuse("on_hand", value, np.isinf(value), "finite")

    @pack.validator
    def _is_pack(self, _: object, value: Cost | None) -> None:
        if value is not None and self.actions is not None:
            raise InputError("A newsvendor takes `pack` or `actions`, not both. Leave one out.")
        if value is not None:
            refuse("pack", value, (value <= 0) | np.isinf(value), "finite and above zero")

    def traits(self) -> frozenset[Trait]:
        if self.actions is None and not self._terms():
            return frozenset({"number", "vector", "relative-frame"})
        return frozenset({"number", "vector"})

    def only(self) -> Loss | None:
        costs = self._costs()
        if self.actions is None or len(costs) > 1:
            return None
        return self._loss(*costs[0], grid_of(self.actions))

    def members(self, space: Space, rng: Generator, /) -> Sequence[Loss]:
        orders = np.unique(space.anchors.sum(axis=1)) if self.actions is None else grid_of(self.actions)
        if self.actions is None and len(orders) > _LISTED_ORDERS:
            orders = np.unique(np.quantile(orders, np.linspace(0, 1, _LISTED_ORDERS), method="lower"))
        if isinstance(self.pack, float):
            orders = np.unique([np.floor(orders / self.pack), np.ceil(orders / self.pack)]) * self.pack
        if self.actions is None and self._terms().keys() - {"pack"}:
            orders = np.union1d(orders.clip(0), 0)
        members = [self._loss(under, over, orders) for under, over in self._costs()]
        if space.domain.kind == "vector":
            return [evolve(each, name=f"{each.name} on the total") for each in members]
        return members

    def _costs(self) -> Sequence[tuple[Cost, Cost]]:
        pair = pair_of(self.under, self.over)
        return [pair] if pair else _RATIOS

    def _terms(self) -> dict[str, Cost]:
        terms = {"pack": self.pack, "on_hand": self.on_hand, "minimum": self.minimum, "setup": self.setup}
        return {key: value for key, value in terms.items() if value is not None}

    def _loss(self, under: Cost, over: Cost, orders: Array) -> Loss:
        options = {"under": under, "over": over, **self._terms()}
        seller = _Seller(for_all(options), orders)
        name = f"newsvendor:{shown(options)}"
        step = None if self.pack is None else seller.step
        continuum = Continuum(seller.level, seller.cost, step) if self.actions is None else None
        return Loss(orders, seller.table, by_row(options), name=name, continuum=continuum, stock=seller.stock)


@frozen(eq=False)
class _Seller:
    """The options that hold for all rows. Each method is given the others, `per_row`."""

    options: Mapping[str, Cost]
    orders: Array

    def level(self, per_row: Mapping[str, Array]) -> Array:
        given = {**self.options, **per_row}
        return np.asarray(given["under"] / np.maximum(given["under"] + given["over"], 1e-300))

    def cost(self, demand: Array, order: Array, per_row: Mapping[str, Array]) -> Array:
        given = {**self.options, **per_row}
        shortfall = demand - (order + given.get("on_hand", 0.0))
        cost = np.maximum(given["under"] * shortfall, -given["over"] * shortfall)
        return np.asarray(cost + given["setup"] * (order > 0) if "setup" in given else cost)

    def stock(self, per_row: Mapping[str, Array]) -> Stock:
        return Stock(**{key: value for key, value in {**self.options, **per_row}.items() if key != "pack"})

    def step(self, per_row: Mapping[str, Array]) -> Cost:
        return {**self.options, **per_row}["pack"]

    def table(self, outcomes: Array, **per_row: Array) -> Array:
        demand = outcomes.reshape(len(outcomes), -1).sum(axis=1, keepdims=True)
        return self.cost(demand, self.orders, {key: values[:, None] for key, values in per_row.items()})
