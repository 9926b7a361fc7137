"""What a backtest found, as values. Losses are weighted means per row, unless a name says total."""

import numpy as np
from attrs import frozen

from deccal.core.arrays import Array, Indices
from deccal.report.findings import Change, Interval


@frozen
class Service:
    """Actions read as orders."""

    service_level: float
    """The share of rows whose order covered the outcome."""
    fill_rate: float | None
    """The share of all demand that was met. None if outcomes can be negative."""
    mean_order: float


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


@frozen
class SeriesResult:
    """One series, over all its scored rows."""

    name: str
    rows: int
    promised: float
    realised: float
    against: float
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


@frozen(kw_only=True, eq=False, repr=False)
class BacktestFindings:
    """The figures of a `Backtest`, without the means to show them."""

    loss: str
    promised: float
    realised: float
    interval: Interval
    """Of realised minus promised loss, at 95%."""
    against: Against
    service: Service | None
    """None unless the actions are amounts."""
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
    """From the one that gained most to the one that lost most."""
    decisions: RowResults
