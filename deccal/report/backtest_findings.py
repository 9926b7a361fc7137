"""What a backtest found, as values. Losses are weighted means per row, unless a name says total."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
from attrs import frozen

from deccal.core.arrays import Array, Indices
from deccal.report.findings import Change, Interval

Measure = Literal["service_level", "fill_rate"]


@frozen
class Service:
    """Actions read as orders."""

    service_level: float
    """The share of rows whose order covered the outcome."""
    fill_rate: float | None
    """The share of all demand that was met. None if outcomes can be negative."""
    mean_order: float
    mean_stock: float
    """The order, and what was on hand or carried over."""


@frozen
class Target:
    """A kind of service that was asked for, and how much of it each side gave."""

    measure: Measure
    asked: float
    reached: float
    against: float
    shortfall: float
    """How many more rows, or for a fill rate units, had to be served to reach what was asked. Negative if fewer."""
    interval: Interval | None = None
    """Of `reached`, at 95%. A period or a series has none."""


@frozen
class EqualService:
    """The mean stock that each side needs for the same service, if all of its stocks are multiplied by one factor."""

    levels: Mapping[Measure, float]
    """Those that were asked for; or if that is out of one side's reach, the lower of the two that were reached."""
    stock: float
    against_stock: float
    factor: float
    """deccal's."""
    relative_change: Change
    """deccal's stock minus the rival's, as a share of the rival's."""


@frozen
class Against:
    """The rival. Each change is deccal's loss minus the rival's, paired row by row, so below zero is a saving."""

    name: str
    realised: float
    change: Change
    total_change: Change
    relative_change: Change | None
    """As a share of the rival's loss, unless that is zero."""
    service: Service | None


@frozen
class Period:
    """A run of consecutive times."""

    time: float | str
    """The first of its times. A date is ISO text."""
    rows: int
    weight: float
    promised: float
    realised: float
    against: float
    targets: tuple[Target, ...]


@frozen
class SeriesResult:
    """One series, over all its scored rows."""

    name: str
    rows: int
    promised: float
    realised: float
    against: float
    total_change: float
    targets: tuple[Target, ...]


@frozen
class ActionResult:
    """The rows on which the sides differed in one way, such as `act in place of wait` or `more than the rival`."""

    name: str
    rows: int
    total_change: float


@frozen(eq=False)
class RowResults:
    """Each row from the first scored time on. What a row lacks is NaN or None."""

    row: Indices
    """Its position among the rows that were given."""
    action: np.ndarray
    expected_loss: Array
    realised_loss: Array
    against_action: np.ndarray
    against_loss: Array


@frozen(eq=False)
class RowResultsWithStock(RowResults):
    """With the stock that each side had carried over to the row, before its order."""

    carried: Array
    against_carried: Array


@frozen(kw_only=True, eq=False, repr=False)
class BacktestFindings:
    """The figures of a `Backtest`, without the means to show them."""

    loss: str
    has_costs: bool
    """False if only a service level or a fill rate was given. Every loss and change of loss is then NaN."""
    carry_over: bool
    promised: float
    realised: float
    interval: Interval
    """Of realised minus promised loss, at 95%."""
    against: Against
    service: Service | None
    """None unless the actions are amounts."""
    targets: tuple[Target, ...]
    equal_service: EqualService | None
    """None without a target, or if a side meets it with no stock."""
    rows: int
    """That were scored."""
    left_out: int
    fitted_rows: int
    updates: int
    first: str
    last: str
    periods: tuple[Period, ...]
    """At most 60 runs of consecutive times."""
    series: tuple[SeriesResult, ...]
    """From the one that gained most to the one that lost most. Without costs, from the best served to the worst."""
    actions: tuple[ActionResult, ...]
    """The 20 that mattered most, in the same order."""
    decisions: RowResults
