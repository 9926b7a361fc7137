"""Loss families: the decision makers whom a forecast must serve."""

from deccal_builtins.loss_families.ball import Ball
from deccal_builtins.loss_families.bounded import Bounded
from deccal_builtins.loss_families.cobb_douglas import CobbDouglas
from deccal_builtins.loss_families.convex import Convex
from deccal_builtins.loss_families.cost_matrix import CostMatrix
from deccal_builtins.loss_families.label_set import LabelSet
from deccal_builtins.loss_families.linear import Linear
from deccal_builtins.loss_families.lipschitz import Lipschitz
from deccal_builtins.loss_families.monotone import Monotone
from deccal_builtins.loss_families.newsvendor import Newsvendor
from deccal_builtins.loss_families.piecewise_linear import PiecewiseLinear
from deccal_builtins.loss_families.threshold import Threshold

NAMED = {
    "ball": Ball,
    "bounded": Bounded,
    "cobb-douglas": CobbDouglas,
    "convex": Convex,
    "cost-matrix": CostMatrix,
    "label-set": LabelSet,
    "linear": Linear,
    "lipschitz": Lipschitz,
    "monotone": Monotone,
    "newsvendor": Newsvendor,
    "piecewise-linear": PiecewiseLinear,
    "threshold": Threshold,
}
