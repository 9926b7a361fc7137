"""All that a model keeps between updates, beside its history."""

import numpy as np
from attrs import frozen

from deccal.assembly.assemble import Configured
from deccal.data.calendar import Calendar
from deccal.models.stages.tracking.delays import Delays
from deccal.models.stages.tracking.schedule import Schedule
from deccal.models.stages.tracking.track import Track
from deccal.report.update import Update

WINDOW = 64
"""For how many periods the model itself remembers a row, and a series that has none."""
MOST_ROWS = 2_000_000  # with more rows than this in the window, it is shorter
SHORTEST_WINDOW = 8


@frozen(eq=False)
class Live:
    tracker: Configured
    track: Track
    schedule: Schedule
    tracked_from: float | None = None
    """The tracker serves rows after this time. None in a fit from an earlier release, which is fixed until updated."""
    last: Update | None = None
    fitted_periods: float = 1.0
    """How many periods the rows of the first fit span."""
    delays: Delays | None = None
    """For classes, once there has been an update."""


def window_start(calendar: Calendar, rows_a_period: float) -> float:
    if not calendar.longest_gap:
        return -np.inf
    periods = np.clip(MOST_ROWS // max(rows_a_period, 1), SHORTEST_WINDOW, WINDOW)
    return float(calendar.last - calendar.period * periods)
