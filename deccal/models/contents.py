"""What a model consists of."""

from collections.abc import Mapping

from attrs import field, frozen

from deccal.core.arrays import Array
from deccal.data.calendar import Calendar
from deccal.data.context import Context
from deccal.data.keys import Keys
from deccal.data.known import Known
from deccal.evaluation.monitoring.state import MonitorState
from deccal.models.fingerprint import Fingerprint
from deccal.models.fitting.fitted import Fitted
from deccal.models.sightings import Sightings
from deccal.models.tracking.live import Live


@frozen(eq=False)
class Contents:
    pooled: Fitted
    by: Mapping[str, Fitted] | None  # fits of their own, by key. None if the model was calibrated without `by`
    context: tuple[str, ...]
    mix: Array | None  # each class's share of the calibration rows
    fingerprint: Fingerprint
    layout: Mapping[str, tuple[str, ...]]
    """The names of the columns that are taken by position, to catch a change of order."""
    columns: Mapping[str, object] = field(factory=dict)
    """How the command line read the calibration table."""
    calendar: Calendar | None = None
    """None if the model was calibrated without `time`, and never updated."""
    live: Live | None = None
    monitor: MonitorState | None = None
    """None until the first update."""
    sightings: Sightings | None = None
    """None unless some outcome may have been censored."""

    @property
    def numeric(self) -> frozenset[str]:
        """The context columns that are known to hold numbers. In format 1 only a fit's rounds knew."""
        fits = (self.pooled, *(self.by or {}).values())
        return frozenset({*self.pooled.coding.numeric, *(each.name for fit in fits for each in fit.extra.numeric)})

    def known(self, context: Context, series: Keys | None, time: Array | None, origin: Array | None) -> Known:
        """What the fits may use of new rows."""
        return Known(
            context,
            series,
            time,
            None if time is None or not self.calendar else self.calendar.horizons(time, origin),
            origin,
        )
