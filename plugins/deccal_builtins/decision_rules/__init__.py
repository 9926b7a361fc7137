"""Decision rules: expected losses to choices."""

from deccal_builtins.decision_rules.best_response import BestResponse
from deccal_builtins.decision_rules.quantal import Quantal

NAMED = {"best-response": BestResponse, "quantal": Quantal}
