"""What a tracker keeps of the fit's tails. The fit had all of the history, and a few periods tell little of a tail."""

import numpy as np

from deccal.protocols import Array, Atoms, Mask
from deccal_builtins.trackers.numbers import tables
from deccal_builtins.trackers.numbers.sizes import Sizes
from deccal_builtins.trackers.numbers.tables import LEVELS, MEDIAN

KEPT = "keeps tails"
"""The key that a state has if it does so. A stored state without it goes on as it was."""
_QUARTILE = int(np.abs(LEVELS - 0.25).argmin())
_CLEAR_STEPS = 2  # a median that is more steps than this from the bounds is clear of them
_SLACK = 1.4  # the factor by which a moved tail may be longer or shorter than the fit's, stretched
_PRIOR_ROWS = 10.0  # what the fit's quantile is worth, in recent rows beyond it
_SELDOM = (0.3, 0.6)  # times as often as it should be: a quantile is surely too far out, and no longer so
_LEAST_CHANCE = 0.2  # of the fit's chance that an outcome is above the floor
_FIT_PLACES = np.r_[np.searchsorted(LEVELS, 1 - (1 - LEVELS[:-1]) / _LEAST_CHANCE), len(LEVELS) - 1]
_MOST_UNSEEN = 0.005


def with_fitted_shape(fitted: Atoms, base: Array, moved: Array) -> Array:
    """The `moved` table, whose unbounded tails stay near those of `base`, stretched as their side's quartile was.

    A move is learnt on CRPS, and so in the centre. Read at a moved normal score, a heavy tail would change many times
    as much. A row that is piled on a bound has no quartile to go by, and is left as it is.
    """
    lower, upper, step = tables.limits_of(fitted)
    medians = np.c_[base[:, MEDIAN], moved[:, MEDIAN]]
    is_clear = (np.minimum(medians - lower, upper - medians) > _CLEAR_STEPS * step).all(axis=1, keepdims=True)
    found = moved.copy()
    for bound, quartile, tail in ((lower, _QUARTILE, np.s_[:_QUARTILE]), (upper, -1 - _QUARTILE, np.s_[-_QUARTILE:])):
        old, new = (np.abs(each[:, [quartile]] - each[:, [MEDIAN]]) + step for each in (base, moved))
        stretch = np.divide(new, old, out=np.ones_like(old), where=old > 0)
        length = stretch * (base[:, tail] - base[:, [quartile]])
        limits = np.sort([length / _SLACK, length * _SLACK], axis=0)
        kept = moved[:, [quartile]] + (moved[:, tail] - moved[:, [quartile]]).clip(*limits)
        found[:, tail] = np.where(is_clear & np.isinf(bound), kept, moved[:, tail])
    return tables.possible(fitted, found)


def belief(rows: float, gap: Array, below: Array, is_open: Mask) -> Array:
    """How far so many recent errors are believed at each level, by the number of them that lie beyond it.

    Most samples of a heavy tail look thinner than it is, and the wildest errors are hardly counted. So a tail that has
    no bound is drawn in only where what was said is passed clearly less often than it should be.

    Args:
        rows: How many errors there are.
        gap: Their quantiles, less those that were said: (levels,).
        below: The share of them that lay below each quantile that was said: (levels,).
        is_open: Whether each level's tail has no bound: (levels,).
    """
    chances = np.minimum(LEVELS, 1 - LEVELS)
    passed = np.where(LEVELS > 0.5, 1 - below, below) / chances
    too_wide = np.where(is_open, np.interp(passed, _SELDOM, [1, 0]), 1)
    return np.asarray(np.where(gap * (LEVELS - 0.5) > 0, 1, too_wide) * rows * chances / (rows * chances + _PRIOR_ROWS))


def never_certain(base: Array, table: Array, lower: Array, step: Array, sizes: Sizes) -> Array:
    """The `table`, with some chance of an outcome above the floor, however long none came.

    It keeps a share of the chance that `base` gives. Where that has none, the least amount gets what Jeffreys' prior
    leaves after the series' periods.
    """
    is_above = base > lower
    unseen = (0.5 / (sizes.periods + 1)).clip(max=_MOST_UNSEEN)
    is_kept = np.where(is_above[:, -1:], is_above[:, _FIT_PLACES] & (1 - LEVELS < _LEAST_CHANCE), unseen > 1 - LEVELS)
    least = np.where(step > 0, step, sizes.least_spread) + lower
    amounts = np.minimum(np.where(is_above, base, np.inf), np.where(table > lower, table, np.inf)).min(axis=1)[:, None]
    return np.where(is_kept & (table <= lower), np.where(np.isinf(amounts), least, amounts), table)
