"""Feature maps: outcomes to coordinates."""

from deccal_builtins.feature_maps.delta import Delta
from deccal_builtins.feature_maps.energy import Energy
from deccal_builtins.feature_maps.exponential import Exponential
from deccal_builtins.feature_maps.gaussian import Gaussian
from deccal_builtins.feature_maps.laplace import Laplace
from deccal_builtins.feature_maps.linear import Linear
from deccal_builtins.feature_maps.minimum import Min
from deccal_builtins.feature_maps.polynomial import Polynomial
from deccal_builtins.label_sets.features import LabelFeatures

NAMED = {
    "delta": Delta,
    "energy": Energy,
    "exponential": Exponential,
    "gaussian": Gaussian,
    "labels": LabelFeatures,
    "laplace": Laplace,
    "linear": Linear,
    "min": Min,
    "polynomial": Polynomial,
}
