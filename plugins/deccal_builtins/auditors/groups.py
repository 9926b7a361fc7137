"""Rows as a few features and a few groups, on which a search over best responses is feasible."""

import numpy as np
from attrs import frozen

from deccal.protocols import Array, Indices, Sample

_ROUNDING = 1e-6  # of the leading component's size


@frozen(eq=False)
class View:
    """Features that are linear in [p, extra], and lie in [−1, 1] on the sample."""

    values: Array  # (n, q)
    axes: Array  # (m + e, q)
    offset: Array  # (q,)

    @classmethod
    def along(cls, sample: Sample, axes: Array) -> "View":
        """One scale serves all the features, so that distances keep their proportions."""
        values = np.c_[sample.predicted, sample.extra] @ axes
        low = values.min(axis=0)
        high = values.max(axis=0)
        middle = (low + high) / 2
        half = float((high - low).max(initial=0)) / 2 or 1.0
        return cls((values - middle) / half, axes / half, -middle / half)

    def policy(self, weights: Array) -> Array:
        """Weights on [features, 1] as weights on [p, extra, 1]: (actions, q + 1) to (actions, m + e + 1)."""
        slopes = weights[:, :-1]
        return np.column_stack([slopes @ self.axes.T, weights[:, -1] + slopes @ self.offset])


def principal_axes(columns: Array) -> Array:
    """The directions in which (n, c) columns vary, the leading first: (c, rank)."""
    centred = columns - columns.mean(axis=0)
    if len(centred) < centred.shape[1]:
        _, sizes, across = np.linalg.svd(centred, full_matrices=False)
        axes = across.T
    else:
        squares, axes = np.linalg.eigh(centred.T @ centred)
        sizes = np.sqrt(squares[::-1].clip(0))
        axes = axes[:, ::-1]
    return np.asarray(axes[:, sizes > max(_ROUNDING * sizes[0], 1e-12 * np.linalg.norm(columns))])


def distinct_codes(values: Array) -> Indices:
    """The same number, from 0 up, for rows of (n, c) values that are equal."""
    rows = np.ascontiguousarray(values + 0.0)  # adding 0 makes −0 and 0 the same bytes
    return np.unique(rows.view(np.dtype((np.void, rows[0].nbytes))).ravel(), return_inverse=True)[1]


def bisected(values: Array, count: int) -> Indices:
    """At most `count` groups of near rows, made by cutting the most scattered at its mean: (n, q) to (n,)."""
    group = np.zeros(len(values), np.intp)
    scatter = np.zeros((count, values.shape[1]))
    scatter[0] = values.var(axis=0) * len(values)
    for new in range(1, count):
        old, column = np.unravel_index(scatter.argmax(), scatter.shape)
        if scatter[old, column] < 1e-18:
            break
        group[(group == old) & (values[:, column] > values[group == old, column].mean())] = new
        for each in (old, new):
            scatter[each] = values[group == each].var(axis=0) * (group == each).sum()
    return group
