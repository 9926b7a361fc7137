"""What kind of thing an outcome is, and how the user names it."""

import math
from typing import Literal

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from deccal.core.arrays import Array

Kind = Literal["number", "vector", "class"]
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


@frozen
class Domain:
    """The outcomes of a forecast. Inside deccal they are (n, dimensions), and classes are codes."""

    kind: Kind
    dimensions: int = 1
    classes: tuple[Label, ...] = ()

    def present(self, outcomes: Array) -> Labels:
        """Outcomes, (..., d), as the user has them: numbers (...), vectors (..., d) or labels (...)."""
        if self.kind == "class":
            return as_labels(self.classes)[outcomes[..., 0].astype(np.intp)]
        return outcomes if self.kind == "vector" else outcomes[..., 0]

    def encode(self, outcomes: Labels) -> Array:
        """The inverse of `present`, for (k,) or (k, d) outcomes that are known to be sound."""
        if self.kind == "class":
            codes = {label_key(label): code for code, label in enumerate(self.classes)}
            outcomes = np.array([codes[label_key(label)] for label in outcomes])
        return np.asarray(outcomes, np.float64).reshape(-1, self.dimensions)

    def __str__(self) -> str:
        if self.kind == "class":
            return f"{len(self.classes)} classes"
        return "numbers" if self.kind == "number" else f"vectors of {self.dimensions}"
