"""Trees, grown by XGBoost and kept as plain arrays, so that predictions never depend on the library's version."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from deccal import PluginError
from deccal.protocols import Array, State
from deccal_builtins.starts.boosted.problem import Problem

if TYPE_CHECKING:
    import xgboost

_OPTIONS = {"tree_method": "hist", "grow_policy": "lossguide", "lambda": 10, "colsample_bynode": 0.7, "max_bin": 256}
_FIXED = {"nthread": 1, "base_score": 0.0}  # one thread gives the same trees anywhere
_DEPTH = 8
_FEWEST_ROWS = 10  # in a leaf
_PATIENCE = 8  # trees
_LEAST_GAIN = 2e-4  # of those trees together, for each row, in units of its curvature
_COLUMNS_OF_A_TREE = 60
_HISTOGRAMS = 6000  # nodes times columns that each fold caches, at 4 kB each
_CELLS = 2**15  # rows times trees at a time, so that they stay in the processor's cache


def grow(
    problem: Problem, features: Sequence[Array], margins: Array, directions: Array, leaves: int, rate: float, most: int
) -> tuple[float, list[State]]:
    """The held-out loss, and each fold's trees, which move its margins along (r, m) directions.

    The folds grow side by side, and all stop where their held-out loss is least. See Chen and Guestrin (2016),
    "XGBoost: a scalable tree boosting system".

    Args:
        problem: The objective, weights and folds.
        features: For each fold, (n, p).
        margins: Where each fold begins, (folds, n, m).
        directions: (r, m). Each round grows a tree for each.
        leaves: The most leaves of a tree.
        rate: The learning rate.
        most: The most rounds.
    """
    try:
        import xgboost
    except (ImportError, ValueError, OSError) as error:  # XGBoost raises a ValueError when a system library is absent
        raise PluginError(
            f"The start 'boosted' needs XGBoost, which failed to load: {error} On macOS, install libomp. "
            'Or do without, by start.name = ["as-given", "scaling", "local", "cautious"].'
        ) from error

    usual = float(problem.objective(margins[0])[2].mean(axis=0) @ (directions**2).mean(axis=0))
    options = {**_OPTIONS, **_FIXED, "max_leaves": leaves, "max_depth": _DEPTH, "eta": rate}
    options |= {
        "min_child_weight": _FEWEST_ROWS * usual,
        "colsample_bytree": min(1, _COLUMNS_OF_A_TREE / features[0].shape[1]),
        "max_cached_hist_node": max(2, _HISTOGRAMS // features[0].shape[1]),
    }
    blank = np.zeros((margins.shape[1], len(directions)))
    with xgboost.config_context(verbosity=0):  # as a booster's option, it would last for the whole process
        tables = [xgboost.QuantileDMatrix(each, blank, nthread=1) for each in features]
        boosters = [xgboost.Booster({**options, "seed": fold}, [table]) for fold, table in enumerate(tables)]
        losses: list[float] = []
        moved = [blank] * problem.count
        for number in range(most + 1):
            derivatives = [
                problem.derivatives(fold, margins[fold] + moved[fold] @ directions) for fold in range(problem.count)
            ]
            losses.append(sum(loss for loss, _, _ in derivatives) / len(blank))
            has_stalled = number >= _PATIENCE and min(losses[:-_PATIENCE]) - min(losses) < _LEAST_GAIN * usual
            if number == most or has_stalled:
                break
            for fold, (booster, table) in enumerate(zip(boosters, tables, strict=True)):
                _, slopes, curvatures = derivatives[fold]
                booster.boost(table, number, grad=slopes @ directions.T, hess=curvatures @ directions.T**2)
                moved[fold] = booster.predict(table, output_margin=True, validate_features=False).reshape(blank.shape)
        best = int(np.argmin(losses))
        return losses[best], [_as_arrays(booster, best * len(directions)) for booster in boosters]


def _as_arrays(booster: "xgboost.Booster", count: int) -> State:
    """The first `count` trees, from XGBoost's documented JSON, with their nodes end to end.

    A node sends a row to `left` if its `column` is below `cut`, and else to the node after that. A leaf sends rows to
    itself. Column 2j is feature j with gaps as -inf, and column 2j + 1 is the same with gaps as +inf.
    """
    model = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
    trees = model["trees"][:count]

    def joined(key: str) -> Array:
        return np.array([value for tree in trees for value in tree[key]], np.float64)

    sizes = np.array([len(tree["left_children"]) for tree in trees], np.int32)
    roots = np.cumsum(sizes) - sizes
    left = joined("left_children")
    is_leaf = left < 0
    if (joined("right_children") != left + 1)[~is_leaf].any():
        raise PluginError(
            "This version of XGBoost lays its trees out in a way that deccal does not know. Upgrade deccal."
        )
    return {
        "roots": roots.astype(np.int32),
        "outputs": np.array(model["tree_info"][:count], np.int32),
        "left": np.where(is_leaf, np.arange(len(left)), left + np.repeat(roots, sizes)).astype(np.int32),
        "column": (2 * joined("split_indices") + 1 - joined("default_left")).astype(np.int32),
        "cut": np.where(is_leaf, np.inf, joined("split_conditions")).astype(np.float32),
        "value": np.where(is_leaf, joined("split_conditions"), 0).astype(np.float32),
    }


def predict(trees: State, features: Array, outputs: int) -> Array:
    """The sum of the trees at (n, p) features: (n, outputs)."""
    roots, left, column = (trees[key].astype(np.intp) for key in ("roots", "left", "column"))
    found = np.zeros((len(features), outputs))
    largest = np.finfo(np.float32).max
    if not len(roots):
        return found
    single = features.astype(np.float32)
    both = np.stack([np.where(np.isnan(single), gap, single) for gap in (-largest, largest)], axis=2)
    members = trees["outputs"][:, None] == np.arange(outputs)
    step = max(1, _CELLS // len(roots))
    for first in range(0, len(features), step):
        block = both[first : first + step]
        nodes = roots[None]
        starts = np.arange(0, block.size, block[0].size)[:, None]
        for _ in range(_DEPTH):
            nodes = left.take(nodes) + (block.take(starts + column.take(nodes)) >= trees["cut"].take(nodes))
        found[first : first + step] = trees["value"].take(nodes).astype(np.float64) @ members
    return found
