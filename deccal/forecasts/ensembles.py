"""Forecasts given as one outcome, or as several."""

import numpy as np

from deccal.core import inputs, limits
from deccal.core.arrays import Array, any_along
from deccal.core.atoms import Atoms
from deccal.core.domain import Domain
from deccal.core.errors import InputError
from deccal.forecasts.given import Given


def _domain(dimensions: int) -> Domain:
    limits.require_at_most(dimensions, limits.DIMENSIONS, "dimensions", "Are the rows and columns swapped?")
    return Domain("number" if dimensions == 1 else "vector", dimensions)


class Point(Given):
    """One predicted outcome for each row: (n,) numbers or (n, d) vectors."""

    __slots__ = ("_names",)

    def __init__(self, values: object) -> None:
        array = inputs.numbers(values, "Point forecasts")
        if array.ndim not in (1, 2) or 0 in array.shape[1:]:
            raise InputError(f"Point forecasts must have shape (n,) or (n, d), not {array.shape}.")
        array = array[:, None] if array.ndim == 1 else array
        super().__init__(_domain(array.shape[1]), array, any_along(np.isnan(array)), values)
        self._names = inputs.names_of(values)

    def _atoms(self) -> Atoms:
        return Atoms.plain(self.domain.kind, self._values[:, None], np.ones((len(self), 1)))


class Samples(Given):
    """Ensemble members or draws: (n, k) numbers or (n, k, d) vectors. Missing members are skipped."""

    __slots__ = ()

    def __init__(self, values: object) -> None:
        array = inputs.numbers(values, "Samples")
        if array.ndim not in (2, 3) or 0 in array.shape[1:]:
            raise InputError(
                f"Samples must have shape (n, k) or (n, k, d), not {array.shape}. "
                "For one number in each row, use deccal.Point."
            )
        limits.require_at_most(array.shape[1], limits.MEMBERS, "members", "Are the rows and columns swapped?")
        if array.ndim == 2 or array.shape[2] == 1:
            array = array.reshape(*array.shape[:2], 1)
            array.sort(axis=1)
        super().__init__(_domain(array.shape[2]), array, ~any_along(~any_along(np.isnan(array), 2)), values)

    def _atoms(self) -> Atoms:
        values: Array = self._values
        present = ~any_along(np.isnan(values), 2)
        if not present.all():
            last = values.shape[1] - 1 - present[:, ::-1].argmax(axis=1)
            values = np.where(present[..., None], values, values[np.arange(len(self)), last][:, None])
        return Atoms.plain(self.domain.kind, values, present / present.sum(axis=1, keepdims=True))
