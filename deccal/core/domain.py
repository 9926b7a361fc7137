"""What kind of thing an outcome is, and how the user names it."""

import math

import numpy as np
from attrs import field, frozen
from numpy.typing import NDArray

from deccal.core.arrays import Array
from deccal.core.outcome_kind import OutcomeKind, is_ordered, kind_named

Kind = str
"""The name of a kind of outcome: "number", "vector", "class", or a plugin's."""
Label = str | int | float | bool
Labels = NDArray[np.generic]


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


def as_labels(labels: tuple[Label, ...]) -> Labels:
    """An array of labels that turns none of them into another type."""
    kinds = {str if isinstance(label, str) else bool if isinstance(label, bool) else float for label in labels}
    return np.array(labels, dtype=object if len(kinds) > 1 else None)


def _with_order(kind: Kind) -> tuple[str, bool]:
    """Ordered classes share the name "class", and are not equal to classes that have no order."""
    return str(kind), is_ordered(kind)


@frozen
class Domain:
    """The outcomes of a forecast. Inside deccal they are (n, dimensions), and classes are codes."""

    kind: Kind = field(eq=_with_order)
    dimensions: int = 1
    classes: tuple[Label, ...] = ()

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

    def present(self, outcomes: Array) -> Labels:
        """Outcomes, (..., d), as the user has them: numbers (...), vectors (..., d) or labels (...)."""
        if self.classes:
            return as_labels(self.classes)[outcomes[..., 0].astype(np.intp)]
        return outcomes if self.outcome_kind.is_vector else outcomes[..., 0]

    def encode(self, outcomes: Labels) -> Array:
        """The inverse of `present`, for (k,) or (k, d) outcomes that are known to be sound."""
        if self.classes:
            codes = {label_key(label): code for code, label in enumerate(self.classes)}
            outcomes = np.array([codes[label_key(label)] for label in outcomes])
        return np.asarray(outcomes, np.float64).reshape(-1, self.dimensions)

    def __str__(self) -> str:
        kind = self.outcome_kind
        if self.classes:
            return f"{len(self.classes)} {kind.plural}"
        return f"{kind.plural} of {self.dimensions}" if kind.is_vector else kind.plural


def numeric_domain(dimensions: int) -> Domain:
    """What bare numbers are taken for: one is a number, and several are a vector."""
    return Domain("number" if dimensions == 1 else "vector", dimensions)
