"""The limits that one loss is subject to, read from their keywords and checked. `limit_table.py` lists them all."""

from collections.abc import Mapping
from typing import Any, Self, cast

import numpy as np
from attrs import evolve, field, frozen
from numpy.typing import ArrayLike

from deccal.core import inputs
from deccal.core.arrays import Array, Selection
from deccal.core.domain import LabelArray, label_key
from deccal.core.errors import InputError, about
from deccal.deciding.limit_table import LIMITS, ByAction, Groups, Limit, Numbers, Setting, in_words, key_of, name_in
from deccal.deciding.parameters import Parameters, parameters_of

_CHOSEN = "chosen"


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
        indexes: dict[str, LabelArray | None] = {}
        for name, value in given.items():
            match LIMITS[name].form:
                case Numbers():
                    by_row[name] = value
                case ByAction():
                    by_row |= _by_action(name, value)
                case Groups():
                    by_row[name] = _group_codes(name, value)
                    indexes |= inputs.indexes_of(f"`{name}`", value)
                case Setting(read=read):
                    settings[name] = read(value)
        values = parameters_of(by_row, indexes)
        for key in values:
            match LIMITS[name_in(key)].form:
                case (Numbers() as form) | ByAction(each=form):
                    form.check(key, values[key])
        return cls(values, settings)

    def __bool__(self) -> bool:
        return bool(self.values or self.settings)

    def __str__(self) -> str:
        """What follows a loss's name: ` with service 0.95`."""
        told = [f"{in_words(name)} {self._shown(name)}" for name, each in self._stated.items() if not each.qualifies]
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


def _require_compatible(given: Mapping[str, object]) -> None:
    for name in given:
        others = [other for other in given if other != name and not isinstance(LIMITS[other].form, Groups)]
        if LIMITS[name].is_exclusive and others:
            raise InputError(
                f"A {in_words(name)} and a {in_words(others[0])} are different ways to choose. Leave one out.",
                code="conflicting-limits",
            )
    joining = [in_words(name) for name in given if LIMITS[name].joins_rows]
    if len(joining) > 1:
        raise InputError(
            f"Rows can share a {joining[0]} or a {joining[1]}, but not both. Leave one out.", code="conflicting-limits"
        )
    for name in given:
        needed = LIMITS[name].qualifies
        if needed and not any(each in given for each in needed):
            wanted = " or ".join(map(in_words, needed))
            alternatives = "".join(f", or a {in_words(each)}" for each in needed[1:])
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
