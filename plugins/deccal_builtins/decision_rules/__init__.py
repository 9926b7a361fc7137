"""Decision rules: expected losses to choices."""

import deccal
from deccal_builtins.decision_rules.best_response import BestResponse
from deccal_builtins.decision_rules.quantal import Quantal


def register(registry: deccal.Registry) -> None:
    registry.decision_rules.add("best-response", BestResponse)
    registry.decision_rules.add("quantal", Quantal)
