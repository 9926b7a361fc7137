"""Auditors: searches for a witness."""

import deccal
from deccal_builtins.auditors.gradient import Gradient


def register(registry: deccal.Registry) -> None:
    registry.auditors.add("gradient", Gradient)
