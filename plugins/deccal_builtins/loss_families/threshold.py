from collections.abc import Mapping, Sequence
from functools import partial, reduce

import numpy as np
from attrs import field, frozen
from numpy.random import Generator

from deccal import InputError, Loss
from deccal.protocols import Array, Domain, Label, Space, Trait
from deccal_builtins.loss_families.costs import Cost, by_row, for_all, is_cost, pair_of, shown
from deccal_builtins.loss_families.levels import USUAL_LEVELS, is_rare, levels_for

_NO_AND_YES = (("0", "1"), ("false", "true"), ("no", "yes"))


@frozen(eq=False)
class Threshold:
    """Act or wait on an event: a class, or a number above `at`. A miss and a false alarm each have a cost.

    Of ordered classes, the event is `at` or any class above it. The best response acts when the event's probability
    passes false_alarm / (false_alarm + miss). With no costs given, the members act at 10%, 25%, 50%, 75% and 90%, or
    with more than six events at 25% alone. For a rare event they act around its rate. On numbers the loss has a jump,
    so it falls outside the paper's guarantee.
    """

    at: Label | None = None
    """The class, or the number to be exceeded. By default each class, or five numbers across the range. Of two
    classes with costs it must be given, unless they are 0 and 1, false and true, or no and yes."""
    miss: Cost | None = field(default=None, validator=is_cost)
    """The cost of waiting when the event happens, for all rows or each. 1 if only the other is given."""
    false_alarm: Cost | None = field(default=None, validator=is_cost)
    """The cost of acting when it does not, likewise."""

    def traits(self) -> frozenset[Trait]:
        return frozenset({"number", "class"})

    def members(self, space: Space, rng: Generator, /) -> Sequence[Loss]:
        domain = space.domain
        events = self._classes(space) if domain.classes else self._numbers(space)
        stated = pair_of(self.miss, self.false_alarm)
        if stated:
            return [_loss(domain, at, *stated) for at in events]
        rates = None
        if space.rates is not None:
            rates = np.array([space.rates[_codes(domain, at)].sum() for at in events])
        pairs = zip(events, levels_for(len(events), rates), strict=True)
        return [_loss(domain, at, 1 - level, level) for at, levels in pairs for level in levels]

    def _numbers(self, space: Space) -> Sequence[Label]:
        if isinstance(self.at, str | bool) or np.isinf(self.at or 0):
            raise InputError(f"On numbers, a threshold's `at` must be a finite number, not {self.at!r}.")
        return np.unique(np.quantile(space.anchors, USUAL_LEVELS)).tolist() if self.at is None else [self.at]

    def _classes(self, space: Space) -> Sequence[Label]:
        classes = space.domain.classes
        if self.at is None and len(classes) == 2:
            return [self._one_of_two(space)]
        if self.at is None:
            return classes[1:] if space.domain.is_ordered else classes
        at = space.class_named(self.at)
        if space.domain.is_ordered and at == classes[0]:
            raise InputError(
                f"Of ordered classes, a threshold's event is `at` or any class above it, and {at!r} is the lowest, so "
                f"that event is certain. Give a later class, such as {classes[1]!r}."
            )
        return [at]

    def _one_of_two(self, space: Space) -> Label:
        first, second = space.domain.classes
        yes = _yes_of(space.domain.classes)
        if yes is not None and (yes == second or not space.domain.is_ordered):
            return yes
        if pair_of(self.miss, self.false_alarm):
            raise InputError(
                f"A threshold must be told which of {first!r} and {second!r} is the event to act on. Give it as `at`: "
                'deccal.loss("threshold", at=CLASS, ...), or --loss threshold:at=CLASS,... on the command line.',
                code="no-event",
                role="loss",
                names=("at",),
            )
        # With no costs, either class makes the same decision makers, and the rarer reads better.
        is_first_rare = space.rates is not None and is_rare(space.rates[0]) and space.rates[0] < space.rates[1]
        return first if is_first_rare and not space.domain.is_ordered else second


def _yes_of(classes: Sequence[Label]) -> Label | None:
    """Of two classes that are a no and a yes, in either order, the yes."""
    spelled = [str(label).strip().casefold().removesuffix(".0") for label in classes]
    for no, yes in _NO_AND_YES:
        if set(spelled) == {no, yes}:
            return classes[spelled.index(yes)]
    return None


def _codes(domain: Domain, at: Label) -> slice:
    """Of the classes that make up the event."""
    code = domain.classes.index(at)
    return slice(code, None if domain.is_ordered else code + 1)


def _loss(domain: Domain, at: Label, miss: Cost, false_alarm: Cost) -> Loss:
    costs = {"miss": miss, "false_alarm": false_alarm}
    event: float | tuple[Label, ...]
    if domain.classes:
        event = domain.classes[_codes(domain, at)]
        words = f"{at} or above" if len(event) > 1 else str(at)
    else:
        event = float(at)
        words = format(at, "g")
    name = f"threshold:at={words},{shown(costs)}"
    return Loss(("wait", "act"), partial(_function, event, for_all(costs)), by_row(costs), name=name)


def _function(event: float | tuple[Label, ...], costs: Mapping[str, Cost], outcomes: Array, **per_row: Array) -> Array:
    """`event` is the number to be exceeded, or the classes that count."""
    if isinstance(event, tuple):
        happened = reduce(np.logical_or, [outcomes == label for label in event])
    else:
        happened = np.greater(outcomes, event)
    given = {**costs, **per_row}
    return np.array([given["miss"] * happened, given["false_alarm"] * ~happened]).T
