"""deccal's own components. They load through the same entry point as anyone's plugin."""

import deccal
from deccal_builtins import auditors, decision_rules, feature_maps, loss_families, patchers, starts, trackers
from deccal_builtins.label_sets.kind import LabelSets
from deccal_builtins.stock import StockSolver

SOLVER = StockSolver()
"""Chooses the orders of any loss that brings no solver of its own."""
LABEL_SETS = LabelSets()
"""The kind of outcome that `deccal.Labels` forecasts."""


@deccal.hookimpl
def deccal_register(registry: deccal.Registry) -> None:
    registry.outcome_kinds.add(LABEL_SETS.name, LabelSets)
    for kind in (feature_maps, loss_families, decision_rules, auditors, patchers, starts, trackers):
        table = getattr(registry, kind.__name__.rpartition(".")[2])  # each package is named after its table
        for name, component in kind.NAMED.items():
            table.add(name, component)
