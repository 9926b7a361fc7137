"""What families with stated costs share: checks, defaults and names."""

import math
from collections.abc import Mapping
from typing import TypeVar

import numpy as np
from attrs import Attribute
from numpy.typing import ArrayLike

from deccal import InputError
from deccal.protocols import ROW, Array

Option = TypeVar("Option")
Cost = float | Array
"""One number, or one for each row. NaN marks a row whose cost is missing."""


def refuse(name: str, value: Cost, wrong: ArrayLike, wanted: str) -> None:
    """Raise if the option is `wrong` anywhere, and name the first such row if it has rows."""
    places = np.flatnonzero(wrong)
    if len(places):
        row = int(places[0]) if np.ndim(value) else None
        where = "" if row is None else f" in {ROW}"
        message = f"`{name}` must be {wanted}, not {np.ravel(value)[places[0]]:g}{where}. Correct it."
        raise InputError(message, row, code="bad-option", role="loss", names=(name,))


def is_cost(_: object, option: "Attribute[Cost | None]", value: Cost | None) -> None:
    is_plain = isinstance(value, float) and 0 <= value < math.inf
    if value is not None and not is_plain:
        refuse(option.name, value, (value < 0) | np.isinf(value), "finite and not negative")


def is_finite(_: object, option: "Attribute[Option]", value: Option) -> None:
    if value is not None and not (np.asarray(value).size and np.isfinite(np.asarray(value)).all()):
        raise InputError(f"`{option.name}` must be one or more finite numbers, not {value!r:.60}.")


def pair_of(one: Cost | None, other: Cost | None) -> tuple[Cost, Cost] | None:
    """Two costs, of which one left out is 1. None if both are left out."""
    if one is None and other is None:
        return None
    return 1.0 if one is None else one, 1.0 if other is None else other


def _has_rows(cost: Cost) -> bool:
    return not isinstance(cost, float) and np.ndim(cost) > 0


def by_row(costs: Mapping[str, Cost]) -> dict[str, Cost]:
    return {key: value for key, value in costs.items() if _has_rows(value)}


def for_all(costs: Mapping[str, Cost]) -> dict[str, Cost]:
    return {key: value for key, value in costs.items() if not _has_rows(value)}


def shown(costs: Mapping[str, Cost]) -> str:
    """`under=4,over=by row`."""
    return ",".join(f"{key}={'by row' if _has_rows(cost) else f'{cost:g}'}" for key, cost in costs.items())


def count_of(actions: int | None, lengths: Mapping[str, int]) -> int | None:
    """How many actions the options speak of, if any does. A length of 1 serves every action."""
    counts = {key: length for key, length in lengths.items() if length > 1}
    if actions is not None:
        counts["actions"] = actions
    if len(set(counts.values())) > 1:
        told = ", ".join(f"`{key}` of {count}" for key, count in counts.items())
        raise InputError(f"The options speak of different numbers of actions: {told}. Make them agree.")
    return next(iter(counts.values()), None)
