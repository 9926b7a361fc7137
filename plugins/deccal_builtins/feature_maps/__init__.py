"""Feature maps: outcomes to coordinates."""

import deccal
from deccal_builtins.feature_maps.delta import Delta
from deccal_builtins.feature_maps.energy import Energy
from deccal_builtins.feature_maps.minimum import Min


def register(registry: deccal.Registry) -> None:
    registry.feature_maps.add("delta", Delta)
    registry.feature_maps.add("energy", Energy)
    registry.feature_maps.add("min", Min)
