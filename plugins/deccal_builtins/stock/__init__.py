"""Orders of stock: packs, minimums, setup costs, targets of service and shared budgets."""

from deccal_builtins.stock.solver import StockSolver

__all__ = ["StockSolver"]
