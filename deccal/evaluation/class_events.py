"""The events among classes that audits and monitors follow: single classes, or the sides of a cut in their order."""

from collections.abc import Iterable

import numpy as np
from attrs import frozen

from deccal.core.arrays import Array, Indices
from deccal.core.domain import Domain
from deccal.core.kinds.ordered import downwards, upwards


@frozen
class ClassEvent:
    """That the outcome's code is from `first` to `last`."""

    name: str
    """Such as "fraud", or "severe or above"."""
    first: int
    last: int

    def chances(self, probabilities: Array) -> Array:
        """(..., K) to (...)."""
        return np.asarray(probabilities[..., self.first : self.last + 1].sum(axis=-1))

    def happened(self, codes: Array | Indices) -> Array:
        """1 or 0 for each outcome."""
        return np.asarray((codes >= self.first) & (codes <= self.last), np.float64)


def each_class(domain: Domain, codes: Iterable[int]) -> list[ClassEvent]:
    return [ClassEvent(str(domain.classes[code]), int(code), int(code)) for code in codes]


def from_class(domain: Domain, code: int) -> ClassEvent:
    """An ordered class, or any above it."""
    return ClassEvent(upwards(domain.classes, code), code, len(domain.classes) - 1)


def before_class(domain: Domain, code: int) -> ClassEvent:
    """Any ordered class below this one."""
    return ClassEvent(downwards(domain.classes, code - 1), 0, code - 1)


def cuts_of(domain: Domain, most: int) -> list[int]:
    """At most `most` codes, from 1 to K − 1 and evenly spread, below which the order is cut."""
    return sorted({round(float(code)) for code in np.linspace(1, len(domain.classes) - 1, most)})
