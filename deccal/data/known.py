"""What is known of a row when it is forecast, beside the forecast itself."""

from typing import Self

import numpy as np
from attrs import evolve, field, frozen

from deccal.core import inputs
from deccal.core.arrays import Array, Indices, Selection, first
from deccal.core.errors import ROW_FIRST, InputError, about
from deccal.data import context as contexts
from deccal.data.calendar import is_dated
from deccal.data.context import Context
from deccal.data.keys import Keys


@frozen(eq=False)
class Known:
    context: Context = field(factory=dict)
    series: Keys | None = None
    time: Array | None = None
    horizon: Array | None = None  # in periods; NaN where it is not known
    origin: Array | None = None
    folds: Indices | None = None  # of calibration rows, which a start must forecast out of fold

    def take(self, rows: Selection) -> Self:
        names = ("series", "time", "horizon", "origin", "folds")
        columns = {name: values[rows] for name in names if (values := getattr(self, name)) is not None}
        return evolve(self, context=contexts.take(self.context, rows), **columns)


def read_times(time: object, origin: object, count: int) -> tuple[Array | None, Array | None, bool | None]:
    """Each row's time and origin, and whether they are dates."""
    found = dict[str, Array]()
    for role, given in (("time", time), ("origin", origin)):
        if given is not None:
            with about(role):
                found[role] = inputs.times(given, role)
                inputs.require_rows(len(found[role]), count, role)
    dated = None if time is None else is_dated(time)
    if len(found) == 2:
        if {dated, is_dated(origin)} == {True, False}:
            message = "One of time and origin is dates, and the other is numbers. Give both alike."
            raise InputError(message, code="unlike-times", role="origin")
        if (late := found["origin"] >= found["time"]).any():
            raise InputError(
                f"{ROW_FIRST} has an origin that is not before its time. The origin is the last time whose outcome "
                "was known when the row was forecast. Correct it, or leave the row out.",
                first(late),
                code="origin-not-before-time",
                role="origin",
                count=int(np.sum(late)),
            )
    return found.get("time"), found.get("origin"), dated
