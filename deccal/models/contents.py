"""What a model consists of."""

from collections.abc import Mapping
from functools import cached_property
from typing import cast

from attrs import evolve, field, frozen

from deccal.assembly.assemble import Assembly
from deccal.core.arrays import Array
from deccal.core.domain import Domain
from deccal.data.calendar import Calendar
from deccal.data.coding import Coding
from deccal.evaluation.monitoring.state import MonitorState
from deccal.models.fingerprint import Fingerprint
from deccal.models.history.history import History
from deccal.models.stages.by import OwnFits
from deccal.models.stages.promises.stand_ins import StandIn
from deccal.models.stages.tracking.live import Live
from deccal.protocols import Fit


@frozen(eq=False, slots=False)
class Contents:
    assembly: Assembly
    domain: Domain
    fit: Fit
    """The stages, and their states."""
    context: tuple[str, ...]
    mix: Array | None
    """Each class's share of the calibration rows."""
    fingerprint: Fingerprint
    layout: Mapping[str, tuple[str, ...]]
    """The names of the columns that are taken by position, to catch a change of order."""
    columns: Mapping[str, object] = field(factory=dict)
    """How the command line read the calibration table."""
    calendar: Calendar | None = None
    """None if the model was calibrated without `time`, and never updated."""
    monitor: MonitorState | None = None
    """None until the first update."""
    earlier_monitor: MonitorState | None = None
    """As it was before the last update, for an undo."""
    history: History | None = None
    """None until the model has had rows with times."""
    decision_makers: tuple[StandIn, ...] | None = None
    """Those whose promises a refit is to keep. None in a model from before they were stored."""
    are_makers_named: bool = False

    @cached_property
    def coding(self) -> Coding:
        """Of the pooled fit."""
        return cast(Coding, self.fit.find(Coding))

    @cached_property
    def by(self) -> Mapping[str, Fit] | None:
        """The fits of their own, by key. None if the model was calibrated without `by`."""
        own = self.fit.find(OwnFits)
        return None if own is None else own.by_key

    @property
    def live(self) -> Live | None:
        """What the model keeps between updates."""
        return self.fit.find(Live)

    def with_state(self, stage: str, state: object) -> "Contents":
        return evolve(self, fit=self.fit.with_state(stage, state))
