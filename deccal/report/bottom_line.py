"""The one figure that a manager is told: what acting on a forecast cost, or what service it gave."""

import math
from typing import Literal

from attrs import frozen

Measure = Literal["cost", "service", "fill_rate", "frequency"]


@frozen
class Part:
    """The rows of one series, or those with one action or range of actions."""

    name: str
    rows: int
    promised: float
    realised: float
    excess: float
    """Realised minus promised, summed over its rows: a cost, a count of rows, or for a fill rate the demand met."""
    stands_out: bool = False
    """Whether a test of the audit or the monitor names it."""


@frozen(kw_only=True)
class BottomLine:
    """What was promised, and what came."""

    measure: Measure
    """The mean cost, the share of rows with no shortage or of demand that was met, or how often an event came."""
    subject: str
    """The loss's name, or the event in words. For a stock that is just a quantile: a vector's total, or empty."""
    is_stated: bool = False
    """Whether the user gave that loss."""
    asked: float | None = None
    """The mean service or fill rate that the orders were made for."""
    is_filled_in: bool = False
    """Whether a loss's promise rests on what deccal assumes between and beyond a forecast's quantiles."""
    is_point: bool = False
    """Whether the forecast is one value a row, and so promises that nothing will go wrong."""
    promised: float
    realised: float
    interval: tuple[float, float] = (-math.inf, math.inf)
    """Of realised − promised, at 95%."""
    rows: int | None = None
    weight: float | None = None
    """Of all rows, as the user gave it. Without weights it is their number."""
    excess: float = 0.0
    """As a `Part`'s."""
    series: tuple[Part, ...] = ()
    """Those with the largest excess of either sign, and any that stand out, largest first."""
    actions: tuple[Part, ...] = ()
    """Likewise. With no loss they are ranges of the stock, or of the event's probability."""
