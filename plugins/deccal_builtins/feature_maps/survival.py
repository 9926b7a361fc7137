"""Loops along each row's survival curve, which NumPy and SciPy cannot run quickly for many rows at once.

A curve is a row of coordinates over their `roots`. Compiled code checks no index, so the functions that call it check
the shapes. Indices are unsigned where the compiler cannot tell that they are, which halves the time.
"""

from collections.abc import Callable
from functools import partial
from typing import TypeVar, cast

import numpy as np
from numba import njit, types
from numpy.typing import NDArray

from deccal.protocols import Array

_ROUNDING = 1e-14  # a mass this small would pass for negative weight
_ONE = np.uintp(1)
_ROW = types.Array(types.float64, 1, "C", readonly=True, aligned=False)
_TABLE = types.Array(types.float64, 2, "C", readonly=True, aligned=False)
_FILLED = types.float64[:, ::1]
_PLACES = types.uintp[:, ::1]
_Loop = TypeVar("_Loop", bound=Callable[..., None])


def curves_of(values: Array, weights: Array, knots: Array, roots: Array) -> Array:
    """The coordinates, (n, m), of atoms with (1 or n, k) `values` and (n, k) `weights`, on m + 1 `knots`."""
    if values.shape not in (weights.shape, (1, weights.shape[1])) or not 0 < len(roots) == len(knots) - 1:
        raise ValueError(f"The shapes {values.shape}, {weights.shape} and {knots.shape} do not go together.")
    cells = np.empty(values.shape, np.uintp)
    across = np.empty(values.shape)
    _bracket(_plain(values), _plain(knots), cells, across)
    points = np.empty((len(weights), len(roots)))
    _gather(cells, across, _plain(weights), _plain(roots), points)
    return points


def masses_of(points: Array, roots: Array) -> Array:
    """What each curve loses at each knot: (n, m) to (n, m + 1)."""
    masses = np.empty((len(points), len(roots) + 1))
    _differ(_plain(points.reshape(len(points), len(roots))), _plain(roots), masses)
    return masses


def nearest_falling(points: Array, roots: Array) -> Array:
    """The nearest to `points`, (n, m), whose curves fall and stay in [0, 1]."""
    nearest = np.empty((len(points), len(roots)))
    _pool(_plain(points.reshape(nearest.shape)), _plain(roots), nearest)
    return nearest


def _plain(array: Array) -> Array:
    return np.ascontiguousarray(array, np.float64)


def _compiled(*arguments: object) -> Callable[[_Loop], _Loop]:
    compiler = partial(njit, types.void(*arguments), nogil=True, error_model="numpy")

    def compiled(loop: _Loop) -> _Loop:
        try:
            return cast(_Loop, compiler(cache=True)(loop))
        except (RuntimeError, OSError):  # a read-only or full disk: each process then compiles for two seconds
            return cast(_Loop, compiler()(loop))

    return compiled


@_compiled(_TABLE, _ROW, _PLACES, _FILLED)
def _bracket(values: Array, knots: Array, cells: NDArray[np.uintp], across: Array) -> None:
    """As `protocols.bracket`. Rows are alike, so each atom is sought from its cell in the row before."""
    last = np.uintp(len(knots) - 2)
    middle = np.uintp((len(knots) - 2) // 2)
    for row in range(len(values)):
        for atom in range(values.shape[1]):
            value = values[row, atom]
            cell = cells[row - 1, atom] if row else middle
            while cell and value < knots[cell]:
                cell -= _ONE
            while cell < last and value >= knots[cell + _ONE]:
                cell += _ONE
            cells[row, atom] = cell
            across[row, atom] = min(max((value - knots[cell]) / (knots[cell + _ONE] - knots[cell]), 0.0), 1.0)


@_compiled(_PLACES, _TABLE, _TABLE, _ROW, _FILLED)
def _gather(cells: NDArray[np.uintp], across: Array, weights: Array, roots: Array, points: Array) -> None:
    n, m = points.shape
    for row in range(n):
        own = row if len(cells) > 1 else 0
        for column in range(m):
            points[row, column] = 0.0
        # Each weight is shared between its two knots, keeping the mean. The lowest knot needs no column.
        for atom in range(weights.shape[1]):
            cell = cells[own, atom]
            upper = weights[row, atom] * across[own, atom]
            points[row, cell] += upper
            if cell:
                points[row, cell - _ONE] += weights[row, atom] - upper
        above = 0.0
        for back in range(m):
            place = np.uintp(m - 1 - back)
            above += points[row, place]
            points[row, place] = above * roots[place]


@_compiled(_TABLE, _ROW, _FILLED)
def _differ(points: Array, roots: Array, masses: Array) -> None:
    n, m = points.shape
    for row in range(n):
        masses[row, 0] = 1.0
        for column in range(m):
            masses[row, column + 1] = points[row, column] / roots[column]
        for column in range(m):
            masses[row, column] -= masses[row, column + 1]
        for column in range(m + 1):
            masses[row, column] = 0.0 if abs(masses[row, column]) < _ROUNDING else masses[row, column]


@_compiled(_TABLE, _ROW, _FILLED)
def _pool(points: Array, roots: Array, curves: Array) -> None:
    """Pool adjacent violators (Ayer et al., 1955), then clip."""
    n, m = points.shape
    for row in range(n):
        curve = curves[row]
        for column in range(m):
            curve[column] = points[row, column] / roots[column]
        last = _ONE
        while last < np.uintp(m):
            if curve[last] > curve[last - _ONE]:
                first = last
                weight = roots[last] * roots[last]
                total = curve[last] * weight
                while True:
                    if first and total > curve[first - _ONE] * weight:
                        first -= _ONE
                        joins = first
                    elif last + _ONE < np.uintp(m) and curve[last + _ONE] * weight > total:
                        last += _ONE
                        joins = last
                    else:
                        break
                    total += curve[joins] * roots[joins] * roots[joins]
                    weight += roots[joins] * roots[joins]
                for pooled in range(first, last + _ONE):
                    curve[pooled] = total / weight
            last += _ONE
        for column in range(m):
            curve[column] = min(max(curve[column], 0.0), 1.0) * roots[column]
