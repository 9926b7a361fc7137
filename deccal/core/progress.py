"""How long work tells of itself."""

from collections.abc import Callable

Progress = Callable[[str], None]
"""Told of each step of the work, in a few words."""
