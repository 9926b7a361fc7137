"""Feature maps: outcomes to coordinates."""

import deccal
from deccal_builtins.feature_maps.delta import Delta
from deccal_builtins.feature_maps.energy import Energy
from deccal_builtins.feature_maps.exponential import Exponential
from deccal_builtins.feature_maps.gaussian import Gaussian
from deccal_builtins.feature_maps.laplace import Laplace
from deccal_builtins.feature_maps.linear import Linear
from deccal_builtins.feature_maps.minimum import Min
from deccal_builtins.feature_maps.polynomial import Polynomial


def register(registry: deccal.Registry) -> None:
    registry.feature_maps.add("delta", Delta)
    registry.feature_maps.add("energy", Energy)
    registry.feature_maps.add("exponential", Exponential)
    registry.feature_maps.add("gaussian", Gaussian)
    registry.feature_maps.add("laplace", Laplace)
    registry.feature_maps.add("linear", Linear)
    registry.feature_maps.add("min", Min)
    registry.feature_maps.add("polynomial", Polynomial)
