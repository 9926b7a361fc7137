"""Monitor: a sequential test of a table's forecasts."""

from collections.abc import Sequence

from deccal.evaluation.monitoring.monitor import Monitor, monitor_cases
from deccal.tables.columns import Columns
from deccal.tables.jobs.local import LocalSource
from deccal.tables.jobs.losses import LossSpec, bound_losses, cost_columns


def monitor(source: LocalSource, columns: Columns, specs: Sequence[LossSpec], tolerance: float) -> Monitor:
    """As `deccal.monitor`, which takes all rows at once, and so a local source."""
    past = source.past(columns)
    losses = bound_losses(specs, past.sample)
    source.listener.step("testing each period")
    with past.placing(cost_columns(specs)):
        return monitor_cases(past.like, losses, tolerance, "text" if past.like.dated else "number")
