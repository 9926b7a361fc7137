"""Limits on a decision. The keywords of `Loss.subject_to` and the command line's flags both follow from one table.

To add a limit, give it a field of `LimitKeywords`, and honour it where actions are chosen: in `actions.py` or
`plan.py` if it suits any loss, and in a `Solver` if it is about orders.
"""

import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Self, TypedDict, cast, get_type_hints

import numpy as np
from attrs import evolve, field, frozen
from numpy.typing import ArrayLike

from deccal.core import inputs
from deccal.core.arrays import Array, Mask, Selection, first
from deccal.core.domain import Label, label_key
from deccal.core.errors import ROW, InputError, about
from deccal.deciding.parameters import Parameters, parameters_of

_CVAR = re.compile(r"\s*cvar\s*:\s*(0?\.\d+|0)\s*", re.IGNORECASE)
_CHOSEN = "chosen"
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
        message = f"The {_in_words(name)} must be {self.wanted}, not {found}. {self.remedy}"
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


@frozen(eq=False)
class Limits:
    """The limits that a loss is subject to, by keyword. It is false if there are none."""

    values: Parameters = field(factory=lambda: parameters_of({}))
    """Those that may differ by row, each () or (n,). Labels have become codes. For those by action, see `key_of`."""
    settings: Mapping[str, object] = field(factory=dict)
    """Those that hold for all rows, as they were read."""

    @classmethod
    def of(cls, keywords: Mapping[str, object]) -> Self:
        """Read and check the keywords of `Loss.subject_to`."""
        for name in keywords:
            if name not in LIMITS:
                raise TypeError(f"There is no limit named {name!r}. The limits are {', '.join(LIMITS)}.")
        given: dict[str, Any] = {name: keywords[name] for name in LIMITS if keywords.get(name) is not None}
        _require_compatible(given)

        by_row: dict[str, ArrayLike] = {}
        settings: dict[str, object] = {}
        index = None
        for name, value in given.items():
            match LIMITS[name].form:
                case Numbers():
                    by_row[name] = value
                case ByAction():
                    by_row |= _by_action(name, value)
                case Groups():
                    by_row[name] = _group_codes(name, value)
                    index = inputs.index_of(value)
                case Setting(read=read):
                    settings[name] = read(value)
        values = parameters_of(by_row, index)
        for key in values:
            match LIMITS[name_in(key)].form:
                case (Numbers() as form) | ByAction(each=form):
                    form.check(key, values[key])
        return cls(values, settings)

    def __bool__(self) -> bool:
        return bool(self.values or self.settings)

    def __str__(self) -> str:
        """What follows a loss's name: ` with service 0.95`."""
        told = [f"{_in_words(name)} {self._shown(name)}" for name, each in self._stated.items() if not each.qualifies]
        return f" with {' and '.join(told)}" if told else ""

    @property
    def risk(self) -> float | None:
        """The level beyond which losses are averaged."""
        return cast(float | None, self.settings.get("risk"))

    @property
    def capacities(self) -> dict[str, Array]:
        """The most rows that may get each capped action, by the action as text: () or (n,)."""
        return self._by_action("capacity")

    @property
    def joining(self) -> str:
        """The name of the limit that makes a row's action depend on other rows, or else empty."""
        return next((name for name, each in self._stated.items() if each.joins_rows), "")

    @property
    def chosen(self) -> Array | None:
        """Each row's action, once `with_chosen` has fixed it: (n,)."""
        return self.values.get(_CHOSEN)

    @property
    def on_orders(self) -> bool:
        return any(each.on_orders for each in self._stated.values())

    @property
    def has_target(self) -> bool:
        return any(each.is_target for each in self._stated.values())

    @property
    def joins_rows(self) -> bool:
        """Whether a row's action depends on other rows."""
        return self.chosen is None and bool(self.joining)

    @property
    def ignores_costs(self) -> bool:
        """Whether targets alone settle each action, whatever it costs."""
        return self.has_target and all(each.is_target for each in self._stated.values())

    @property
    def columns(self) -> list[str]:
        """What these limits add to a plan."""
        found = []
        for name, limit in self._stated.items():
            endings = [f"_{action}" for action in self._by_action(name)] or [""]
            found += [column + ending for column in limit.columns for ending in endings]
        return found

    def take(self, rows: Selection) -> Self:
        """These limits for some of the rows."""
        return evolve(self, values=self.values.take(rows))

    def with_chosen(self, actions: Array) -> Self:
        """With each row's action fixed, as `actions.best` would give it, so that rows can be taken apart."""
        return evolve(self, values=Parameters({**self.values, _CHOSEN: actions}, self.values.index))

    @property
    def _stated(self) -> dict[str, Limit]:
        names = {*map(name_in, self.values), *self.settings}
        return {name: limit for name, limit in LIMITS.items() if name in names}

    def _by_action(self, name: str) -> dict[str, Array]:
        prefix = key_of(name, "")
        return {key.removeprefix(prefix): each for key, each in self.values.items() if key.startswith(prefix)}

    def _shown(self, name: str) -> str:
        form = LIMITS[name].form
        if isinstance(form, Setting):
            return form.show(self.settings[name])
        if isinstance(form, ByAction):
            return ", ".join(f"{action}={_number_shown(each)}" for action, each in self._by_action(name).items())
        return _number_shown(self.values[name])


