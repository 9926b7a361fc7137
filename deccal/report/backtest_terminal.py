"""A backtest for `rich.print`."""

from deccal.report.terminal import render_backtest as Rendered

__all__ = ["Rendered"]
