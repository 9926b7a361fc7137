"""Outcomes as users have them: a table of zeros and ones, or each row's labels."""

from collections.abc import Iterable, Mapping
from typing import cast

import numpy as np

from deccal import InputError
from deccal.protocols import ROW, Array, Domain, read_numbers

_LISTS = (list, tuple, np.ndarray)
_SETS = (set, frozenset)


def read(outcomes: object, domain: Domain) -> Array:
    """(n, L) zeros and ones, with NaN where an outcome is missing."""
    if isinstance(outcomes, (str, Mapping, *_SETS)) or not isinstance(outcomes, Iterable):
        raise InputError(
            f"The outcomes must have an entry for each row, and {outcomes!r:.60} has none. {_both(domain)}"
        )
    if hasattr(outcomes, "tocsr"):  # scikit-learn's binariser gives a sparse matrix
        outcomes = outcomes.tocsr().toarray()
    shape: tuple[int | None, ...] = getattr(outcomes, "shape", (None,))
    if len(shape) == 2 and shape[1] == 1 < domain.dimensions and hasattr(outcomes, "columns"):
        return read(outcomes[outcomes.columns[0]], domain)  # type: ignore[index]
    if len(shape) == 2 and shape[1] == domain.dimensions:
        return _indicators(outcomes, domain)[:, domain.label_order(getattr(outcomes, "columns", ()))]
    if len(shape) == 1:
        rows = outcomes.to_list() if hasattr(outcomes, "to_list") else outcomes
        return _by_row(list(cast(Iterable[object], rows)), domain)
    raise InputError(f"The outcomes have shape {shape}. {_both(domain)}", code="bad-shape")


def _both(domain: Domain) -> str:
    return f"Give zeros and ones in a column for each of the {domain.dimensions} labels, or each row's set of labels."


def _indicators(table: object, domain: Domain) -> Array:
    values = read_numbers(table, domain)
    is_wrong = (values != 0) & (values != 1) & ~np.isnan(values)
    if is_wrong.any():
        row, column = np.argwhere(is_wrong)[0]
        message = f"The outcomes have {values[row, column]:g} in {ROW}, which is neither 0 nor 1. {_both(domain)}"
        raise InputError(message, int(row), code="not-indicators")
    return values


def _by_row(rows: list[object], domain: Domain) -> Array:
    """Lists of zeros and ones are a table if all fit it, or if any repeats a value, as no set would."""
    present = {row: cell for row, cell in enumerate(rows) if not _is_missing(cell)}
    widths = {row: len(cell) for row, cell in present.items() if isinstance(cell, _LISTS) and _are_flags(cell)}
    is_single = domain.dimensions == 1 and not any(isinstance(cell, (str, *_LISTS, *_SETS)) for cell in rows)
    if is_single:
        return _indicators(rows, domain)
    all_fit = len(widths) == len(present) and set(widths.values()) == {domain.dimensions}
    repeats = any(len(set(cast(Iterable[object], present[row]))) < width for row, width in widths.items())
    if not (all_fit or repeats):
        return _of_sets(present, len(rows), domain)
    for row, cell in present.items():
        if not isinstance(cell, _LISTS) or len(cell) != domain.dimensions:
            raise InputError(f"The outcome in {ROW} is {cell!r:.60}. {_both(domain)}", row, code="bad-shape")
    return _indicators([present.get(row, [None] * domain.dimensions) for row in range(len(rows))], domain)


def _of_sets(present: Mapping[int, object], count: int, domain: Domain) -> Array:
    found = np.full((count, domain.dimensions), np.nan)
    places = dict[object, int]()
    for row, cell in present.items():
        if not isinstance(cell, (*_LISTS, *_SETS)):
            message = f"The outcome in {ROW} is {cell!r:.60}, which is no set. {_both(domain)}"
            raise InputError(message, row, code="bad-shape")
        found[row] = 0
        for label in cell:
            key = repr(label)  # what is no label may have no hash either
            if key not in places:
                places[key] = domain.label_place(label, row)
            found[row, places[key]] = 1
    return found


def _are_flags(cells: Iterable[object]) -> bool:
    return all(
        _is_missing(each) or (isinstance(each, int | float | np.number | np.bool_) and each in (0, 1)) for each in cells
    )


def _is_missing(cell: object) -> bool:
    is_nan = isinstance(cell, float | np.floating) and np.isnan(cell)
    return bool(cell is None or is_nan or type(cell).__name__ == "NAType")
