"""Numbers that go with a loss: each is one for all rows, or one for each."""

from collections.abc import Mapping
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from deccal.core import inputs
from deccal.core.arrays import Array, Mask, Selection
from deccal.core.domain import LabelArray
from deccal.core.errors import InputError, about


class Parameters(dict[str, Array]):
    """Each is (n,), or () for all rows. The pandas index is kept, to be checked against the forecast's."""

    def __init__(self, arrays: Mapping[str, Array], index: LabelArray | None) -> None:
        super().__init__(arrays)
        self.index = index

    def take(self, rows: Selection) -> "Parameters":
        return Parameters({name: each[rows] if each.ndim else each for name, each in self.items()}, None)

    def require_rows(self, count: int, index: LabelArray | None) -> None:
        for name, values in self.items():
            if values.ndim:
                inputs.require_rows(len(values), count, f"the loss parameter {name!r}")
        inputs.require_aligned({"the forecast": index, "the loss's parameters": self.index})

    def of_first_row(self) -> dict[str, Array]:
        """Each as (1,), to try a loss on outcomes that are no row's own."""
        return {name: values.reshape(-1)[:1] for name, values in self.items()}

    def missing(self, count: int) -> Mask:
        """Which of `count` rows have NaN for any parameter."""
        return np.asarray(np.isnan(sum(self.values(), np.zeros(count)))) if self else np.zeros(count, bool)


def parameters_of(
    given: Mapping[str, ArrayLike] | None, beside: Mapping[str, LabelArray | None] | None = None
) -> Parameters:
    """Read and check numbers by name. `beside` has the pandas indexes of other columns that go with them."""
    if isinstance(given, Parameters):
        return given
    if not hasattr(given, "items") and given is not None:
        raise InputError("A loss's parameters must be a mapping of names to values, as in {'under': margins}.")
    arrays = {}
    indexes = dict(beside or {})
    for name, values in (given or {}).items():
        what = f"the loss parameter {name!r}"
        with about("loss", name):
            array = inputs.numbers(values, f"Values of {what}")
        arrays[name] = cast(Array, inputs.column(array, f"Values of {what}")) if array.ndim else array
        indexes[what] = inputs.index_of(values)
    inputs.require_aligned(indexes)
    return Parameters(arrays, next((index for index in indexes.values() if index is not None), None))
