"""Which columns play which role. A saved model keeps this, so its fields are part of the file format."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, get_args

import attrs

from deccal.core.errors import InputError, listed
from deccal.data.context import Kind
from deccal.data.roles import ROLES

Form = Literal["point", "samples", "quantiles", "probabilities", "logits", "normal", "labels"]
FORMS: tuple[Form, ...] = get_args(Form)
_FORECAST_OPTIONS = ("interval_width", "quantile_levels", "sample_weights", "positive", "long", "ordered")


@attrs.frozen
class ContextColumn:
    """A context column. Without a `kind`, its cells decide, and `name` may be a glob."""

    name: str
    kind: Kind | None = None


@attrs.frozen
class ClassColumn:
    """A class or a label, and its column: none for the other class of a single column, or a label yet to be found."""

    label: str
    column: str | None


def _as_fraction(width: float | None) -> float | None:
    """A width above 1 is a percentage."""
    return width / 100 if width is not None and width > 1 else width


def _filled_roles(roles: Mapping[str, str | Sequence[str] | None]) -> Mapping[str, tuple[str, ...]]:
    """One form for each role, so that equal roles compare equal: a tuple of names, and no entry if it has none."""
    unknown = [keyword for keyword in roles if keyword not in ROLES]
    if unknown:
        raise TypeError(f"{listed(unknown)} is not among the roles, which are {listed(ROLES)}.")
    return {keyword: (names,) if isinstance(names, str) else tuple(names) for keyword, names in roles.items() if names}


@attrs.frozen(kw_only=True)
class Columns:
    """The roles of a table's columns, as the user gives them or as a fit has settled them.

    With no `form`, the table must be in a long format that is known by its columns.

    Example:
        >>> columns = Columns(form="point", forecast=("f",), outcome=("y",), roles={"groups": "day"})
        >>> columns.of("groups")
        ('day',)
    """

    form: Form | None = None
    forecast: tuple[str, ...] = ()  # names or globs
    outcome: tuple[str, ...] = ()
    interval_width: float | None = attrs.field(default=None, converter=_as_fraction)
    quantile_levels: tuple[float, ...] = ()  # one for each column, in place of those in their names
    sample_weights: tuple[str, ...] = ()  # names or globs, one column for each member
    positive: str | None = None  # the class that a single column forecasts
    long: str | None = None  # the column of levels, sample ids or classes
    ordered: bool = False  # whether the classes rise in the order of `classes`
    context: tuple[ContextColumn, ...] = ()
    classes: tuple[ClassColumn, ...] = ()  # settled by the fit
    roles: Mapping[str, tuple[str, ...]] = attrs.field(factory=dict, converter=_filled_roles, hash=False)  # see `of`
    insisted: tuple[str, ...] = ()  # named for this table alone: none is optional, and no glob takes one

    def __attrs_post_init__(self) -> None:
        if self.form is not None and self.form not in FORMS:
            raise InputError(f"{self.form!r} is no form of forecast. The forms are {listed(FORMS)}.")
        if (self.form is None) != (not self.forecast):
            raise InputError("A forecast needs both a form and its columns, as in --point forecast.")
        if self.interval_width is not None and not 0 < self.interval_width < 1:
            raise InputError("--interval-width must lie between 0 and 1, as in 0.8, or be a percentage.")
        if self.ordered and self.form is not None and not self.has_classes:
            raise InputError("--ordered says that classes have an order. It goes with --probabilities or --logits.")
        if self.sample_weights and self.form not in (None, "samples"):
            raise InputError("--sample-weights goes with --samples. One weight for each row is --weight.")
        distinct_levels = {level for level in self.quantile_levels if 0 <= level <= 1}
        if self.quantile_levels and (self.form != "quantiles" or len(distinct_levels) < len(self.quantile_levels)):
            raise InputError("--quantile-levels goes with --quantiles, and takes distinct levels from 0 to 1.")

    @property
    def has_classes(self) -> bool:
        return self.form in ("probabilities", "logits")

    @property
    def has_numbers(self) -> bool:
        """Whether the outcomes are."""
        return not self.has_classes and self.form != "labels"

    def of(self, keyword: str) -> tuple[str, ...]:
        """The columns of one of the `ROLES`, by its keyword in Python. Empty if none has that role."""
        return self.roles.get(keyword, ())

    # Shorthand for the roles that commands ask about by name. A new role needs none.

    @property
    def series(self) -> tuple[str, ...]:
        return self.of("series")

    @property
    def by(self) -> tuple[str, ...]:
        return self.of("by")

    @property
    def time(self) -> str | None:
        return next(iter(self.of("time")), None)

    @property
    def origin(self) -> str | None:
        return next(iter(self.of("origin")), None)

    @property
    def weight(self) -> str | None:
        return next(iter(self.of("weights")), None)

    def without(self, *keywords: str) -> "Columns":
        """With no columns for these `ROLES`, which are named by their keywords in Python."""
        return attrs.evolve(self, roles={**self.roles, **dict.fromkeys(keywords)})

    def overridden(self, given: Mapping[str, Any]) -> "Columns":
        """These columns, changed by the user's options.

        Args:
            given: Values by their flags' names. None changes nothing, an empty value drops its role,
                and context is added to what there is.
        """
        given = {flag: value for flag, value in given.items() if value is not None}
        forms = [form for form in FORMS if given.get(form)]
        if len(forms) > 1:
            raise InputError(f"{' and '.join(f'--{form}' for form in forms)} each name a forecast. Give only one.")

        changes: dict[str, Any] = {}
        if forms:
            changes.update(form=forms[0], forecast=given[forms[0]], long=None, quantile_levels=(), ordered=False)
            changes["sample_weights"] = ()
        if forms or "positive" in given or given.get("ordered", self.ordered) != self.ordered:
            changes["classes"] = ()
        changes.update({option: given[option] for option in _FORECAST_OPTIONS if option in given})

        context = [ContextColumn(name) for name in given.get("context", ())]
        categorical = [ContextColumn(name, "categorical") for name in given.get("categorical", ())]
        roles = {keyword: given[role.flag] for keyword, role in ROLES.items() if role.flag in given}
        return attrs.evolve(
            self,
            outcome=given.get("outcome") or self.outcome,
            context=(*self.context, *context, *categorical),
            roles={**self.roles, **roles},
            **changes,
        )
