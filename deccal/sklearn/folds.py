"""Forecasts of rows that the estimator was not trained on."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, clone
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.parallel import Parallel, delayed

from deccal.core.arrays import Array, Indices
from deccal.core.domain import LabelArray
from deccal.core.errors import InputError

Fold = tuple[Indices, Indices]


def is_forward_chaining(folds: Sequence[Fold]) -> bool:
    """Whether every fold tests on rows after all that it trains on, so that order stands for time."""
    return all(train.max(initial=-1) < test.min(initial=np.iinfo(np.intp).max) for train, test in folds)


def out_of_fold(
    estimator: BaseEstimator,
    X: object,
    y: LabelArray,
    respond: Callable[[BaseEstimator, object], Array],
    folds: Sequence[Fold],
    params: Mapping[str, object],
    n_jobs: int | None,
) -> tuple[Indices, Array]:
    """The rows that some fold tests, in order, and their responses.

    The folds need not be a partition, as `cross_val_predict` demands. A row that is tested twice
    keeps its first response: a second would count its outcome as fresh evidence.
    """
    seen = np.zeros(len(y), bool)
    unique_folds = []
    for train, test in folds:
        fresh = np.unique(test[~seen[test]])
        if len(fresh):
            unique_folds.append((train, fresh))
            seen[fresh] = True
    if not unique_folds:
        raise InputError("cv holds out no rows. Give a splitter with test rows, or a FrozenEstimator.")
    values = Parallel(n_jobs=n_jobs)(
        delayed(_fit_and_respond)(clone(estimator), X, y, respond, fold, params) for fold in unique_folds
    )
    rows = np.concatenate([test for _, test in unique_folds])
    return np.sort(rows), np.concatenate(values)[np.argsort(rows)]


def _fit_and_respond(
    estimator: BaseEstimator,
    X: object,
    y: LabelArray,
    respond: Callable[[BaseEstimator, object], Array],
    fold: Fold,
    params: Mapping[str, object],
) -> Array:
    train, test = fold
    X_train = _safe_indexing(X, train)
    X_test = _safe_indexing(X, test)
    if get_tags(estimator).input_tags.pairwise:  # X is a kernel or distance matrix, whose columns are rows too
        X_train = _safe_indexing(X_train, train, axis=1)
        X_test = _safe_indexing(X_test, train, axis=1)
    fit_params = {
        name: _safe_indexing(value, train) if _is_by_row(value, len(y)) else value for name, value in params.items()
    }
    estimator.fit(X_train, y[train], **fit_params)
    return respond(estimator, X_test)


def _is_by_row(value: object, count: int) -> bool:
    """Whether a parameter of `fit` has a value for each row, and so must be split with them."""
    if isinstance(value, list | tuple):
        return len(value) == count
    return (hasattr(value, "__array__") or issparse(value)) and getattr(value, "shape", ())[:1] == (count,)
