"""Loss families: the decision makers whom a forecast must serve."""

import deccal
from deccal_builtins.loss_families.ball import Ball
from deccal_builtins.loss_families.bounded import Bounded
from deccal_builtins.loss_families.cobb_douglas import CobbDouglas
from deccal_builtins.loss_families.convex import Convex
from deccal_builtins.loss_families.cost_matrix import CostMatrix
from deccal_builtins.loss_families.linear import Linear
from deccal_builtins.loss_families.lipschitz import Lipschitz
from deccal_builtins.loss_families.monotone import Monotone
from deccal_builtins.loss_families.newsvendor import Newsvendor
from deccal_builtins.loss_families.piecewise_linear import PiecewiseLinear
from deccal_builtins.loss_families.threshold import Threshold


def register(registry: deccal.Registry) -> None:
    registry.loss_families.add("ball", Ball)
    registry.loss_families.add("bounded", Bounded)
    registry.loss_families.add("cobb-douglas", CobbDouglas)
    registry.loss_families.add("convex", Convex)
    registry.loss_families.add("cost-matrix", CostMatrix)
    registry.loss_families.add("linear", Linear)
    registry.loss_families.add("lipschitz", Lipschitz)
    registry.loss_families.add("monotone", Monotone)
    registry.loss_families.add("newsvendor", Newsvendor)
    registry.loss_families.add("piecewise-linear", PiecewiseLinear)
    registry.loss_families.add("threshold", Threshold)
