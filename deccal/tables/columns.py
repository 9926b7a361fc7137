"""Which columns play which role. A saved model keeps this, so its fields are part of the file format."""

from typing import Literal, get_args

import attrs

from deccal.base.errors import InputError, listed

Form = Literal["point", "samples", "quantiles", "probabilities", "logits", "normal"]
FORMS: tuple[Form, ...] = get_args(Form)


@attrs.frozen
class ContextColumn:
    """A context column. Without a `kind`, its cells decide, and `name` may be a glob."""

    name: str
    kind: Literal["numeric", "categorical"] | None = None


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
    positive: str | None = None  # the class that a single column forecasts
    long: str | None = None  # the column of levels, sample ids or classes
    context: tuple[ContextColumn, ...] = ()
    weight: str | None = None
    time: str | None = None
    group: tuple[str, ...] = ()
    by: tuple[str, ...] = ()
    classes: tuple[ClassColumn, ...] = ()  # settled by the fit

    def __attrs_post_init__(self) -> None:
        if self.form is not None and self.form not in FORMS:
            raise InputError(f"{self.form!r} is no form of forecast. The forms are {listed(FORMS)}.")
        if (self.form is None) != (not self.forecast):
            raise InputError("A forecast needs both a form and its columns, as in --point forecast.")
        if self.interval_width is not None and not 0 < self.interval_width < 1:
            raise InputError("--interval-width must lie between 0 and 1, as in 0.8, or be a percentage.")

    @property
    def has_classes(self) -> bool:
        return self.form in ("probabilities", "logits")
