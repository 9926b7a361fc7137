"""What the forms of a forecast share: a private array with one row per forecast."""

import copy
import math
from collections.abc import Sequence
from typing import Self

import numpy as np

from deccal.core import inputs
from deccal.core.arrays import Array, Mask, Selection
from deccal.core.domain import Domain, LabelArray
from deccal.forecasts.piece import Piece


class Given(Piece):
    __slots__ = ("_domain", "_labels", "_missing", "_values")

    def __init__(self, domain: Domain, values: Array, missing: Mask, source: object) -> None:
        self._domain = domain
        self._values = values
        self._missing = missing
        self._labels = inputs.index_of(source)
        self._values.flags.writeable = self._missing.flags.writeable = False

    @property
    def domain(self) -> Domain:
        return self._domain

    @property
    def missing(self) -> Mask:
        return self._missing

    @property
    def _index(self) -> LabelArray | None:
        return self._labels

    @property
    def _width(self) -> int:
        return math.prod(self._values.shape[1:])

    def __len__(self) -> int:
        return len(self._values)

    def _take(self, rows: Selection) -> Self:
        part = copy.copy(self)
        part._values = self._values[rows]
        part._missing = self._missing[rows]
        part._labels = None if self._labels is None else self._labels[rows]
        return part

    def _followed_by(self, others: Sequence[Self]) -> Self:
        """For parts of one forecast."""
        whole = copy.copy(self)
        parts = (self, *others)
        whole._values = np.concatenate([each._values for each in parts])
        whole._missing = np.concatenate([each._missing for each in parts])
        whole._labels = None
        return whole
