"""A few points that stand for independent dimensions."""

from functools import cache

import numpy as np

from deccal.core.arrays import Indices

_POINTS = {8: 256, 64: 128, 256: 64}  # for up to so many dimensions. More would take too much memory
_FEWEST_POINTS = 32
_WHITENINGS = 8


def points_for(dimensions: int) -> int:
    return next((count for most, count in _POINTS.items() if dimensions <= most), _FEWEST_POINTS)


@cache
def independent_ranks(dimensions: int) -> Indices:
    """Each dimension's order of the points, (d, k): shifted Sobol points, made uncorrelated.

    Every row of a forecast has the same points, so a chance correlation among them would never average out. Owen
    (1994), "Controlling correlations in Latin hypercube samples".
    """
    from scipy.special import ndtri
    from scipy.stats import qmc

    count = points_for(dimensions)
    scores = ndtri((np.arange(count) + 0.5) / count)
    ranks = (qmc.Sobol(dimensions, scramble=False).random(count).T * count).astype(np.intp)
    ranks ^= np.random.default_rng(0).integers(count, size=(dimensions, 1))  # or the first point is lowest in all
    for _ in range(_WHITENINGS):
        left, _, right = np.linalg.svd(scores[ranks], full_matrices=False)
        ranks = (left @ right).argsort(axis=1).argsort(axis=1)
    ranks.flags.writeable = False
    return ranks
