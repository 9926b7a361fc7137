"""A SciPy distribution's parameters, lined up row by row."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from deccal.core import inputs
from deccal.core.arrays import Array
from deccal.core.errors import InputError, listed


def parameter_table(given: Sequence[object]) -> tuple[Array, object]:
    """A distribution's p parameters, (n, p) or (n, p, d); and one whose pandas labels, if it has any, are the rows'."""
    columns = [np.atleast_1d(inputs.numbers(each, "The distribution's parameters", infinite=True)) for each in given]
    is_vector = any(each.ndim == 2 and each.shape[1] > 1 for each in columns)
    by_row = [each for each, column in zip(given, columns, strict=True) if column.ndim == 2 or not is_vector]
    inputs.require_aligned({f"parameter {at + 1}": inputs.index_of(each) for at, each in enumerate(by_row)})
    source = next((each for each in by_row if inputs.index_of(each) is not None or inputs.names_of(each)), None)
    if not is_vector and all(each.ndim <= 2 for each in columns):
        columns = [cast(Array, inputs.column(each, "Each parameter of the distribution")) for each in columns]
        if len({len(each) for each in columns} - {1}) > 1:
            raise InputError("The distribution's parameters differ in length. Give each one value per row.")
        return np.column_stack(np.broadcast_arrays(*columns)) if columns else np.zeros((1, 0)), source

    shapes = [np.atleast_2d(each).shape for each in columns]
    if any(len(shape) > 2 for shape in shapes) or any(len(set(sizes) - {1}) > 1 for sizes in zip(*shapes, strict=True)):
        raise InputError(
            f"The distribution's parameters have the shapes {listed(each.shape for each in columns)}. For vectors, "
            "each must be (n, d), (d,) or one number. Give one value for each row as (n, 1), with values[:, None]."
        )
    for each, column in zip(given, columns, strict=True):
        labels = inputs.index_of(each) if column.ndim == 1 else None  # of a series with a value for each dimension
        names = inputs.names_of(each) if labels is None else tuple(map(str, labels))
        inputs.require_order(names, inputs.names_of(source), "of the distribution's parameters")
    return np.stack(np.broadcast_arrays(*map(np.atleast_2d, columns)), axis=1), source
