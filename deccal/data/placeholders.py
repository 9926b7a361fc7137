"""Numbers in context that stand for a missing value."""

import numpy as np

from deccal.core.arrays import Array

_FEW = 5  # so many distinct values may always be placeholders,
_MOST_SHARE = 0.2  # or this share of them
_GAP_RATIO = 20  # a placeholder lies this many times further out than the next value


def placeholder_fences(values: Array) -> Array:
    """The least and the greatest value of a context column that is no placeholder, such as -999999: (2,).

    Each distinct value counts once, so a placeholder is found however many rows have it.
    """
    distinct = np.unique(values[~np.isnan(values)])
    fences = np.array([-np.inf, np.inf])
    if len(distinct) < 3:
        return fences
    middle = distinct[np.abs(distinct - np.nanmedian(distinct)).argmin()]
    distances = np.sort(np.abs(distinct - middle))[::-1]
    most = min(max(_FEW, int(_MOST_SHARE * len(distinct))), len(distinct) // 2)
    gaps = np.flatnonzero(distances[:most] > _GAP_RATIO * distances[1 : most + 1])
    if not len(gaps):
        return fences
    return np.asarray(middle + np.array([-1, 1]) * distances[gaps[-1]] / 2)
