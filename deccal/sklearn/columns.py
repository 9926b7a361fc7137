"""The columns of X that serve as context."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing

from deccal.core import inputs, limits
from deccal.core.arrays import Indices
from deccal.core.errors import InputError, listed, nearest
from deccal.data.context import columns_of

Positions = Mapping[str, int]
"""Each context column's name, and its position in X."""


def context_positions(context: object, X: object) -> Positions:
    """What the parameter `context` picks. Columns with no name are called x0, x1, ..., as in scikit-learn."""
    if context is None or context is False:
        return {}
    table = _table(X)
    names = _names(table) or [f"x{position}" for position in range(table.shape[1])]
    if context is True:
        context = range(len(names))
    wanted = context if isinstance(context, Iterable) and not isinstance(context, str) else [context]
    indices = dict.fromkeys(_position(each, names) for each in wanted)
    limits.require_at_most(len(indices), limits.CONTEXT_COLUMNS, "context columns", "List those that matter.")
    positions = {names[index]: index for index in indices}
    if len(positions) < len(indices):
        raise InputError(f"X has two context columns of one name: {listed(names)}. Rename one.", role="context")
    return positions


def select_context(
    X: object, positions: Positions, by_name: bool, rows: Indices | None = None
) -> dict[str, object] | None:
    """The context of some rows. It is found `by_name` if X has names now too, and else by position."""
    if not positions:
        return None
    table = _table(X)
    names = _names(table) if by_name else []
    indices = [_position(each, names) for each in positions] if names else list(positions.values())
    if max(indices) >= table.shape[1]:
        raise InputError(f"X has {table.shape[1]} columns, fewer than at the fit. Pass the same ones.", role="context")
    chosen = _safe_indexing(table, indices, axis=1)
    if rows is not None:
        chosen = _safe_indexing(chosen, rows)
    if hasattr(chosen, "toarray"):
        chosen = chosen.toarray()
    return dict(zip(positions, columns_of(chosen).values(), strict=True))


def has_names(X: object) -> bool:
    """Whether X is a table whose columns have names."""
    return bool(_names(X))


def _names(table: object) -> list[str]:
    """As in scikit-learn, labels that are not all text are no names."""
    labels = list(getattr(table, "columns", ()))
    return [str(each) for each in labels] if all(isinstance(each, str) for each in labels) else []


def _table(X: Any) -> Any:
    """Something whose columns can be picked by position."""
    if hasattr(X, "tocsr"):
        X = X.tocsr()
    elif isinstance(X, list | tuple):
        X = np.array(X, object)  # numbers beside text stay numbers
    elif not hasattr(X, "columns"):
        X = inputs.array_of(X, "X")
    if len(X.shape) != 2:
        raise InputError("Context is taken from columns, and X has none. Pass a table, or leave out `context`.")
    return X


def _position(column: object, names: list[str]) -> int:
    if isinstance(column, str):
        if column not in names:
            message = f"X has no column {column!r} to use as context.{nearest(column, names)} It has {listed(names)}."
            raise InputError(message, role="context")
        return names.index(column)
    if isinstance(column, Integral) and not isinstance(column, bool) and -len(names) <= int(column) < len(names):
        return int(column) % len(names)
    raise InputError(
        f"`context` must be True, or list names or positions of X's {len(names)} columns, and {column!r} is neither.",
        role="context",
    )
