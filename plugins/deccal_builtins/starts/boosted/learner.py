"""One boosted figure: lines, then effects of categories, then trees on what is left."""

from collections.abc import Sequence
from functools import partial
from typing import cast

import numpy as np
from attrs import evolve, frozen

from deccal.protocols import Array, Covariates, Indices, State, at_most
from deccal_builtins.starts.boosted import additive, growing, trees
from deccal_builtins.starts.boosted.problem import Problem
from deccal_builtins.starts.states import nested, part

_DIRECTIONS = 12  # trees move the margins along at most this many
_FLAGGED = 8  # a column with no more categories gets a flag for each
_RANKED_ROWS = 40  # trees may single out a category that has this many
_LARGE_TREES = 48  # leaves
_SMALL_TREES = 6
_SOON = 40  # trees: large ones that stop so soon may be too large
_COMPARED_ROWS = 1000
_DIRECTION_ROWS = 2000
_BLOCK_ROWS = 4096


@frozen(eq=False)
class Columns:
    """All that the learner sees of n rows."""

    numbers: Array  # (n, p), with NaN for gaps
    categories: Sequence[Indices]
    folds: Indices

    @classmethod
    def of(cls, rows: Covariates, own: Array, state: State) -> "Columns":
        """`own` is what the forecast itself says of each row. `state` has the pairs that `fit_pairs` found."""
        numbers = [own, *rows.numeric.values(), *([] if rows.horizon is None else [rows.horizon])]
        categories = [*rows.categorical.values(), *([] if rows.series is None else [rows.series])]
        if "pairs" in state:
            pairs = _pairs(rows)
            place = np.searchsorted(state["pairs"], pairs).clip(max=len(state["pairs"]) - 1)
            categories.append(np.where(state["pairs"][place] == pairs, place, -1))
        return cls(np.column_stack(numbers), categories, rows.folds)

    def take(self, rows: slice) -> "Columns":
        return Columns(self.numbers[rows], [each[rows] for each in self.categories], self.folds[rows])

    def beside(self, more: Array) -> "Columns":
        return Columns(np.c_[self.numbers, more], self.categories, self.folds)


def fit_pairs(rows: Covariates) -> State:
    """Each series at each horizon is a category too. With regular origins, that is the series' own season."""
    if rows.series is None or rows.horizon is None or not np.ptp(rows.horizon):
        return {}
    return {"pairs": np.unique(_pairs(rows))}


def _pairs(rows: Covariates) -> Array:
    if rows.series is None or rows.horizon is None:
        return np.full(len(rows), np.nan)
    return np.asarray(rows.series + 1 / (1 + rows.horizon))  # a horizon is at least 1


def fit(problem: Problem, columns: Columns, start: Array, rate: float, most: int, large: bool) -> tuple[State, Array]:
    """Learn to move the margins, once without each fold.

    A row's move is ⟨β, x⟩ + Σⱼ effectⱼ(categoryⱼ) + Σₜ treeₜ(x), each term fitted on what those before it leave.
    See Friedman (2001), "Greedy function approximation: a gradient boosting machine".

    Args:
        problem: The objective, weights and folds.
        columns: What is known of the n rows.
        start: The margins to move, (n, m).
        rate: The trees' learning rate.
        most: The most rounds of trees.
        large: Whether to try large trees before small ones.

    Returns:
        The state, and each row's out-of-fold move, (n, m).
    """
    state = dict(_standardising(columns.numbers))
    standard = _standardised(state, columns.numbers)
    margins = np.repeat(start[None], problem.count, axis=0)
    state["lines"] = additive.fit_lines(problem, standard, margins)
    margins += standard @ state["lines"]
    del standard  # with hundreds of columns, each copy counts
    # Coarse columns go first, so that a fine one is shrunk towards them.
    for place, codes in sorted(enumerate(columns.categories), key=lambda each: each[1].max()):
        effects = additive.fit_effects(problem, codes, margins)
        margins += np.array([additive.effects_at(each, codes) for each in effects])
        slots = codes.max() + 2  # the last is for the code -1
        state[f"effects {place}"] = effects
        state[f"counts {place}"] = np.bincount(codes % slots, minlength=slots)[:, None].astype(np.float64)
    state["directions"] = _directions(problem, margins, start)
    features = (_features(state, columns, slice(None), fold) for fold in range(problem.count))
    with growing.binned(problem, features) as tables:
        grow = partial(growing.grow, problem, tables, margins, state["directions"], rate=rate, most=most)
        loss, forests = grow(leaves=_LARGE_TREES if large else _SMALL_TREES)
        if large and len(forests[0]["roots"]) < _SOON * len(state["directions"]):
            small_loss, small_forests = grow(leaves=_SMALL_TREES)
            if small_loss < loss:
                forests = small_forests
    for fold, own in enumerate(forests):
        state |= nested(f"trees {fold}", own)
    return state, apply(state, columns)


