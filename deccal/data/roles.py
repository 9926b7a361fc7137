"""The roles that a column can play, beside the forecast, the outcome and the context.

Python's keywords, the command line's flags and Dask's columns all follow from this one table.
"""

from typing import Literal, TypedDict

from attrs import frozen


@frozen
class Role:
    flag: str
    """Its name on the command line, in `deccal.dask.columns`, and in the columns that a model remembers."""
    kind: Literal["key", "time", "weight", "flag"]
    """How its cells are read. A key may have several columns."""
    meaning: str
    is_known: bool = False
    """Whether it is known when the forecast is made, so that predictions take it too."""
    is_optional: bool = False
    """Whether predictions go without it if the table lacks its column."""
    may_be_missing: bool = False
    """Whether a past row may lack it."""


ROLES = {
    "by": Role("by", "key", "Labels, each of which gets a fit or an audit of its own.", True, may_be_missing=True),
    "series": Role("series", "key", "Which thing each row is about. Series share one fit.", True),
    "weights": Role("weight", "weight", "How much each row counts."),
    "time": Role("time", "time", "When each outcome occurred.", True, is_optional=True),
    "origin": Role(
        "origin", "time", "The last time whose outcome was known when each row was forecast.", True, is_optional=True
    ),
    "groups": Role("group", "key", "Labels of related rows."),
    "censored": Role("censored", "flag", "True where the outcome is only known to be at least the value given."),
}
"""By their keywords in Python."""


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
    censored: object
