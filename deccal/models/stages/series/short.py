"""Series of which a fit keeps no figures, since sums over so few rows would tell each of them."""

import numpy as np

from deccal.core.arrays import Array, Indices, Mask
from deccal.data.batch import Batch
from deccal.data.coding import Vocabulary
from deccal.data.keyed import total_by
from deccal.data.rows import Rows

FEWEST_SERIES_ROWS = 3


def short_among(codes: Indices, count: int) -> Mask:
    """Which of `count` series are short, from the (n,) codes of all their rows."""
    return np.bincount(codes, minlength=count) < FEWEST_SERIES_ROWS


def short_in(rows: Rows[Batch], vocabulary: Vocabulary) -> Mask:
    """The same, from rows that may be anywhere."""

    def ones(block: Batch) -> tuple[Indices, Array]:
        assert block.series is not None
        return vocabulary.codes(block.series), np.ones((len(block), 1))

    return total_by(rows, ones, len(vocabulary.keys))[:, 0] < FEWEST_SERIES_ROWS


def blanked(sums: Array, is_short: Mask) -> Array:
    """(series, ...) sums, with those of a new series for each short one."""
    sums = sums.copy()
    sums[is_short] = 0
    return sums
