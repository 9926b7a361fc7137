"""Sizes beyond which deccal refuses, before it allocates anything."""

from typing import SupportsFloat

import numpy as np

from deccal.core.errors import InputError

CLASSES = 10_000
DIMENSIONS = 10_000
LABELS = 2000  # a fit's memory grows with their square
LEVELS = 10_000
MEMBERS = 100_000
PERIODS = 1000  # of a path
DRAWN_CELLS = 250_000_000  # of joint paths
ACTIONS = 100_000
CONTEXT_COLUMNS = 500
CATEGORIES = 1_000_000  # in one context column
SERIES = 1_000_000
SERIES_CELLS = 50_000_000  # series times classes or dimensions
TIMES = 2_000_000  # distinct times, or origins, in one update or backtest
ORIGINS = 100_000  # that a backtest replays
FITS = 10_000  # values of `by`
MODEL_BYTES = 2 * 1024**3  # unpacked
MAGNITUDE = 1e100  # squares and sums of larger numbers overflow


def require_at_most(count: SupportsFloat, limit: int, what: str, remedy: str) -> None:
    if float(count) > limit:
        raise InputError(f"{float(count):,.0f} {what} is more than the limit of {limit:,}. {remedy}")


def require_series(count: int) -> None:
    require_at_most(count, SERIES, "series", "Split them over several models.")


def require_draws(count: int, of: str) -> None:
    """Refuse a wrong number of draws for each row, or whatever else they are `of`."""
    if isinstance(count, bool) or not isinstance(count, int | np.integer) or count < 1:
        raise InputError(f"The number of draws must be a positive whole number, not {count!r}.")
    require_at_most(count, MEMBERS, f"draws for each {of}", "Draw in several calls.")
