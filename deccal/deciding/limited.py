"""Limits on a decision: a target of service, a shared budget, or an aversion to risk."""

import re
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from attrs import evolve, field, frozen
from numpy.typing import ArrayLike

from deccal.core import inputs
from deccal.core.arrays import Array, Selection, first
from deccal.core.errors import ROW, InputError, about
from deccal.deciding.parameters import Parameters, parameters_of

TARGETS = ("service", "fill_rate")
_RISK = re.compile(r"\s*cvar\s*:\s*(0?\.\d+|0)\s*", re.IGNORECASE)


@frozen(eq=False)
class Limits:
    values: Parameters = field(factory=lambda: parameters_of({}))
    """Any of `service`, `fill_rate`, `budget` and `price`; `per`, as codes; and `chosen`, once actions are fixed."""
    risk: float | None = None
    """The level beyond which losses are averaged."""

    @classmethod
    def of(cls, numbers: Mapping[str, ArrayLike | None], per: object, risk: str | None) -> Self:
        given = {name: each for name, each in numbers.items() if each is not None}
        if risk is not None and given:
            raise InputError(
                f"A risk and a {next(iter(given)).replace('_', ' ')} are different ways to choose. Leave one out.",
                code="conflicting-limits",
            )
        if "budget" not in given and ("price" in given or per is not None):
            raise InputError(
                f"`{'price' if 'price' in given else 'per'}` says how a budget is spent, and there is none. Give the "
                "budget too.",
                code="conflicting-limits",
            )
        values = parameters_of(given | ({} if per is None else {"per": _codes(per)}), inputs.index_of(per))
        for name in given:
            _require_in_range(name, values[name])
        return cls(values, None if risk is None else _level(risk))

    def __bool__(self) -> bool:
        return bool(self.values) or self.risk is not None

    def __str__(self) -> str:
        """What follows a loss's name: ` with service 0.95`."""
        told = [
            f"{name.replace('_', ' ')} {'by row' if each.ndim else f'{each:g}'}"
            for name, each in self.values.items()
            if name in (*TARGETS, "budget")
        ]
        told += [] if self.risk is None else [f"risk cvar:{self.risk:g}"]
        return f" with {' and '.join(told)}" if told else ""

    @property
    def has_target(self) -> bool:
        return any(name in self.values for name in TARGETS)

    @property
    def joins_rows(self) -> bool:
        """Whether a row's action hangs on other rows."""
        return "budget" in self.values and "chosen" not in self.values

    @property
    def fixes_orders(self) -> bool:
        """Whether each order is the least that meets a target, whatever it costs."""
        return self.has_target and "budget" not in self.values

    def take(self, rows: Selection) -> Self:
        return evolve(self, values=self.values.take(rows))

    def with_chosen(self, actions: Array) -> Self:
        """With each row's action fixed, as `actions.best` would give it, so that rows can be taken apart."""
        return evolve(self, values=Parameters({**self.values, "chosen": actions}, self.values.index))


def _require_in_range(name: str, values: Array) -> None:
    is_share = name in TARGETS
    wrong = ((values <= 0) | (values >= 1) if is_share else values < 0) | (np.isnan(values) & (not values.ndim))
    if wrong.any():
        row = first(wrong) if values.ndim else None
        wanted, remedy = ("above 0 and below 1", "Write 95% as 0.95.") if is_share else ("0 or more", "Correct it.")
        found = f"{values:g}" if row is None else f"{values[row]:g} in {ROW}"
        message = f"The {name.replace('_', ' ')} must be {wanted}, not {found}. {remedy}"
        raise InputError(message, row, code="bad-option", role="loss", names=(name,))


def _level(risk: object) -> float:
    if not isinstance(risk, str) or not (found := _RISK.fullmatch(risk)):
        raise InputError(
            f"Cannot read {risk!r} as a risk. Write cvar:0.9, with a level below 1, for the mean of the worst tenth.",
            code="bad-option",
        )
    return float(found[1])


def _codes(per: Any) -> Array:
    """A number for each distinct row of labels: (n,). NaN where a label is missing."""
    with about("loss", "per"):
        if isinstance(per, Mapping) or hasattr(per, "columns"):
            columns = [per[name] for name in getattr(per, "columns", per)]
        else:
            cells = inputs.array_of(per, "`per`")
            columns = list(cells.T) if cells.ndim == 2 else [cells]
        codes = [inputs.categories(each, "`per`")[0] for each in columns]
    if len({len(each) for each in codes}) != 1:
        raise InputError("`per` must be one or more columns of the same length. Give a label for each row.")
    joint = codes[0]
    for each in codes[1:]:
        joint = np.unique(joint * (len(each) + 1) + each, return_inverse=True)[1]
    return np.where(np.min(codes, axis=0) < 0, np.nan, joint)
