"""How an update moved one series, and why."""

from typing import Literal

from attrs import frozen

from deccal.core.errors import counted
from deccal.report.formats import frequency, number, visible

SERVICE = 0.9
"""The service level at which orders are told of, where the user's own costs are not known."""

Cause = Literal["level", "spread", "others", "corrections", "refit"]


@frozen(kw_only=True)
class Move:
    """A series' forecasts from an update, served for the next period by the model before it and the one after.

    Figures are means per row. For classes and label sets, they are of the one whose probability moved most.
    """

    series: str | None
    """None if the model has no series."""
    label: str | None = None
    """The class or label. None for numbers, whose order is that for 90% service, before any stock on hand."""
    before: float
    """The order, or the class's probability."""
    after: float
    from_correction: float
    """The part of the move that is in expected demand."""
    from_safety_stock: float
    """The rest of it."""
    expected: float
    """The outcome, by the model before the update."""
    happened: float
    rows: int
    corrected: int = 0
    """Of those rows, how many took the place of others."""
    censored: int = 0
    cause: Cause
    """Its own `level` or `spread`; `others`, for other series and earlier periods; `corrections`; or a `refit`."""

    @property
    def why(self) -> str:
        """The cause, with the figures that show it."""
        if self.label is None:
            least = "at least " if self.censored else ""
            mean = " on average" if self.rows > 1 else ""
            seen = f"Demand was {least}{number(self.happened)}{mean}, where {number(self.expected)} was expected"
        else:
            seen = f"It came in {frequency(self.happened)} of rows, where {frequency(self.expected)} was expected"
        match self.cause:
            case "level":
                return f"{seen}."
            case "spread" if self.from_safety_stock > 0:
                return f"{seen}. Errors were larger than usual, so safety stock rose."
            case "spread":
                return f"{seen}. Errors were smaller than usual, so safety stock fell."
            case "others":
                others = "earlier periods" if self.series is None else "other series and earlier periods"
                what = "safety stock" if abs(self.from_safety_stock) > abs(self.from_correction) else "move"
                return f"{seen}. The {what} follows {others}."
            case "corrections":
                return f"{counted(self.corrected, 'row')} had been given otherwise. {seen}."
            case "refit":
                return f"The fit was made anew. {seen}."

    def __str__(self) -> str:
        name = "All rows" if self.series is None else self.series
        if self.label is not None:
            change = f"{self.label} from {number(100 * self.before)}% to {number(100 * self.after)}%"
        else:
            share = f" ({self.after / self.before - 1:+.1%})" if self.before > 0 else ""
            change = f"from {number(self.before)} to {number(self.after)}{share}"
        return visible(f"{name}: {change}. {self.why}")
