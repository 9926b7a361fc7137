"""All that a model keeps between updates."""

from attrs import frozen

from deccal.assembly.assemble import Configured
from deccal.models.stages.tracking.kept import Kept
from deccal.models.stages.tracking.ledger import Ledger
from deccal.models.stages.tracking.track import Track
from deccal.report.update import Update


@frozen(eq=False)
class Live:
    tracker: Configured
    track: Track
    ledger: Ledger
    kept: Kept | None = None
    tracked_from: float | None = None
    """The tracker serves rows after this time. None in a fit from an earlier release, which is fixed until updated."""
    last: Update | None = None
    fitted_periods: float = 1.0
    """How many periods the rows of the first fit span."""
