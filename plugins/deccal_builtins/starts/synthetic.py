"""Made-up vectors that stand in for past rows' errors, so that a model need not keep any row's."""

import numpy as np

from deccal.protocols import Array
from deccal_builtins.starts.cells import cells_of


def synthetic(errors: Array) -> Array:
    """(n, d) vectors with the same values in each dimension as the errors have, but paired anew.

    Rows with like errors make a cell. Its normal scores are turned at random about
    their mean, which keeps their mean and covariance and nothing else: Ting, Fienberg and Trottini (2008), "Random
    orthogonal matrix masking methodology for microdata release". Each dimension's values then take the new ranks.
    """
    from scipy.special import ndtri

    rising = np.sort(errors, axis=0)
    columns = zip(rising.T, errors.T, strict=True)
    ranks = np.transpose([known.searchsorted(own) + known.searchsorted(own, side="right") for known, own in columns])
    scores = ndtri(ranks / 2 / len(errors))
    rng = np.random.default_rng(0)
    for cell in cells_of(scores):
        scores[cell] = _turned(scores[cell], rng)
    return np.take_along_axis(rising, scores.argsort(axis=0).argsort(axis=0), axis=0)


def _turned(cell: Array, rng: np.random.Generator) -> Array:
    """By the symmetric root of the covariance, so that knowing the random numbers does not help to undo it."""
    mean = cell.mean(axis=0)
    _, sizes, axes = np.linalg.svd(cell - mean, full_matrices=False)
    rank = int((sizes > 1e-9).sum())
    noise = rng.normal(size=cell.shape) @ axes[:rank].T
    left, _, right = np.linalg.svd(noise - noise.mean(axis=0), full_matrices=False)
    return np.asarray(mean + (left @ right * sizes[:rank]) @ axes[:rank])
