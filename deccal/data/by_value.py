"""Rows by their value of `by`."""

import numpy as np

from deccal.core import inputs, limits
from deccal.core.arrays import Array
from deccal.core.errors import BY
from deccal.data.batch import Batch
from deccal.data.rows import Rows


def by_counts(rows: Rows[Batch]) -> dict[str, int]:
    """How many rows each value of `by` has."""

    def tally(block: Batch) -> dict[str, Array]:
        if block.by is None:
            return {}
        codes, keys, _ = inputs.categories(block.by, "by")
        return dict(zip(keys, np.bincount(codes[codes >= 0]).astype(np.float64)[:, None], strict=True))

    counts = rows.total(tally)
    limits.require_at_most(len(counts), limits.FITS, f"values of {BY}", "Pass the column as context instead.")
    order = sorted(counts, key=lambda key: (not key.isdecimal(), len(key) if key.isdecimal() else 0, key))
    return {key: int(counts[key][0]) for key in order}


def rows_by(rows: Rows[Batch], key: str) -> Rows[Batch]:
    return rows.update(lambda block: block.take(np.asarray(block.by == key)))
