from collections.abc import Sequence

import numpy as np
from attrs import field, frozen
from numpy.random import Generator
from numpy.typing import NDArray

from deccal import Loss
from deccal.base.errors import InputError, listed, nearest
from deccal.protocols import Array, Space, Trait
from deccal.values.domain import Label, label_key

_LEVELS = (0.1, 0.25, 0.5, 0.75, 0.9)
_MOST_MEMBERS = 60


def _cost(_: object, option: object, value: float | Array | None) -> None:
    if value is not None and (np.any(value < 0) or np.isinf(value).any()):
        raise InputError(
            f"A threshold's costs must be finite and not negative, and one is {np.nanmin(value):g}."
        )


@frozen(eq=False)
class Threshold:
    """Act or wait on an event: a class, or a number above `at`. A miss and a false alarm each have a cost.

    The best response acts when the event's probability passes false_alarm / (false_alarm + miss). With no
    costs given, the members act at 10%, 25%, 50%, 75% and 90%. On numbers the loss has a jump, so it
    falls outside the paper's guarantee.
    """

    at: Label | None = None
    """The class, or the number to be exceeded. By default each class, or five numbers across the range."""
    miss: float | Array | None = field(default=None, validator=_cost)
    """The cost of waiting when the event happens: one number, or one for each row. 1 if only the other is given."""
    false_alarm: float | Array | None = field(default=None, validator=_cost)
    """The cost of acting when it does not, likewise."""

    def traits(self) -> frozenset[Trait]:
        return frozenset({"number", "class"})

    def members(self, space: Space, rng: Generator, /) -> Sequence[Loss]:
        events = self._events(space)
        costs: list[tuple[float | Array, float | Array]] = [(1 - level, level) for level in _LEVELS]
        if self.miss is not None or self.false_alarm is not None:
            costs = [
                (
                    1.0 if self.miss is None else self.miss,
                    1.0 if self.false_alarm is None else self.false_alarm,
                )
            ]
        elif len(events) * len(costs) > _MOST_MEMBERS:  # many classes: each gets one level, in turn
            return [_loss(space, at, *costs[place % len(costs)]) for place, at in enumerate(events)]
        return [_loss(space, at, *pair) for at in events for pair in costs]

    def _events(self, space: Space) -> Sequence[Label]:
        classes = space.domain.classes
        if not classes:
            if isinstance(self.at, str):
                raise InputError(f"On numbers, a threshold's `at` must be a number, not {self.at!r}.")
            return np.unique(np.quantile(space.anchors, _LEVELS)).tolist() if self.at is None else [self.at]
        if self.at is None:
            return classes[1:] if len(classes) == 2 else classes
        if found := [label for label in classes if label_key(label) == label_key(self.at)]:
            return found
        raise InputError(
            f"{self.at!r} is no class.{nearest(self.at, classes)} `at` may be {listed(classes)}."
        )


def _loss(space: Space, at: Label, miss: float | Array, false_alarm: float | Array) -> Loss:
    costs, is_class = {"miss": miss, "false_alarm": false_alarm}, space.domain.kind == "class"

    def function(outcomes: NDArray[np.float64], **per_row: Array) -> Array:
        happened, given = (
            np.asarray(outcomes == at if is_class else outcomes > float(at)),
            {**costs, **per_row},
        )
        return np.c_[given["miss"] * happened, given["false_alarm"] * ~happened]

    shown = {"at": at if is_class else f"{at:.4g}"} | {
        k: "by row" if np.ndim(v) else f"{v:g}" for k, v in costs.items()
    }
    name = "threshold:" + ",".join(f"{key}={value}" for key, value in shown.items())
    return Loss(
        ("wait", "act"), function, {key: value for key, value in costs.items() if np.ndim(value)}, name=name
    )
