"""Starts: better forecasts for the rounds to begin from."""

import deccal
from deccal_builtins.starts.as_given import AsGiven
from deccal_builtins.starts.local import Local
from deccal_builtins.starts.scaling import Scaling


def register(registry: deccal.Registry) -> None:
    registry.starts.add("as-given", AsGiven)
    registry.starts.add("local", Local)
    registry.starts.add("scaling", Scaling)
