"""Trees, grown by LightGBM, which only a fit imports."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np
from attrs import frozen

from deccal import PluginError
from deccal.protocols import Array, Indices, State
from deccal_builtins.starts.boosted.problem import Problem
from deccal_builtins.starts.boosted.trees import DEPTH, LARGEST

if TYPE_CHECKING:
    import lightgbm

_OPTIONS = {"objective": "none", "metric": "none", "lambda_l2": 10, "feature_fraction_bynode": 0.6, "max_depth": DEPTH}
_BINS = {"max_bin": 255, "bin_construct_sample_cnt": 10_000, "min_data_in_leaf": 1, "feature_pre_filter": False}
_FIXED = {"num_threads": 1, "deterministic": True, "verbosity": -1}  # one thread gives the same trees anywhere
_FEWEST_ROWS = 10  # in a leaf
_PATIENCE = 8  # trees
_LEAST_GAIN = 2e-4  # of those trees together, for each row, in units of its curvature
_COLUMNS_OF_A_TREE = 200
_HISTOGRAMS = 32  # megabytes that each fold caches
_PROBE_ROWS = 50  # enough that LightGBM has nothing to say of them
_GAPS_LEFT = 2  # flags of a split's `decision_type`
_GAPS_SEEN = 8


@frozen(eq=False)
class Binned:
    """One fold's features: of the rows that it learns from, and of those that it holds out."""

    learnt: "lightgbm.Dataset"
    held: "lightgbm.Dataset"
    rows: Indices  # of the first, and then of the second


@contextmanager
def binned(problem: Problem, features: Iterable[Array]) -> Iterator[list[Binned]]:
    """From each fold's (n, p) features."""
    try:
        import lightgbm
    except (ImportError, OSError) as error:
        raise PluginError(
            f"The start 'boosted' needs LightGBM, which failed to load: {error}. It needs the system's OpenMP library: "
            "`apt install libgomp1` on Debian and Ubuntu, or `brew install libomp` on macOS. "
            'Or do without, by start.name = ["as-given", "scaling", "local", "cautious"].'
        ) from error

    def of(fold: int, own: Array) -> Binned:
        is_held = problem.folds == fold
        learnt = lightgbm.Dataset(own[~is_held], params={**_BINS, **_FIXED}).construct()
        held = learnt.create_valid(own[is_held], params={**_BINS, **_FIXED}).construct()
        return Binned(learnt, held, np.argsort(is_held, stable=True))

    try:
        yield [of(fold, own) for fold, own in enumerate(features)]
    finally:
        # A verbosity lasts until the next is given, so the user's own fits would stay silent. This gives the default.
        lightgbm.Dataset(np.arange(_PROBE_ROWS, dtype=np.float64)[:, None], params={"verbosity": 1}).construct()


def grow(
    problem: Problem, tables: Sequence[Binned], margins: Array, directions: Array, leaves: int, rate: float, most: int
) -> tuple[float, list[State]]:
    """The held-out loss, and each fold's trees, which move its margins along (r, m) directions.

    The folds grow side by side, and all stop where their held-out loss is least. See Ke et al. (2017),
    "LightGBM: a highly efficient gradient boosting decision tree".

    Args:
        problem: The objective, weights and folds.
        tables: For each fold, its features.
        margins: Where each fold begins, (folds, n, m).
        directions: (r, m). Each round grows a tree for each.
        leaves: The most leaves of a tree.
        rate: The learning rate.
        most: The most rounds.
    """
    import lightgbm

    usual = float(problem.objective(margins[0])[2].mean(axis=0) @ (directions**2).mean(axis=0))
    options = {**_OPTIONS, **_BINS, **_FIXED, "num_leaves": leaves, "learning_rate": rate, "num_class": len(directions)}
    columns = tables[0].learnt.num_feature()
    options |= {
        "min_sum_hessian_in_leaf": _FEWEST_ROWS * usual,
        "feature_fraction": min(1, _COLUMNS_OF_A_TREE / columns),
        "force_col_wise" if columns > _COLUMNS_OF_A_TREE else "force_row_wise": True,
        "histogram_pool_size": _HISTOGRAMS,
    }
    boosters = [
        lightgbm.Booster({**options, "seed": fold}, table.learnt).add_valid(table.held, "held")
        for fold, table in enumerate(tables)
    ]
    can_split = all(any(map(table.learnt.feature_num_bin, range(columns))) for table in tables)
    losses: list[float] = []
    counts = []  # a round that finds no split adds no trees
    moved = np.zeros((problem.count, margins.shape[1], len(directions)))
    for number in range(most + 1):
        derivatives = [
            problem.derivatives(fold, margins[fold] + moved[fold].dot(directions)) for fold in range(problem.count)
        ]
        losses.append(sum(loss for loss, _, _ in derivatives) / margins.shape[1])
        counts.append([booster.num_trees() for booster in boosters])
        has_stalled = number >= _PATIENCE and min(losses[:-_PATIENCE]) - min(losses) < _LEAST_GAIN * usual
        if number == most or has_stalled or not can_split:
            break
        for booster, table, (_, slopes, curvatures), own in zip(boosters, tables, derivatives, moved, strict=True):
            own[table.rows] = _boosted(booster, table, slopes.dot(directions.T), curvatures.dot(directions.T**2))
    best = int(np.argmin(losses))
    return losses[best], [as_arrays(booster, count) for booster, count in zip(boosters, counts[best], strict=True)]


