"""Patchers: repairs for a witness."""

import deccal
from deccal_builtins.patchers.dimfree import DimFree
from deccal_builtins.patchers.tilt import Tilt
from deccal_builtins.patchers.zhao import Zhao


def register(registry: deccal.Registry) -> None:
    registry.patchers.add("dimfree", DimFree)
    registry.patchers.add("tilt", Tilt)
    registry.patchers.add("zhao", Zhao)
