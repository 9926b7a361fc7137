from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from attrs import field, frozen
from numpy.random import Generator

from deccal import InputError, Loss
from deccal.protocols import Array, Label, Space, Trait
from deccal_builtins.loss_families.costs import Cost, by_row, for_all, is_cost, pair_of, shown

_LEVELS = (0.1, 0.25, 0.5, 0.75, 0.9)
_MOST_MEMBERS = 30


@frozen(eq=False)
class Threshold:
    """Act or wait on an event: a class, or a number above `at`. A miss and a false alarm each have a cost.

    The best response acts when the event's probability passes false_alarm / (false_alarm + miss). With no
    costs given, the members act at 10%, 25%, 50%, 75% and 90%, or with more than six classes at 25% alone.
    On numbers the loss has a jump, so it falls outside the paper's guarantee.
    """

    at: Label | None = None
    """The class, or the number to be exceeded. By default each class, or five numbers across the range."""
    miss: Cost | None = field(default=None, validator=is_cost)
    """The cost of waiting when the event happens, for all rows or each. 1 if only the other is given."""
    false_alarm: Cost | None = field(default=None, validator=is_cost)
    """The cost of acting when it does not, likewise."""

    def traits(self) -> frozenset[Trait]:
        return frozenset({"number", "class"})

    def members(self, space: Space, rng: Generator, /) -> Sequence[Loss]:
        events = self._events(space)
        costs: list[tuple[Cost, Cost]] = [(1 - level, level) for level in _LEVELS]
        stated = pair_of(self.miss, self.false_alarm)
        if stated:
            costs = [stated]
        elif len(events) * len(costs) > _MOST_MEMBERS:
            costs = [(0.75, 0.25)]
        return [_loss(space, at, *pair) for at in events for pair in costs]

    def _events(self, space: Space) -> Sequence[Label]:
        classes = space.domain.classes
        if not classes:
            if isinstance(self.at, str | bool) or np.isinf(self.at or 0):
                raise InputError(f"On numbers, a threshold's `at` must be a finite number, not {self.at!r}.")
            return np.unique(np.quantile(space.anchors, _LEVELS)).tolist() if self.at is None else [self.at]
        if self.at is None:
            return classes[1:] if len(classes) == 2 else classes
        return [space.class_named(self.at)]


def _loss(space: Space, at: Label, miss: Cost, false_alarm: Cost) -> Loss:
    costs = {"miss": miss, "false_alarm": false_alarm}
    is_class = space.domain.kind == "class"
    name = f"threshold:at={at if is_class else format(at, 'g')},{shown(costs)}"
    return Loss(("wait", "act"), partial(_function, at, is_class, for_all(costs)), by_row(costs), name=name)


def _function(at: Label, is_class: bool, costs: Mapping[str, Cost], outcomes: Array, **per_row: Array) -> Array:
    happened = np.asarray(outcomes == at if is_class else np.greater(outcomes, float(at)))
    given = {**costs, **per_row}
    return np.column_stack([given["miss"] * happened, given["false_alarm"] * ~happened])
