"""Label sets in a table: a column of probabilities for each label, and outcomes in a column for each or in one."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from deccal.core.arrays import Mask
from deccal.core.errors import listed, nearest
from deccal.tables.cells import as_text, canonical_labels, key_cells
from deccal.tables.classes import FLAGS, matcher
from deccal.tables.spelling import MISSING
from deccal.tables.table import Floats, Table, first

_BETWEEN = re.compile(r"[|;,]")
_NO_LABELS = ("none", "set()", "[]", "{}", "()")


def read_indicators(table: Table, columns: Sequence[int]) -> Floats:
    """A column for each label: (n, L) zeros and ones, with NaN for missing cells."""
    found = np.empty((len(table), len(columns)))
    for place, column in enumerate(columns):
        cells = key_cells(table, column).str.to_lowercase()
        is_known = cells.is_in([*FLAGS, *MISSING]).fill_null(True)
        table.refuse_any(column, ~is_known, "does not say whether the label is true. Write 1 or 0, or true or false.")
        found[:, place] = cells.replace_strict(FLAGS, default=None, return_dtype=pl.Float64).to_numpy()
    return found


def set_cells(table: Table, column: int) -> pl.Series:
    """A column of sets as text. Only a list can be null without doubt, so that is spelt out."""
    cells = table.cells(column)
    if cells.dtype != pl.List:
        return as_text(table, column).str.strip_chars().fill_null("")
    return ("[" + cells.cast(pl.List(pl.String)).list.join("|") + "]").fill_null("NA")


def labels_in(table: Table, column: int) -> list[str]:
    """All that a column of sets names, in order."""
    return list(
        dict.fromkeys(label for cell in set_cells(table, column).unique(maintain_order=True) for label in _split(cell))
    )


def read_sets(table: Table, column: int, labels: Sequence[str], has_forecast: Mask) -> Floats:
    """One column of cells such as `cat|dog`: (n, L) zeros and ones, with NaN for a missing outcome."""
    cells = set_cells(table, column)
    problem = "may mean no label or no outcome. Write none for the first, and NA for the second."
    table.refuse_any(column, (cells == "").to_numpy() & has_forecast, problem)
    distinct = cells.unique(maintain_order=True)
    match = matcher(labels)
    places = {label: place for place, label in enumerate(labels)}
    sets = np.zeros((len(distinct), len(labels)))
    for row, cell in enumerate(distinct):
        if match(cell) is None and cell.casefold() in _NO_LABELS:
            continue
        if match(cell) is None and cell.casefold() in MISSING:
            sets[row] = np.nan
            continue
        for label in [cell] if match(cell) else _split(cell):
            known = match(label) or match(canonical_labels([label])[0])
            if known is None:
                raise table.refuse(
                    column,
                    first(cells == cell) or 0,
                    f"has {label!r}, which is none of the forecast's labels: {listed(labels)}.{nearest(label, labels)} "
                    "Put | between labels, and give a column for each, as in p_cat for cat.",
                )
            sets[row, places[known]] = 1
    return np.asarray(sets[cells.replace_strict(distinct, range(len(distinct))).to_numpy()])


def _split(cell: str) -> list[str]:
    """Python's and JSON's lists too."""
    is_bracketed = cell[:1] + cell[-1:] in ("[]", "{}", "()")
    parts = (part.strip().strip("'\"") for part in _BETWEEN.split(cell[1:-1] if is_bracketed else cell))
    return [part for part in parts if part]