def apply(state: State, columns: Columns) -> Array:
    """The move of each row's margins: its own fold's, or for a new row the mean of all folds'. (n, m)."""
    firsts = range(0, max(1, len(columns.folds)), _BLOCK_ROWS)
    return np.concatenate([_moves(state, columns.take(slice(first, first + _BLOCK_ROWS))) for first in firsts])


def _moves(state: State, columns: Columns) -> Array:
    count = len(state["lines"])
    directions = state["directions"]
    standard = _standardised(state, columns.numbers)
    is_new = (columns.folds < 0) | (columns.folds >= count)
    moves = np.zeros((len(standard), directions.shape[1]))
    for fold in range(count):
        rows = is_new | (columns.folds == fold)
        move = standard[rows] @ state["lines"][fold]
        for place, codes in enumerate(columns.categories):
            move += additive.effects_at(state[f"effects {place}"][fold], codes[rows])
        own = trees.predict(part(f"trees {fold}", state), _features(state, columns, rows, fold), len(directions))
        moves[rows] += (move + own @ directions) / np.where(is_new[rows], count, 1)[:, None]
    return moves


def disagreement(state: State, columns: Columns) -> Array:
    """The variance of the folds' moves about their mean, as on a new row: (m,).

    It is measured among the folds that learnt from a row, since the one that did not stands apart for that reason.
    """
    count = len(state["lines"])
    some = columns.take(at_most(_COMPARED_ROWS, len(columns.folds)))
    if count < 3:
        return np.zeros(state["directions"].shape[1])
    others = (evolve(some, folds=(some.folds + step) % count) for step in range(1, count))
    variances = np.var([apply(state, each) for each in others], axis=0, ddof=1)
    return np.asarray(variances.mean(axis=0) * (count - 1) / count)


def _standardising(numbers: Array) -> State:
    filled = np.where(np.isnan(numbers).all(axis=0), 0, numbers)
    low, high = np.nanquantile(filled, [0.002, 0.998], axis=0)
    inside = filled.clip(low, high)
    spread = np.nanstd(inside, axis=0)
    return {
        "range": np.array([low, high]),
        "mean": np.nanmean(inside, axis=0),
        "spread": np.where(high > low, spread, 1),
    }


def _standardised(state: State, numbers: Array) -> Array:
    """Lines are not followed beyond the rows that they were fitted on. The last column is a constant."""
    standard = np.ones((len(numbers), numbers.shape[1] + 1))
    own = numbers.clip(*state["range"], out=standard[:, :-1])
    own -= state["mean"]
    own /= state["spread"]
    own[np.isnan(own)] = 0
    return standard


def _features(state: State, columns: Columns, rows: slice | np.ndarray, fold: int) -> Array:
    """For one fold's trees: the numbers, and each category as its effect and, if there are few, as flags."""
    features = [((columns.numbers[rows] - state["mean"]) / state["spread"]).clip(-trees.LARGEST, trees.LARGEST)]
    for place, codes in enumerate(columns.categories):
        effects = state[f"effects {place}"][fold]
        counts = state[f"counts {place}"]
        # A rare category's effect is mostly its own rows' noise, which trees would learn back.
        is_common = additive.effects_at(counts, codes[rows]) >= _RANKED_ROWS
        ranks = additive.effects_at(effects @ state["directions"][:2].T, codes[rows])
        if not effects.any():  # the trees may still single a category out, by its code
            ranks = np.broadcast_to(codes[rows, None], ranks.shape).astype(np.float64)
        features.append(np.where(is_common, ranks, np.nan))
        if len(counts) <= _FLAGGED + 1:
            features.append(cast(Array, codes[rows, None] == np.arange(len(counts) - 1)))
    return np.concatenate(features, axis=1, dtype=np.float32)


def _directions(problem: Problem, margins: Array, start: Array) -> Array:
    """(r, m). Of too many margins, the trees move the mixes that have moved most so far, or that err most."""
    count = start.shape[1]
    slopes = problem.objective(margins[0])[1]
    if count == 2 and np.allclose(slopes.sum(axis=1), 0):  # two logits are one
        return np.array([[-1.0, 1.0]])
    if count <= _DIRECTIONS:
        return np.eye(count)
    some = at_most(_DIRECTION_ROWS, len(start))
    moves = np.r_[(margins[0] - start)[some], 0.01 * slopes[some]]
    return np.asarray(np.linalg.svd(moves, full_matrices=False).Vh[:_DIRECTIONS])
