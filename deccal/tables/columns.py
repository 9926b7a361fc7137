"""Which columns play which role. A saved model keeps this, so its fields are part of the file format."""

from collections.abc import Mapping
from typing import Any, Literal, get_args

import attrs

from deccal.core.errors import InputError, listed
from deccal.data.context import Kind
from deccal.data.roles import ROLES

Form = Literal["point", "samples", "quantiles", "probabilities", "logits", "normal"]
FORMS: tuple[Form, ...] = get_args(Form)


@attrs.frozen
class ContextColumn:
    """A context column. Without a `kind`, its cells decide, and `name` may be a glob."""

    name: str
    kind: Kind | None = None


@attrs.frozen
class ClassColumn:
    """A class, and the column that forecasts it. The other class of a single column has none."""

    label: str
    column: str | None


def _fraction(width: float | None) -> float | None:
    return width / 100 if width is not None and width > 1 else width


@attrs.frozen(kw_only=True)
class Columns:
    """The roles of a table's columns, as the user gives them or as a fit has settled them.

    With no `form`, the table must be in a long format that is known by its columns.
    """

    form: Form | None = None
    forecast: tuple[str, ...] = ()  # names or globs
    outcome: tuple[str, ...] = ()
    interval_width: float | None = attrs.field(default=None, converter=_fraction)
    quantile_levels: tuple[float, ...] = ()  # one for each column, in place of those in their names
    positive: str | None = None  # the class that a single column forecasts
    long: str | None = None  # the column of levels, sample ids or classes
    context: tuple[ContextColumn, ...] = ()
    weight: str | None = None
    censored: str | None = None
    time: str | None = None
    group: tuple[str, ...] = ()
    by: tuple[str, ...] = ()
    classes: tuple[ClassColumn, ...] = ()  # settled by the fit
    series: tuple[str, ...] = ()
    origin: str | None = None
    insisted: tuple[str, ...] = ()  # named for this table alone: none is optional, and no glob takes one

    def __attrs_post_init__(self) -> None:
        if self.form is not None and self.form not in FORMS:
            raise InputError(f"{self.form!r} is no form of forecast. The forms are {listed(FORMS)}.")
        if (self.form is None) != (not self.forecast):
            raise InputError("A forecast needs both a form and its columns, as in --point forecast.")
        if self.interval_width is not None and not 0 < self.interval_width < 1:
            raise InputError("--interval-width must lie between 0 and 1, as in 0.8, or be a percentage.")
        levels = self.quantile_levels
        if levels and (self.form != "quantiles" or len({each for each in levels if 0 <= each <= 1}) < len(levels)):
            raise InputError("--quantile-levels goes with --quantiles, and takes distinct levels from 0 to 1.")

    @property
    def has_classes(self) -> bool:
        return self.form in ("probabilities", "logits")

    def of(self, keyword: str) -> tuple[str, ...]:
        """The columns of one of the `ROLES`."""
        names = getattr(self, ROLES[keyword].flag) if keyword in ROLES else None
        return (names,) if isinstance(names, str) else names or ()

    def overridden(self, given: Mapping[str, Any]) -> "Columns":
        """With the options that are not None, by their flags' names. An empty one drops its role; context adds up."""
        changes = {key: given[key] for key in attrs.fields_dict(Columns) if given.get(key) is not None}
        changes |= {role.flag: None for role in ROLES.values() if changes.get(role.flag) == ""}
        if len(forms := [form for form in FORMS if given.get(form)]) > 1:
            raise InputError(f"{' and '.join(f'--{form}' for form in forms)} each name a forecast. Give only one.")
        if forms:
            changes = {"form": forms[0], "forecast": given[forms[0]], "long": None, "quantile_levels": (), **changes}
        if forms or "positive" in changes:
            changes["classes"] = ()
        labels = (ContextColumn(name, "categorical") for name in given.get("categorical") or ())
        changes["context"] = (*self.context, *map(ContextColumn, given.get("context") or ()), *labels)
        changes["outcome"] = given.get("outcome") or self.outcome
        return attrs.evolve(self, **changes)
