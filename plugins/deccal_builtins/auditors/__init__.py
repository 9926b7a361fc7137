"""Auditors: searches for a witness."""

from deccal_builtins.auditors.exact import Exact
from deccal_builtins.auditors.gradient import Gradient
from deccal_builtins.auditors.milp import Milp
from deccal_builtins.auditors.tree import Tree

NAMED = {"exact": Exact, "gradient": Gradient, "milp": Milp, "tree": Tree}
