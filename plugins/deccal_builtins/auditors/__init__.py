"""Auditors: searches for a witness."""

import deccal
from deccal_builtins.auditors.exact import Exact
from deccal_builtins.auditors.gradient import Gradient
from deccal_builtins.auditors.milp import Milp


def register(registry: deccal.Registry) -> None:
    registry.auditors.add("exact", Exact)
    registry.auditors.add("gradient", Gradient)
    registry.auditors.add("milp", Milp)
