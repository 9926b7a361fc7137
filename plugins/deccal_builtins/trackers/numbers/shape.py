"""The shape of the errors, from a histogram of recent ones that all series share, each in its own scale.

Four experts' quantiles are averaged, by weights that are learnt on CRPS: the forecast before its drift, the forecast
after it, and the histogram at that forecast's spread and at the series' recent error. The tails are then patched by
what happened less what was said. This is the paper's patch, for a single region.
"""

from typing import Self

import numpy as np
from attrs import frozen

from deccal.protocols import Array, State, bracket
from deccal_builtins.trackers import memory
from deccal_builtins.trackers.numbers import drift, tables, tails
from deccal_builtins.trackers.numbers.drift import Moved
from deccal_builtins.trackers.numbers.sizes import LEAST_SPREAD, Sizes
from deccal_builtins.trackers.numbers.tables import EDGES, LEVELS, MASSES, MEDIAN

_PRIOR_MIX = np.array([0.0, 1.0, 0.0, 0.0])
_EXPERTS = len(_PRIOR_MIX)
_RIDGE = 0.0005  # for each row learnt
_FIRM = 1e3  # the penalty that makes the weights sum to 1
_MIXING = ("mix gram", "mix target", "mix mass")
_GRID = np.sinh(np.linspace(-6, 6, 241)) / 2
_HALF_LIFE_ROWS = 2000  # the histogram's half-life is so many rows, or so many periods if that is longer
_HALF_LIFE_PERIODS = 12
_BELIEVED_ROWS = 100  # a histogram of fewer is believed in proportion
_BELIEVED_BEYOND = 0.05  # and so is a level beyond which fewer rows are expected
_TAPER = (2 * LEVELS - 1) ** 2
_CENTRAL = np.abs(LEVELS - 0.5) < 0.11
_FEEDBACK = 0.95  # of the patch that rounding and bounds swallow. Under 1, so that the patch stays bounded
_PILE_LEVEL = 0.9  # up to this level, a mass on the floor is left to the drift, which does not smear it
_CLEAR_STEPS = 2  # a quantile that is more steps than this above the floor is clear of it


def begun() -> dict[str, Array]:
    return {
        "mix": _PRIOR_MIX,
        "mix gram": np.zeros((_EXPERTS, _EXPERTS)),
        "mix target": np.zeros(_EXPERTS),
        "mix mass": np.zeros(1),
        "bank": np.zeros(len(_GRID)),
        "said": np.zeros(len(LEVELS)),
    }


@frozen(eq=False)
class Shaped:
    moved: Moved
    experts: Array
    """(experts, n, levels)."""
    mixed: Array
    table: Array
    said: Array
    """The table without its patch."""
    centre: Array
    """(n, 1), as is the scale."""
    scale: Array

    @classmethod
    def of(cls, state: State, moved: Moved, sizes: Sizes, ahead: Array) -> Self:
        lower, upper, step = tables.limits_of(moved.fitted)
        centre = moved.table[:, [MEDIAN]]
        spread = tables.spread(moved.table) + sizes.least_spread
        recent = sizes.recent(spread)
        scale = (spread + recent) / 2
        experts = np.array([moved.base, moved.table, moved.table, moved.table])
        patch = np.zeros(len(LEVELS))
        total = state["bank"].sum()
        if total:
            errors = _cell_means(state["bank"])
            belief = np.minimum(total / _BELIEVED_ROWS, total * np.minimum(LEVELS, 1 - LEVELS) / _BELIEVED_BEYOND)
            belief = belief.clip(max=1)
            gap = errors - state["said"] / total
            gap -= gap[_CENTRAL].mean()
            if tails.KEPT in state:
                below = np.interp(errors - gap, _GRID, (state["bank"].cumsum() - state["bank"] / 2) / total)
                is_open = np.where(LEVELS > 0.5, np.isinf(upper).any(), np.isinf(lower).any())
                belief = belief * tails.belief(total, gap, below, is_open)
            standard = belief * errors + (1 - belief) * (moved.table - centre) / spread
            experts[2:] = [(centre + each * standard).clip(lower, upper) for each in (spread, recent)]
            patch = gap * _TAPER * belief
        mixed = np.tensordot(state["mix"], experts, 1)
        fresh = memory.freshness(state, ahead)[:, [-1]] * drift.reach(state, ahead)[:, None]
        patched = moved.table + fresh * (mixed + scale * patch - moved.table)
        is_pile = (moved.table <= lower) & (LEVELS < _PILE_LEVEL)
        table = tables.rising(np.where(is_pile, lower, np.maximum(patched, _floors(moved.table, lower, step))))
        table = tables.possible(moved.fitted, table.clip(lower, upper))
        if tails.KEPT in state:
            table = tails.never_certain(moved.base, table, lower, step, sizes)
        return cls(moved, experts, mixed, table, mixed + _FEEDBACK * (table - patched), centre, scale)

    def sums(self, outcomes: Array, weights: Array, unit: Array) -> dict[str, Array]:
        """A Newton step for the experts' weights; and the errors, with what was said of them. Arrays are (n, 1)."""
        masses = weights * MASSES
        apart = ((self.experts - self.mixed) / unit).reshape(_EXPERTS, -1)
        density = np.exp(-(tables.normal_scores() ** 2) / 2) / np.pi / (tables.spread(self.mixed) / unit + LEAST_SPREAD)
        misses = tables.misses(outcomes, tables.possible(self.moved.fitted, self.mixed))
        as_losses = (weights * self.scale / unit)[:, 0]
        cell, across = bracket(((outcomes - self.centre) / self.scale)[:, 0], _GRID)
        bank = np.bincount(np.r_[cell, cell + 1], np.r_[as_losses * (1 - across), as_losses * across], len(_GRID))
        return {
            "mix gram": (apart * (density * masses).ravel()) @ apart.T,
            "mix target": apart @ (misses * masses).ravel(),
            "mix mass": weights.sum(axis=0),
            "bank": bank.astype(np.float64),
            "said": (weights / unit)[:, 0] @ (self.said - self.centre),
        }


def learn(state: State, sums: State, keep: float, calm: float) -> dict[str, Array]:
    new = {name: keep * state[name] + calm * sums[name] for name in _MIXING}
    ridge = _RIDGE * new["mix mass"] + 1e-9
    firm = _FIRM * (np.trace(new["mix gram"]) + ridge)
    gram = new["mix gram"] + ridge * np.eye(_EXPERTS) + firm
    mix = memory.least(gram, new["mix target"] + ridge * _PRIOR_MIX + firm)
    fade = 0.5 ** min(sums["rows"][0] / _HALF_LIFE_ROWS, sums["periods"][0] / _HALF_LIFE_PERIODS)
    new |= {name: fade * state[name] + calm * sums[name] for name in ("bank", "said")}
    return new | {"mix": mix / mix.sum()}


def _cell_means(bank: Array) -> Array:
    """The histogram's mean in each level's cell, so that the outer cells hold the whole tail."""
    masses = np.r_[0, bank.cumsum()]
    below = np.interp(EDGES * masses[-1], masses, np.r_[0, (bank * _GRID).cumsum()])
    return np.asarray(np.diff(below) / (masses[-1] * MASSES))


def _floors(table: Array, lower: Array, step: Array) -> Array:
    """The shared errors take a low quantile at most halfway to the floor, or a series would get others' zeros."""
    is_clear = np.isfinite(lower) & (table - lower > _CLEAR_STEPS * step) & (LEVELS < 0.5)
    return np.where(is_clear, (table + lower) / 2, lower)
