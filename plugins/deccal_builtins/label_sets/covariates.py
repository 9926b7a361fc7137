"""Context, series and horizons as columns of numbers, on which a label's repair may depend."""

import numpy as np

from deccal.protocols import Array, Covariates, State, hats

_FEWEST_ROWS = 10  # of a category. A weight that rested on fewer would show those rows
_MOST_COLUMNS = 400
_LEVELS = np.array([0.02, 0.25, 0.5, 0.75, 0.98])


def fit_columns(rows: Covariates) -> State:
    """Knots for each numeric column, and the commonest codes of each categorical one."""
    numeric, categorical = _named(rows)
    state = {}
    for name, values in numeric.items():
        present = values[np.isfinite(values)]
        if len(present) >= _FEWEST_ROWS:
            state[name] = np.unique(np.quantile(present, _LEVELS))
    for name, codes in categorical.items():
        distinct, counts = np.unique(codes[codes >= 0], return_counts=True)
        order = np.argsort(-counts, kind="stable")[: _MOST_COLUMNS // len(categorical)]
        state[name] = distinct[order[counts[order] >= _FEWEST_ROWS]]
    return state


def columns_of(state: State, rows: Covariates) -> Array:
    """(n, c). A category that is missing, rare or new has zeros."""
    numeric, categorical = _named(rows)
    columns = [np.empty((len(rows), 0))]
    for name in sorted(state):
        if name.startswith("knots"):
            values = numeric.get(name, np.full(len(rows), np.nan))
            is_known = ~np.isnan(values)
            knots = state[name]
            known = hats(np.where(is_known, values, knots[0]).clip(knots[0], knots[-1]), knots)
            usual = np.full(len(knots), 1 / len(knots))
            columns.append(np.c_[np.where(is_known[:, None], known, usual), ~is_known])
        elif name.startswith("codes"):
            columns.append(categorical.get(name, np.full(len(rows), -1))[:, None] == state[name])
    return np.hstack(columns)


def _named(rows: Covariates) -> tuple[dict[str, Array], dict[str, np.ndarray]]:
    """By their keys in a state."""
    numeric = {f"knots of {name}": values for name, values in rows.numeric.items()}
    categorical = {f"codes of {name}": codes for name, codes in rows.categorical.items()}
    if rows.horizon is not None:
        numeric["knots for horizons"] = rows.horizon
    if rows.series is not None:
        categorical["codes for series"] = rows.series
    return numeric, categorical
