"""deccal components for outcomes on a circle, such as wind direction."""

import deccal
from deccal_example.angles import Angles
from deccal_example.cap import CapBySeries
from deccal_example.heading import Heading
from deccal_example.jitter import Jitter
from deccal_example.periodic import Periodic

__all__ = ["Angles", "CapBySeries", "Heading", "Jitter", "Periodic"]


@deccal.hookimpl
def deccal_register(registry: deccal.Registry) -> None:
    registry.outcome_kinds.add("angle", Angles)
    registry.feature_maps.add("periodic", Periodic)
    registry.loss_families.add("heading", Heading)
    registry.auditors.add("jitter", Jitter)
    registry.stages.add("cap", CapBySeries)
