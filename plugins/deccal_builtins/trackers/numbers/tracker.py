"""The tracker's four steps. A fit's forecast is shifted, then moved and stretched, and then given its shape.

Every array with a row for each forecast has n · d of them. Every row counts in its own series' scale.
"""

from typing import Self

import numpy as np
from attrs import frozen

from deccal.protocols import Array, Atoms, Resolved, Review, State, Tracked
from deccal_builtins.trackers import memory
from deccal_builtins.trackers.numbers import drift, shape, shifts, sizes, tables, tails
from deccal_builtins.trackers.numbers.drift import Moved
from deccal_builtins.trackers.numbers.shape import Shaped
from deccal_builtins.trackers.numbers.shifts import Shifted
from deccal_builtins.trackers.numbers.sizes import Sizes

# A series' numbers, and its terms, are those of the drift, the sizes and the shifts, side by side.
_SPLITS = [drift.WIDTH, drift.WIDTH + sizes.WIDTH]
_TERM_SPLITS = [drift.TERMS, drift.TERMS + sizes.WIDTH]
WIDTH = drift.WIDTH + sizes.WIDTH + shifts.WIDTH


@frozen(eq=False)
class _Issued:
    sizes: Sizes
    shifted: Shifted
    moved: Moved
    shaped: Shaped

    @classmethod
    def of(cls, state: State, rows: Tracked) -> Self:
        fitted = tables.quantiles_of(rows.fitted)
        ahead = rows.ahead.repeat(len(state["unit"]))
        lower, _, step = tables.limits_of(rows.fitted)
        own_drift, own_sizes, own_shifts = np.hsplit(rows.own.reshape(-1, WIDTH), _SPLITS)
        usual = Sizes.of(own_sizes, fitted, np.tile(state["unit"], len(rows.ahead))[:, None], step)
        shifted = Shifted.of(fitted, lower, step, usual, shifts.of_rows(state, own_shifts), ahead)
        base = fitted if shifted.table is fitted else tables.possible(rows.fitted, shifted.table)
        moved = Moved.of(state, own_drift, rows.fitted, base, ahead)
        return cls(usual, shifted, moved, Shaped.of(state, moved, usual, ahead))


def begin(fitted: Atoms, outcomes: Array) -> tuple[State, int]:
    errors = np.abs(outcomes - fitted.mean()) + fitted.spread()
    unit = np.array([np.median(each[each > 0]) if each.any() else 1.0 for each in errors.T])
    return begun(unit) | {tails.KEPT: np.ones(1)}, WIDTH * len(unit)


def begun(unit: Array) -> dict[str, Array]:
    """`unit` is each dimension's usual error."""
    return {"unit": unit} | memory.begun() | shifts.begun(len(unit)) | drift.begun() | shape.begun()


def apply(state: State, rows: Tracked) -> Atoms:
    return tables.as_atoms(rows.fitted, _Issued.of(state, rows).shaped.table)


def review(state: State, rows: Tracked, resolved: Resolved) -> Review:
    issued = _Issued.of(state, rows)
    usual = issued.sizes
    moved = issued.moved
    shaped = issued.shaped
    dimensions = len(state["unit"])
    by_row = resolved.weights, resolved.age, resolved.share / dimensions, resolved.own_share
    weights, age, share, own_share = (each.repeat(dimensions)[:, None] for each in by_row)
    outcomes = resolved.outcomes.reshape(-1, 1)
    errors = outcomes - shaped.centre

    is_sane = usual.is_sane(outcomes)
    credence = is_sane * usual.credence(errors, moved.base, shaped.scale)
    unit = usual.unit(shaped.scale)
    spread = tables.spread(moved.base) + usual.least_spread
    sums = memory.sums(rows, resolved)
    sums |= moved.sums(outcomes, share * credence * spread / unit)
    sums |= shaped.sums(outcomes, weights * credence, unit)
    terms = [
        own_share * credence * moved.terms(outcomes, age),
        own_share * usual.terms(errors, spread, shaped.scale, credence, is_sane, age),
        issued.shifted.terms(outcomes, own_share, is_sane & ~usual.is_small, age),
    ]
    return Review(tables.as_atoms(rows.fitted, shaped.table), sums, np.hstack(terms).reshape(len(rows.ahead), -1))


def learn(state: State, own: Array, sums: State, terms: Array, elapsed: float) -> tuple[State, Array]:
    own_drift, own_sizes, own_shifts = np.hsplit(own.reshape(-1, WIDTH), _SPLITS)
    drift_terms, size_terms, shift_terms = np.hsplit(terms.reshape(len(own_drift), -1), _TERM_SPLITS)
    level = shifts.learn(state, own_shifts, shift_terms, elapsed)
    # Rows that were forecast before their series' latest shift have errors that the shift has already mended.
    is_current = level.is_current[:, None]
    pool, own_drift = drift.learn_means(state, own_drift, drift_terms * is_current, elapsed, level)
    own_sizes = sizes.learn(own_sizes, size_terms * is_current * level.calm[:, None], elapsed, level.changed)

    clock, keep = memory.advanced(state, sums)
    new = {**state, "pool": pool} | clock | level.state
    new |= drift.learn_trust(state, sums, keep, level.mean_calm)
    new |= shape.learn(state, sums, keep, level.mean_calm)
    return new, np.hstack([own_drift, own_sizes, level.own.numbers]).reshape(own.shape)
