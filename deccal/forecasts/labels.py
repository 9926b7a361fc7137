"""Forecasts of label sets."""

from collections.abc import Iterable, Sequence
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from deccal.core import inputs, limits
from deccal.core.arrays import Array, any_along, first
from deccal.core.atoms import Atoms
from deccal.core.built_ins import built_in
from deccal.core.domain import Domain, Label, label_key
from deccal.core.errors import ROW_FIRST, InputError, listed
from deccal.core.outcome_kind import KindName, OutcomeKind
from deccal.forecasts.given import Given

_ROUNDING = 1e-6


def label_sets() -> KindName:
    """The kind of outcome."""
    return KindName(cast(OutcomeKind, built_in("LABEL_SETS")))


class Labels(Given):
    """Each label's probability, from a multi-label classifier. Any number of a row's labels may be true.

    As given, the labels are taken to be independent. A model learns how they go together.

    Args:
        probabilities: (n, L), or the list of (n, 2) arrays that scikit-learn's multi-output classifiers give.
            A row with a NaN has no forecast.
        labels: A name for each column. By default a frame's column names, or else 0 to L − 1. A frame's columns that
            are named after them, as `p_cat` is, are matched by name.

    Example:
        >>> import deccal
        >>> topics = Labels([[0.9, 0.2, 0.6]], ["rain", "snow", "wind"])
        >>> topics.decide(deccal.loss("label-set", measure="hamming")).tolist()
        ['rain|wind']
    """

    __slots__ = ()

    def __init__(self, probabilities: object, labels: Iterable[Label] | ArrayLike | None = None) -> None:
        array = _table(probabilities)
        missing = any_along(np.isnan(array))
        columns = list(getattr(probabilities, "columns", ()))
        domain = Domain(label_sets(), array.shape[1], labels=_named(labels, columns, array.shape[1]))
        super().__init__(domain, array[:, domain.label_order(columns)], missing, probabilities)

    def _atoms(self) -> Atoms:
        return Atoms.plain(self.domain.kind, self._values[:, None], np.ones((len(self), 1)))


def _table(probabilities: object) -> Array:
    array = inputs.numbers(probabilities, "The labels' probabilities")
    is_one_for_each_label = isinstance(probabilities, list) and array.ndim == 3 and array.shape[2] == 2
    if is_one_for_each_label and np.allclose(np.nan_to_num(array.sum(axis=2), nan=1), 1, atol=1e-3):
        array = np.ascontiguousarray(array[..., 1].T)
    if array.ndim != 2 or not array.shape[1]:
        raise InputError(
            f"The labels' probabilities must have shape (n, labels), not {array.shape}. Give a column for each label.",
            code="bad-shape",
            role="forecast",
        )
    limits.require_at_most(array.shape[1], limits.LABELS, "labels", "Are the rows and columns swapped?")
    is_outside = (array < -_ROUNDING) | (array > 1 + _ROUNDING)
    if is_outside.any():
        row = first(is_outside)
        raise InputError(
            f"{ROW_FIRST} of the labels' probabilities has {array[row][is_outside[row]][0]:.4g}, which is not from 0 "
            "to 1. Divide percentages by 100, and pass logits through the logistic function.",
            row,
            code="not-probabilities",
            role="forecast",
        )
    return array.clip(0, 1, out=array)


def _named(given: object, columns: Sequence[object], count: int) -> tuple[Label, ...]:
    if given is None:
        given = columns if columns and all(isinstance(each, str | int) for each in columns) else range(count)
    if isinstance(given, str | set | frozenset) or not isinstance(given, Iterable):
        raise InputError(f"`labels` must list a name for each column, in their order, not {given!r:.60}.")
    labels = [each.item() if isinstance(each, np.generic) else each for each in given]
    for label in labels:
        if not isinstance(label, str | int | float) or inputs.is_missing(label) or not label_key(label):
            raise InputError(f"A label must be text or a number, not {label!r}.")
    if len(labels) != count or len(set(map(label_key, labels))) != count:
        raise InputError(f"There are {count} columns, and the labels are {listed(labels)}. Give each its own label.")
    return tuple(labels)
