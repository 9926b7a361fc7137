"""Actions as the user states them: a list, or `first:last:step`."""

import numpy as np

from deccal.core import limits
from deccal.core.arrays import Array
from deccal.core.errors import InputError

Grid = str | float | tuple[float, ...]


def grid_of(given: Grid) -> Array:
    """The actions that an option lists.

    Args:
        given: One number, several, or `first:last:step`, whose step is 1 if left out.

    Example:
        >>> grid_of("0:30:12")
        array([ 0., 12., 24.])
    """
    points = _range_of(given) if isinstance(given, str) else np.atleast_1d(np.asarray(given, np.float64))
    if not len(points) or not np.isfinite(points).all():
        raise InputError(f"Actions must be at least one finite number, not {given!r}.")
    return points


def _range_of(text: str) -> Array:
    parts = text.split(":")
    if len(parts) == 2:
        parts.append("1")
    try:
        first, last, step = map(float, parts)
    except ValueError:
        first = last = step = np.nan
    if not (np.isfinite([first, last, step]).all() and step > 0 and last >= first):
        raise InputError(f"Cannot read {text!r} as actions. Write first:last:step, such as 0:300:12.")
    limits.require_at_most((last - first) / step + 1, limits.ACTIONS, "actions", "Take a larger step.")
    points = first + step * np.arange(int((last - first) / step + 1e-9) + 1)
    return np.array([float(f"{point:.14g}") for point in points])  # 0.3, and not 0.30000000000000004
