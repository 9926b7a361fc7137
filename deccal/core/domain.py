"""What kind of thing an outcome is, and how the user names it."""

import math
from collections.abc import Iterable, Sequence
from itertools import takewhile

import numpy as np
from attrs import field, frozen
from numpy.typing import NDArray

from deccal.core.arrays import Array
from deccal.core.errors import ROW, InputError, listed, nearest
from deccal.core.outcome_kind import OutcomeKind, is_ordered, kind_named

Kind = str
"""The name of a kind of outcome: "number", "vector", "class", or a plugin's."""
Label = str | int | float | bool
LabelArray = NDArray[np.generic]


def label_key(label: object) -> str:
    """One spelling for each label, so that 1, 1.0, "1" and True are the same class."""
    if isinstance(label, np.generic):
        label = label.item()
    if isinstance(label, str):
        text = label.strip()
        if text.casefold() in ("true", "false"):
            return "1" if text.casefold() == "true" else "0"
        whole, point, zeros = text.partition(".")
        return whole if point and whole.lstrip("-").isdigit() and not zeros.strip("0") else text
    if isinstance(label, int) or (isinstance(label, float) and math.isfinite(label) and label.is_integer()):
        return str(int(label))
    return str(label)


def as_labels(labels: tuple[Label, ...]) -> LabelArray:
    """An array of labels that turns none of them into another type."""
    kinds = {str if isinstance(label, str) else bool if isinstance(label, bool) else float for label in labels}
    return np.array(labels, dtype=object if len(kinds) > 1 else None)


def order_by_name(names: Sequence[str], keys: Sequence[str]) -> list[int] | None:
    """The place of each key among columns' names, if they are named after the keys, as `Cat_prob` is after cat."""
    for own, wanted in _spellings(names, keys):
        if len(set(own)) == len(own) and set(own) == set(wanted):
            return [own.index(each) for each in wanted]
    return None


def _spellings(names: Sequence[str], keys: Sequence[str]) -> list[tuple[Sequence[str], Sequence[str]]]:
    return [(names, keys), (_stems(names), _stems(keys)), (_stems(names), [key.casefold() for key in keys])]


def _stems(names: Sequence[str]) -> list[str]:
    """The names without case, and without the beginning and the end that all share."""
    folded = [name.casefold() for name in names]
    ends = [name[_shared_length(folded) :] for name in folded]
    shared = _shared_length([name[::-1] for name in ends])
    return [name[: len(name) - shared] for name in ends]


def _shared_length(names: Sequence[str]) -> int:
    return len(list(takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))))


def _with_order(kind: Kind) -> tuple[str, bool]:
    """Ordered classes share the name "class", and are not equal to classes that have no order."""
    return str(kind), is_ordered(kind)


@frozen
class Domain:
    """The outcomes of a forecast. Inside deccal they are (n, dimensions), and classes are codes."""

    kind: Kind = field(eq=_with_order)
    dimensions: int = 1
    classes: tuple[Label, ...] = ()
    labels: tuple[Label, ...] = ()
    """Of label sets: the label that each dimension says is true or not."""

    @property
    def outcome_kind(self) -> OutcomeKind:
        """The kind that `kind` names."""
        return kind_named(self.kind)

    @property
    def is_number(self) -> bool:
        """Whether an outcome is one quantity, which quantiles describe in full and which can be censored or summed."""
        kind = self.outcome_kind
        return kind.has_size and not kind.is_vector

    @property
    def is_ordered(self) -> bool:
        """Whether the outcomes are classes that rise in the order of `classes`."""
        return is_ordered(self.kind)

    @property
    def has_named_labels(self) -> bool:
        """Whether the labels are more than the columns' numbers."""
        return list(map(label_key, self.labels)) != [str(place) for place in range(len(self.labels))]

    def label_place(self, label: object, row: int | None = None) -> int:
        """The dimension of a label, as it was given in some `row`."""
        labels = self.labels or range(self.dimensions)
        keys = list(map(label_key, labels))
        if label_key(label) not in keys:
            raise InputError(
                f"{label!r:.60}{'' if row is None else f' in {ROW}'} is no known label.{nearest(label, labels)} "
                f"The forecast's labels are {listed(labels)}. Correct it, or name the columns with `labels`.",
                row,
                code="unknown-label",
            )
        return keys.index(label_key(label))

    def label_order(self, columns: Iterable[object]) -> slice | list[int]:
        """Each label's column in a table: by name if the columns are named after them, and else by position."""
        names = list(map(label_key, columns))
        keys = list(map(label_key, self.labels))
        if not self.has_named_labels or names in ([], [str(place) for place in range(len(names))]):
            return slice(None)
        order = order_by_name(names, keys)
        if order is not None:
            return order
        for own, wanted in _spellings(names, keys):
            strays = [name for name, stem in zip(names, own, strict=True) if stem not in wanted]
            if strays and any(stem in wanted and stem and not stem.isdigit() for stem in own):
                self.label_place(strays[0])  # others are named after labels, so this is a mistake
        return slice(None)

    def present(self, outcomes: Array) -> LabelArray:
        """Outcomes, (..., d), as the user has them: numbers (...), vectors (..., d) or labels (...)."""
        if self.classes:
            return as_labels(self.classes)[outcomes[..., 0].astype(np.intp)]
        return outcomes if self.outcome_kind.is_vector else outcomes[..., 0]

    def encode(self, outcomes: LabelArray) -> Array:
        """The inverse of `present`, for (k,) or (k, d) outcomes that are known to be sound."""
        if self.classes:
            codes = {label_key(label): code for code, label in enumerate(self.classes)}
            outcomes = np.array([codes[label_key(label)] for label in outcomes])
        return np.asarray(outcomes, np.float64).reshape(-1, self.dimensions)

    def __str__(self) -> str:
        kind = self.outcome_kind
        if self.classes:
            return f"{len(self.classes)} {kind.plural}"
        if self.labels:
            return f"sets of {len(self.labels)} labels"
        return f"{kind.plural} of {self.dimensions}" if kind.is_vector else kind.plural


def numeric_domain(dimensions: int) -> Domain:
    """What bare numbers are taken for: one is a number, and several are a vector."""
    return Domain("number" if dimensions == 1 else "vector", dimensions)
