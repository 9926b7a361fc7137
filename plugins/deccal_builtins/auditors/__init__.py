"""Auditors: searches for a witness."""

from deccal_builtins.auditors.exact import Exact
from deccal_builtins.auditors.gradient import Gradient
from deccal_builtins.auditors.milp import Milp

NAMED = {"exact": Exact, "gradient": Gradient, "milp": Milp}
