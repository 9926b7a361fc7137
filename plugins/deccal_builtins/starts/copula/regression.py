"""A ridge regression for each of d dimensions, which borrow from each other.

Dimension j has the coefficients β + δⱼ. Both parts are shrunk to zero, with a penalty for each group of features,
which is chosen by cross-validation: Evgeniou and Pontil (2004), "Regularized multi-task learning".
"""

from itertools import pairwise, product
from typing import Self

import numpy as np
from attrs import frozen

from deccal.protocols import Array, Indices

FOLDS = 4
_USUAL = 300.0  # penalties are in rows
_LIGHTER = (30.0, 1.0, 0.01)
_HEAVIER = (3000.0, 1e8)
_FREE = 1e-3  # for the intercepts that each dimension needs


def folds_of(count: int) -> list[slice]:
    """Runs of rows, so that neighbours in time are held out together."""
    return [slice(*ends) for ends in pairwise(np.arange(FOLDS + 1) * count // FOLDS)]


@frozen(eq=False)
class Sums:
    """The normal equations of each fold and dimension."""

    gram: Array
    """(folds, d, p, p)."""
    moments: Array
    """(folds, d, p)."""

    @classmethod
    def of(cls, features: Array, targets: Array, weights: Array) -> Self:
        """From (d, n, p) features, and (d, n) targets with their precisions."""
        weighted = (features * weights[..., None]).swapaxes(1, 2)
        folds = folds_of(targets.shape[1])
        gram = [weighted[..., rows] @ features[:, rows] for rows in folds]
        moments = [weighted[..., rows] @ targets[:, rows, None] for rows in folds]
        return cls(np.array(gram), np.array(moments)[..., 0])

    def whole(self, penalties: Array) -> Array:
        """The coefficients, (d, p), under (2, p) penalties: on the shared part, and on each dimension's own."""
        return _solved(self.gram.sum(axis=0), self.moments.sum(axis=0), penalties)

    def without_each_fold(self, penalties: Array) -> Array:
        """Likewise: (folds, d, p)."""
        return _solved(self.gram.sum(axis=0) - self.gram, self.moments.sum(axis=0) - self.moments, penalties)

    def best_penalties(self, groups: Indices, *, free_intercepts: bool) -> Array:
        """One pass of coordinate search, for features in these (p,) groups. Group 0 is the intercept."""
        penalties = np.full((2, groups.max() + 1), _USUAL)
        penalties[0, 0] = _FREE
        penalties[1, 0] = _FREE if free_intercepts else _USUAL
        least = self._held_out_errors(penalties[:, groups])
        for group, part, path in product(np.unique(groups), range(2), (_LIGHTER, _HEAVIER)):
            for penalty in path if penalties[part, group] == _USUAL else ():
                tried = penalties.copy()
                tried[part, group] = penalty
                errors = self._held_out_errors(tried[:, groups])
                gains = least - errors
                if gains.mean() <= 0:
                    break
                # A lighter penalty must gain a standard error, or few rows would choose one by chance.
                if path is _HEAVIER or gains.mean() > gains.std(ddof=1) / np.sqrt(FOLDS):
                    least = errors
                    penalties = tried
        return penalties[:, groups]

    def _held_out_errors(self, penalties: Array) -> Array:
        """Each fold's weighted sum of squares, but for a constant: (folds,)."""
        found = self.without_each_fold(penalties)
        return np.asarray((found * ((self.gram @ found[..., None])[..., 0] - 2 * self.moments)).sum(axis=(1, 2)))


def predicted(features: Array, coefficients: Array) -> Array:
    """(d, n, p) features by (d, p) coefficients: (d, n)."""
    return np.asarray((features @ coefficients[..., None])[..., 0])


def out_of_fold(features: Array, coefficients: Array) -> Array:
    """Likewise for the rows of a fit, by (folds, d, p) coefficients that never saw them."""
    folds = folds_of(features.shape[1])
    return np.hstack([predicted(features[:, rows], own) for rows, own in zip(folds, coefficients, strict=True)])


def _solved(gram: Array, moments: Array, penalties: Array) -> Array:
    """Each δⱼ is eliminated, which leaves p equations for β. Leading axes are a batch."""
    shared, own = penalties
    inverse = np.linalg.inv(gram + np.diag(own))
    alone = (inverse @ moments[..., None])[..., 0]
    reduced = (own[:, None] * (inverse @ gram)).sum(axis=-3) + np.diag(shared)
    common = np.linalg.solve(reduced, (own * alone).sum(axis=-2)[..., None])
    return np.asarray(alone + (inverse @ (own[:, None] * common)[..., None, :, :])[..., 0])
