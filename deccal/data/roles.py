"""The roles that a column can play, beside the forecast, the outcome and the context.

Python's keywords, the command line's flags, Dask's columns and the columns that a model remembers all follow from
`ROLES`. The typed dictionaries beneath it repeat its names for type checkers alone, and a test keeps them in step.
"""

from collections.abc import Sequence
from typing import Literal, TypedDict

from attrs import frozen


@frozen
class Role:
    """What a column means, and how it is read."""

    flag: str
    """Its name on the command line, in `deccal.dask.columns`, and in the columns that a model remembers."""
    kind: Literal["key", "time", "weight", "flag"]
    """How its cells are read. A key may have several columns."""
    meaning: str
    """The help of its flag."""
    is_known: bool = False
    """Whether it is known when the forecast is made, so that predictions take it too."""
    is_optional: bool = False
    """Whether predictions go without it if the table lacks its column."""
    may_be_missing: bool = False
    """Whether a past row may lack it."""

    @property
    def takes_several(self) -> bool:
        """Whether it is named by a list of columns, and not by one."""
        return self.kind == "key"


ROLES = {
    "series": Role("series", "key", "What each row is about: a product, a site.", is_known=True),
    "by": Role("by", "key", "Treat each value wholly apart, unlike --series.", is_known=True, may_be_missing=True),
    "time": Role("time", "time", "When the outcome occurs.", is_known=True, is_optional=True),
    "origin": Role("origin", "time", "The last time known to the forecast: a cutoff.", is_known=True, is_optional=True),
    "weights": Role("weight", "weight", "How much each row counts."),
    "censored": Role("censored", "flag", "True where the outcome is at least this."),
    "groups": Role("group", "key", "Keep related rows together: a patient, a day."),
    "id": Role("id", "key", "What tells a row from all others, so that it can be corrected."),
}
"""By their keywords in Python, in the order of their flags."""


class KnownRoles(TypedDict, total=False):
    """The keywords for rows that are to be forecast. Each has a value for each row."""

    context: object
    by: object
    series: object
    time: object
    origin: object


class Roles(KnownRoles, total=False):
    """The keywords for past rows."""

    weights: object
    groups: object
    id: object
    censored: object


class RoleColumns(TypedDict, total=False):
    """The keywords that name each role's columns in a table."""

    series: str | Sequence[str]
    by: str | Sequence[str]
    time: str | None
    origin: str | None
    weight: str | None
    censored: str | None
    group: str | Sequence[str]
    id: str | Sequence[str]
