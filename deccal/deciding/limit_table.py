"""The table of limits, from which the keywords of `Loss.subject_to` and the command line's flags both follow.

To add a limit, give it a field of `LimitKeywords`, and honour it where actions are chosen: in `actions.py` or
`plan.py` if it suits any loss, and in a `Solver` if it is about orders.
"""

import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any, TypedDict, get_type_hints

import numpy as np
from attrs import field, frozen
from numpy.typing import ArrayLike

from deccal.core.arrays import Array, Mask, first
from deccal.core.domain import Label
from deccal.core.errors import ROW, InputError

_CVAR = re.compile(r"\s*cvar\s*:\s*(0?\.\d+|0)\s*", re.IGNORECASE)
_OF = " of "  # between a limit's name and an action, in the key of that action's number


@frozen
class Numbers:
    """The form of a limit that is one number, or one for each row. Its flag takes a number or `@COLUMN`."""

    is_wrong: Callable[[Array], Mask]
    wanted: str
    remedy: str

    def check(self, name: str, values: Array) -> None:
        wrong = self.is_wrong(values)
        if not values.ndim:
            wrong = wrong | np.isnan(values)  # in a column, NaN only marks a row as missing
        if not wrong.any():
            return
        row = first(wrong) if values.ndim else None
        found = f"{values:g}" if row is None else f"{values[row]:g} in {ROW}"
        message = f"The {in_words(name)} must be {self.wanted}, not {found}. {self.remedy}"
        raise InputError(message, row, code="bad-option", role="loss", names=(name,))


@frozen
class ByAction:
    """The form of a limit that maps some actions to `Numbers`. Its flag takes `ACTION=N`, and may be repeated."""

    each: Numbers


@frozen
class Groups:
    """The form of a limit that labels the rows, in one column or several. Its flag takes the columns' names."""


@frozen
class Setting:
    """The form of a limit that is one value for all rows. `read` gets the keyword's value, or the flag's text."""

    read: Callable[[Any], Any]
    show: Callable[[Any], str]


@frozen
class Limit:
    """A row of the table of limits."""

    form: Numbers | ByAction | Groups | Setting
    metavar: str
    help: str
    on_orders: bool = field(default=False, kw_only=True)
    """Whether the actions must be orders, so that a `Solver` chooses them."""
    is_target: bool = field(default=False, kw_only=True)
    """Whether it settles an action without any costs."""
    joins_rows: bool = field(default=False, kw_only=True)
    """Whether a row's action depends on other rows."""
    is_exclusive: bool = field(default=False, kw_only=True)
    """Whether it goes with no other limit."""
    qualifies: tuple[str, ...] = field(default=(), kw_only=True)
    """If it means nothing by itself: the limits of which it needs one."""
    columns: tuple[str, ...] = field(default=(), kw_only=True)
    """What it adds to a plan. A limit by action adds these for each, with the action's name at the end."""


def _cvar_level(risk: object) -> float:
    found = _CVAR.fullmatch(risk) if isinstance(risk, str) else None
    if found is None:
        raise InputError(
            f"Cannot read {risk!r} as a risk. Write cvar:0.9, with a level below 1, for the mean of the worst tenth.",
            code="bad-option",
        )
    return float(found[1])


_SHARE = Numbers(lambda values: (values <= 0) | (values >= 1), "above 0 and below 1", "Write 95% as 0.95.")
_AMOUNT = Numbers(lambda values: values < 0, "0 or more", "Correct it.")
_COUNT = Numbers(lambda values: (values < 0) | (values % 1 > 0), "a whole number from 0", "Count the rows.")
_RISK = Setting(_cvar_level, "cvar:{:g}".format)


class LimitKeywords(TypedDict, total=False):
    """The table of limits. None is the same as leaving one out."""

    service: Annotated[
        ArrayLike | None,
        Limit(_SHARE, "SHARE", "Order the least with this chance of no shortage.", on_orders=True, is_target=True),
    ]
    fill_rate: Annotated[
        ArrayLike | None,
        Limit(_SHARE, "SHARE", "Order the least that meets this share.", on_orders=True, is_target=True),
    ]
    budget: Annotated[
        ArrayLike | None,
        Limit(
            _AMOUNT,
            "AMOUNT",
            "The most that the orders may cost together.",
            on_orders=True,
            joins_rows=True,
            columns=("shadow_price",),
        ),
    ]
    price: Annotated[
        ArrayLike | None,
        Limit(_AMOUNT, "AMOUNT", "What a unit takes of the budget. 1 by default.", qualifies=("budget",)),
    ]
    capacity: Annotated[
        Mapping[str, ArrayLike] | Mapping[int, ArrayLike] | Mapping[Label, ArrayLike] | None,  # keys are invariant
        Limit(
            ByAction(_COUNT),
            "ACTION=N",
            "At most N rows get this action.",
            joins_rows=True,
            columns=("shadow_price",),
        ),
    ]
    per: Annotated[
        object,
        Limit(Groups(), "COLS", "Rows alike in these share a budget or capacity.", qualifies=("budget", "capacity")),
    ]
    risk: Annotated[
        str | None,
        Limit(
            _RISK, "cvar:0.9", "Minimise the mean of the worst tenth of losses.", is_exclusive=True, columns=("cvar",)
        ),
    ]


LIMITS: Mapping[str, Limit] = {
    name: hint.__metadata__[0] for name, hint in get_type_hints(LimitKeywords, include_extras=True).items()
}


def key_of(name: str, action: object) -> str:
    """What one action's number is called in a limit by action, such as `capacity of review`."""
    return f"{name}{_OF}{action}"


def name_in(key: str) -> str:
    """The name of the limit that a number belongs to."""
    return key.partition(_OF)[0]


def in_words(key: str) -> str:
    """As a message has it. An action's name stays as it is."""
    name = name_in(key)
    return name.replace("_", " ") + key.removeprefix(name)


def keywords_of(numbers: Mapping[str, object]) -> dict[str, Any]:
    """From numbers by key to the keywords of `Loss.subject_to`.

    Example:
        >>> keywords_of({"service": 0.9, key_of("capacity", "review"): 200})
        {'service': 0.9, 'capacity': {'review': 200}}
    """
    keywords: dict[str, Any] = {}
    for key, value in numbers.items():
        name, is_by_action, action = key.partition(_OF)
        if is_by_action:
            keywords.setdefault(name, {})[action] = value
        else:
            keywords[name] = value
    return keywords