def key_of(name: str, action: object) -> str:
    """What one action's number is called in a limit by action, such as `capacity of review`."""
    return f"{name}{_OF}{action}"


def name_in(key: str) -> str:
    """The name of the limit that a number belongs to."""
    return key.partition(_OF)[0]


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


def _by_action(name: str, given: Any) -> dict[str, ArrayLike]:
    """A mapping's numbers, by key."""
    pairs = list(given.items()) if hasattr(given, "items") else []
    if not pairs:
        raise InputError(
            f"`{name}` must give one or more actions a number, as in {{'review': 200}}.", code="bad-option"
        )
    if len({label_key(action) for action, _ in pairs}) < len(pairs):
        raise InputError(f"`{name}` names an action twice. Give each one number.", code="bad-option")
    return {key_of(name, action): value for action, value in pairs}


def _number_shown(values: Array) -> str:
    return "by row" if values.ndim else f"{values:g}"


def _in_words(key: str) -> str:
    name = name_in(key)
    return name.replace("_", " ") + key.removeprefix(name)


def _require_compatible(given: Mapping[str, object]) -> None:
    for name in given:
        others = [other for other in given if other != name and not isinstance(LIMITS[other].form, Groups)]
        if LIMITS[name].is_exclusive and others:
            raise InputError(
                f"A {_in_words(name)} and a {_in_words(others[0])} are different ways to choose. Leave one out.",
                code="conflicting-limits",
            )
    joining = [_in_words(name) for name in given if LIMITS[name].joins_rows]
    if len(joining) > 1:
        raise InputError(
            f"Rows can share a {joining[0]} or a {joining[1]}, but not both. Leave one out.", code="conflicting-limits"
        )
    for name in given:
        needed = LIMITS[name].qualifies
        if needed and not any(each in given for each in needed):
            wanted = " or ".join(map(_in_words, needed))
            alternatives = "".join(f", or a {_in_words(each)}" for each in needed[1:])
            raise InputError(
                f"`{name}` says how a {wanted} is spent, and there is none. Give the {needed[0]} too{alternatives}.",
                code="conflicting-limits",
            )


def _group_codes(name: str, labels: Any) -> Array:
    """A number for each distinct row of labels: (n,). NaN where a label is missing."""
    with about("loss", name):
        if isinstance(labels, Mapping) or hasattr(labels, "columns"):
            columns = [labels[key] for key in getattr(labels, "columns", labels)]
        else:
            cells = inputs.array_of(labels, f"`{name}`")
            columns = list(cells.T) if cells.ndim == 2 else [cells]
        codes = [inputs.categories(each, f"`{name}`")[0] for each in columns]
    if len({len(each) for each in codes}) != 1:
        raise InputError(f"`{name}` must be one or more columns of the same length. Give a label for each row.")
    joint = codes[0]
    for each in codes[1:]:
        joint = np.unique(joint * (len(each) + 1) + each, return_inverse=True)[1]
    return np.where(np.min(codes, axis=0) < 0, np.nan, joint)
