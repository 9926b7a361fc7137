"""Loss families: the decision makers whom a forecast must serve."""

import deccal
from deccal_builtins.loss_families.ball import Ball
from deccal_builtins.loss_families.newsvendor import Newsvendor
from deccal_builtins.loss_families.threshold import Threshold


def register(registry: deccal.Registry) -> None:
    registry.loss_families.add("ball", Ball)
    registry.loss_families.add("newsvendor", Newsvendor)
    registry.loss_families.add("threshold", Threshold)
