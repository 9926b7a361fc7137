"""Forecasts of classes."""

from collections.abc import Iterable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from deccal.core import inputs, limits
from deccal.core.arrays import Array, Mask, any_along, first, softmax
from deccal.core.atoms import Atoms
from deccal.core.domain import Domain, Label, label_key, order_by_name
from deccal.core.errors import LOGITS, ROW_FIRST, InputError, listed
from deccal.core.kinds.ordered import ORDERED
from deccal.forecasts.given import Given

Classes = Iterable[Label] | ArrayLike | None


class Probabilities(Given):
    """Each class's probability: (n, K), with `classes` naming the columns (by default 0 to K − 1).

    A frame's columns that are named after the classes are matched by name, and any others by position.
    One column is the probability of the second of two classes. Sums that are off by rounding are put right.

    Args:
        values: (n, K), or (n,) for two classes. A row with a NaN has no forecast.
        classes: A label for each column.
        ordered: Whether the classes are grades or severities, listed from lowest to highest. A repair then borrows
            between neighbours, the score is the ranked probability score, and `quantiles` and `cdf` work.

    Example:
        >>> Probabilities([0.25], ["dry", "wet"]).probabilities().tolist()
        [[0.75, 0.25]]
        >>> Probabilities([[0.6, 0.3, 0.1]], ["low", "mid", "high"], ordered=True).quantiles([0.5, 0.8]).tolist()
        [['low', 'mid']]
    """

    __slots__ = ()

    def __init__(self, values: object, classes: Classes = None, *, ordered: bool = False) -> None:
        if not isinstance(ordered, bool | np.bool_):
            raise InputError(f"`ordered` must be True or False, not {ordered!r:.60}. List the order in `classes`.")
        array = _table(values, "Probabilities")
        missing = any_along(np.isnan(array))
        _require_probabilities(array, missing)
        array = array.clip(0, 1)
        array = np.concatenate([1 - array, array], axis=1) if array.shape[1] == 1 else array
        sums = array.sum(axis=1, keepdims=True)
        array /= np.where((np.abs(sums - 1) > 1e-12) & (sums > 0), sums, 1)
        labels, order = _labelled(classes, array.shape[1], values)
        super().__init__(Domain(ORDERED if ordered else "class", 1, labels), array[:, order], missing, values)

    @classmethod
    def from_logits(cls, values: object, classes: Classes = None, *, ordered: bool = False) -> Self:
        """From logits or log probabilities, (n, K); one column is the log odds of the second class."""
        array = _table(values, "Logits", infinite=True)
        array = np.c_[np.zeros(len(array)), array.clip(-1e4, 1e4)] if array.shape[1] == 1 else array
        endless = np.isinf(array.max(axis=1))
        if endless.any():
            message = f"{ROW_FIRST} has a logit of infinity, or none that is finite. Correct it."
            raise InputError(message, first(endless), code="infinite-logit", role="forecast")
        labels, order = _labelled(classes, array.shape[1], values)
        forecast = cls(softmax(array)[:, order], labels, ordered=ordered)
        forecast._labels = inputs.index_of(values)
        return forecast

    def _atoms(self) -> Atoms:
        codes = np.arange(self._values.shape[1], dtype=np.float64)
        return Atoms.plain(self.domain.kind, codes[None, :, None], self._values)


def _table(values: object, what: str, infinite: bool = False) -> Array:
    array = inputs.numbers(values, what, infinite=infinite)
    if array.ndim not in (1, 2) or 0 in array.shape[1:]:
        raise InputError(f"{what} must have shape (n, classes), not {array.shape}.")
    array = array[:, None] if array.ndim == 1 else array
    limits.require_at_most(array.shape[1], limits.CLASSES, "classes", "Are the rows and columns swapped?")
    return array


def _require_probabilities(array: Array, missing: Mask) -> None:
    sums = array.sum(axis=1)
    width = array.shape[1]
    # Two decimals in each of K columns put a sum off by about 0.003 √K.
    slack = min(0.1, 0.011 + 0.01 * np.sqrt(width))
    outside = any_along((array < -1e-6) | (array > 1 + 1e-6))
    wrong = (outside | ((np.abs(sums - 1) > slack) & (width > 1))) & ~missing
    if not wrong.any():
        return
    row = first(wrong)
    if (array[row] < -1e-6).any():
        cause = f"has a value below 0: these look like logits. Use {LOGITS}"
    elif abs(sums[row] - 100) <= 100 * slack or (width == 1 and sums[row] <= 100):
        cause = f"sums to {sums[row]:.4g}: these look like percentages. Divide them by 100"
    elif outside[row]:
        cause = f"has a value above 1. If these are logits, use {LOGITS}"
    else:
        cause = f"sums to {sums[row]:.4g}, not 1. Give one column for every class, and no others"
        if sums[row] > 1:
            cause += ". If several may be true at once, they are deccal.Labels, or --labels"
    raise InputError(f"{ROW_FIRST} of the probabilities {cause}.", row, code="not-probabilities", role="forecast")


def _labelled(classes: Classes, count: int, values: object) -> tuple[tuple[Label, ...], slice | list[int]]:
    """The labels, and the column of each: by name where a frame's columns are named after them, as `p_cat` is."""
    columns = list(getattr(values, "columns", ()))
    labels = _labels(classes, count, columns)
    names = [label_key(name) for name in columns]
    keys = [label_key(label) for label in labels]
    if len(names) == 1 and classes is not None and names[0] != "0":  # one column may be named after the first class
        return labels, [1, 0] if keys[0] in (names[0], names[0].partition("_")[2]) else slice(None)
    # Columns 0, 1, 2 are how a frame numbers what has no name.
    if len(names) == count and names != [str(place) for place in range(count)]:
        return labels, order_by_name(names, keys) or slice(None)
    return labels, slice(None)


def _labels(classes: Classes, count: int, columns: list[object]) -> tuple[Label, ...]:
    if classes is None:
        keys = [label_key(name) for name in columns]
        # Columns named 1, 0 would otherwise be read the wrong way round.
        named = len(keys) == count and all(key.lstrip("-").isdigit() for key in keys)
        return tuple(map(int, keys)) if named and len(set(keys)) == count else tuple(range(count))
    if isinstance(classes, str) or not isinstance(classes, Iterable):
        raise InputError(f"`classes` must list a label for each column, not {classes!r}.")
    if isinstance(classes, set | frozenset):
        raise InputError("A set has no order. Give `classes` as a list, in the order of the columns.")
    labels: list[Label] = []
    for each in classes:
        label = each.item() if isinstance(each, np.generic) else each
        if not isinstance(label, str | int | float) or inputs.is_missing(label):
            raise InputError(f"A class's label must be text, a number or a boolean, not {label!r}.")
        labels.append(label)
    if len(labels) != count or len(set(map(label_key, labels))) != count:
        raise InputError(f"There are {count} classes, and `classes` is {listed(labels)}. Give each its own label.")
    return tuple(labels)
