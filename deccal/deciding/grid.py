"""Actions as the user states them: a list, or `first:last:step`."""

import numpy as np

from deccal.core import limits
from deccal.core.arrays import Array
from deccal.core.errors import InputError

Grid = str | float | tuple[float, ...]


def grid_of(given: Grid) -> Array:
    """`"0:300:12"` is 0, 12, ..., 300; the step is 1 if left out."""
    if not isinstance(given, str):
        points = np.atleast_1d(np.asarray(given, np.float64))
    else:
        try:
            first, last, step = map(float, given.split(":") if given.count(":") == 2 else [*given.split(":"), "1"])
        except ValueError:
            first = last = step = np.nan
        if not (np.isfinite([first, last, step]).all() and step > 0 and last >= first):
            raise InputError(f"Cannot read {given!r} as actions. Write first:last:step, such as 0:300:12.")
        limits.require_at_most((last - first) / step + 1, limits.ACTIONS, "actions", "Take a larger step.")
        points = first + step * np.arange(int((last - first) / step + 1e-9) + 1)
        points = np.array([float(f"{point:.14g}") for point in points])
    if not len(points) or not np.isfinite(points).all():
        raise InputError(f"Actions must be at least one finite number, not {given!r}.")
    return points
