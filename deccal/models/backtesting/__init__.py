"""Backtests: a rolling-origin replay of history, scored against a rival.

A unit is what one decision is about: a row, or the total of a path.
"""