def _boosted(booster: "lightgbm.Booster", table: Binned, slopes: Array, curvatures: Array) -> Array:
    """Add a tree for each column of the (n, r) derivatives. The sums of all trees, in the order of `table.rows`."""
    learnt = table.rows[: table.learnt.num_data()]
    slopes = slopes.take(learnt, axis=0)
    curvatures = curvatures.take(learnt, axis=0)
    booster.update(fobj=lambda own, _: (slopes.reshape(own.shape), curvatures.reshape(own.shape)))
    sums = []

    def keep(own: Array, _: object) -> tuple[str, float, bool]:
        """LightGBM keeps the sums up to date, and shows them only to a metric."""
        sums.append(own.reshape(len(own), slopes.shape[1]))
        return "", 0.0, False

    booster.eval_train(keep)
    booster.eval_valid(keep)
    return np.concatenate(sums)


def as_arrays(booster: "lightgbm.Booster", count: int) -> State:
    """The first `count` trees, from LightGBM's model text, as `trees.predict` reads them."""
    outputs = booster.num_model_per_iteration()
    text = booster.model_to_string(num_iteration=count // outputs) if count else ""

    def joined(key: str, dtype: type = np.intp) -> np.ndarray:
        return np.array(" ".join(re.findall(rf"\n{key}=(.*)", text)).split(), dtype)

    leaves = joined("num_leaves")
    sizes = 2 * leaves - 1
    roots = np.cumsum(sizes) - sizes
    tree = np.repeat(np.arange(count), sizes)
    # Each tree has its root, and then the two children of each split in turn. Leaf i is written as ~i.
    nodes = np.where(leaves == 1, -1, 0)[tree]
    nodes[np.arange(len(tree)) != roots[tree]] = np.c_[joined("left_child"), joined("right_child")].ravel()
    is_leaf = nodes < 0
    first_leaf = (np.cumsum(leaves) - leaves)[tree]
    splits = (first_leaf - tree + nodes)[~is_leaf]

    # LightGBM sends a row left if it is at most the threshold, and takes gaps for 0 in a column that had none.
    thresholds = joined("threshold", float)[splits].clip(-2 * LARGEST, 2 * LARGEST)
    flags = joined("decision_type")[splits]
    gaps_go_left = np.where(flags & _GAPS_SEEN, flags & _GAPS_LEFT, thresholds >= 0) > 0
    nearest = thresholds.astype(np.float32)
    column = np.zeros(len(tree), np.int32)
    column[~is_leaf] = 2 * joined("split_feature")[splits] + ~gaps_go_left
    cut = np.full(len(tree), np.inf, np.float32)
    cut[~is_leaf] = np.where(nearest > thresholds, nearest, np.nextafter(nearest, np.inf))
    value = np.zeros(len(tree), np.float32)
    value[is_leaf] = joined("leaf_value", float)[(first_leaf + ~nodes)[is_leaf]]
    return {
        "roots": roots.astype(np.int32),
        "outputs": np.arange(count, dtype=np.int32) % outputs,
        "left": np.where(is_leaf, np.arange(len(tree)), roots[tree] + 1 + 2 * nodes).astype(np.int32),
        "column": column,
        "cut": cut,
        "value": value,
    }
