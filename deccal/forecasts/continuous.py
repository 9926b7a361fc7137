"""Forecasts given as a quantile function: by a few of its values, or by a SciPy distribution."""

import copy
from functools import cache
from typing import Protocol, cast

import numpy as np
from numpy.typing import ArrayLike

from deccal.base import limits
from deccal.base.arrays import Array, any_along, first
from deccal.base.errors import ROW, ROWS, TOTAL, InputError, listed, warn
from deccal.forecasts.given import Given
from deccal.values import inputs
from deccal.values.atoms import Atoms
from deccal.values.domain import Domain
from deccal.values.support import Support

_NUMBERS = Domain("number")
_NODES = 128
_LATTICE = 1024  # the widest discrete distribution that keeps its own mass function
_TINY = 1e-9


@cache
def _grid() -> tuple[Array, Array]:
    """Levels and weights of the atoms that stand for a continuous distribution.

    They are spaced half by level and half by logit: even levels alone miss the tails, and logits
    alone are coarse around the median.
    """
    logits = np.linspace(-14, 14, 4001)
    levels = 1 / (1 + np.exp(-logits))
    marks = np.interp(np.linspace(0, 1, 2 * _NODES + 1), (levels + (logits + 14) / 28) / 2, levels)
    return marks[1::2], np.diff(np.r_[0, marks[2:-1:2], 1])


class _Continuous(Given):
    __slots__ = ()

    @property
    def _width(self) -> int:
        return max(_NODES, self._values.shape[1])

    def _atoms(self) -> Atoms:
        levels, weights = _grid()
        return Atoms.plain("number", self._quantiles(levels[None]), np.broadcast_to(weights, (len(self), _NODES)))


class Quantiles(_Continuous):
    """Quantiles, (n, len(levels)), at `levels` from 0 to 1 in any order. Crossing quantiles are sorted.

    Between levels the forecast is linear in the level's normal score, or in the level itself next to
    0 and 1. Beyond the outer levels it has exponential tails, whose slope the outer two quantiles set.
    """

    __slots__ = ("_bounds", "_levels")

    def __init__(self, values: object, levels: ArrayLike) -> None:
        array, given = inputs.numbers(values, "Quantiles"), np.atleast_1d(inputs.numbers(levels, "Levels"))
        array = array[:, None] if array.ndim == 1 and len(given) == 1 else array
        if given.ndim != 1 or array.ndim != 2 or array.shape[1] != len(given) or not len(given):
            raise InputError(
                f"Quantiles of shape {array.shape} do not fit {given.size} levels. "
                "Give a row for each forecast and a column for each level."
            )
        limits.require_at_most(len(given), limits.LEVELS, "levels", "Keep fewer, or use deccal.Samples.")
        given = given.round(12)
        if not ((given >= 0) & (given <= 1)).all():
            raise InputError(f"Levels must lie from 0 to 1, not {listed(given.tolist())}. Write 90% as 0.9.")
        if len(np.unique(given)) < len(given):
            raise InputError(f"A level is given twice among {listed(given.tolist())}. Keep one column for each.")
        self._levels, self._bounds = np.sort(given), (-np.inf, np.inf)
        array = array[:, np.argsort(given)]
        missing = any_along(np.isnan(array))
        if crossing := int((np.diff(array, axis=1) < 0).any(axis=1).sum()):
            message = f"Quantiles cross in {ROWS} of {TOTAL}, and were sorted."
            warn(message, code="crossing-quantiles", role="forecast", count=crossing, total=len(array))
            array.sort(axis=1)
        super().__init__(_NUMBERS, array, missing, values)

    def _without_tails(self) -> "Quantiles":
        return self._bounded(np.inf, -np.inf)

    def _within(self, support: Support) -> "Quantiles":
        return self._bounded(support.lower[0], support.upper[0])

    def _bounded(self, lower: float, upper: float) -> "Quantiles":
        """The bounds cut the tails alone, and never the quantiles that were given."""
        bounded = copy.copy(self)
        bounded._bounds = lower, upper
        return bounded

    def _quantiles(self, levels: Array) -> Array:
        from scipy.special import ndtri

        known, values = self._levels, self._values
        if len(known) == 1:
            return np.broadcast_to(values[:, :, None], (len(self), levels.shape[1], 1))
        cell = (np.searchsorted(known, levels, side="right") - 1).clip(0, len(known) - 2)
        low, high, inner = known[cell], known[cell + 1], levels.clip(known[0], known[-1])
        with np.errstate(invalid="ignore", divide="ignore"):
            across = (ndtri(inner) - ndtri(low)) / (ndtri(high) - ndtri(low))
            across = np.where((low == 0) | (high == 1), (inner - low) / (high - low), across)
            outer = levels.clip(_TINY, 1 - _TINY)
            across = np.where(levels < known[0], np.log(outer / low) / np.log(high / low), across)
            beyond = np.log((1 - outer) / (1 - low)) / np.log((1 - high) / (1 - low))
            across = np.where(levels > known[-1], beyond, across)
        below, above = (np.take_along_axis(values, cell + step, axis=1) for step in (0, 1))
        found, (lower, upper) = np.where(across == 1, above, below + across * (above - below)), self._bounds
        return np.asarray(found.clip(np.minimum(lower, values[:, :1]), np.maximum(upper, values[:, -1:]))[..., None])

    def _cdf(self, points: Array) -> Array:
        """The quantile function, inverted by bisection."""
        low, high = np.zeros(points.shape[:2]), np.ones(points.shape[:2])
        for _ in range(40):
            middle = (low + high) / 2
            reached = (self._quantiles(middle) <= points)[..., 0]
            low, high = np.where(reached, middle, low), np.where(reached, high, middle)
        return np.asarray(((low + high) / 2).round(10)[..., None])


class _Law(Protocol):
    """What deccal uses of a `scipy.stats` distribution such as `norm`."""

    numargs: int  # how many shape parameters come before `loc` and `scale`

    def ppf(self, levels: ArrayLike, /, *args: Array, **kwds: Array) -> Array: ...
    def cdf(self, points: ArrayLike, /, *args: Array, **kwds: Array) -> Array: ...
    def mean(self, *args: Array, **kwds: Array) -> Array: ...


class Parametric(_Continuous):
    """A frozen SciPy distribution whose parameters have one value per row: `scipy.stats.norm(mean, sd)`.

    Quantiles, means and the distribution function are SciPy's own. Expected losses use 128 weighted
    points that reach far into the tails, or the mass function of a discrete distribution.
    """

    __slots__ = ("_keywords", "_law")

    def __init__(self, distribution: object) -> None:
        law, args, kwds = (getattr(distribution, name, None) for name in ("dist", "args", "kwds"))
        if not hasattr(law, "ppf") or args is None or kwds is None:
            raise InputError(
                f"deccal.Parametric needs a frozen SciPy distribution such as scipy.stats.norm(mean, sd), not "
                f"{type(distribution).__name__}. For any other, pass its quantiles or samples."
            )
        given = [*args, *kwds.values()]
        inputs.require_aligned({f"parameter {at + 1}": inputs.index_of(each) for at, each in enumerate(given)})
        columns = [np.atleast_1d(inputs.numbers(each, "The distribution's parameters")) for each in given]
        columns = [cast(Array, inputs.column(each, "Each parameter of the distribution")) for each in columns]
        if len({len(each) for each in columns} - {1}) > 1:
            raise InputError("The distribution's parameters differ in length. Give each one value per row.")
        values = np.column_stack(np.broadcast_arrays(*columns)) if columns else np.zeros((1, 0))
        self._law, self._keywords = cast(_Law, law), tuple(kwds)
        source = next((each for each in given if inputs.index_of(each) is not None), None)
        super().__init__(_NUMBERS, values, any_along(np.isnan(values)), source)
        with np.errstate(all="ignore"):
            invalid = np.isnan(self._cdf(np.zeros((len(self), 1, 1))))[:, 0, 0] & ~self.missing
        if invalid.any():
            raise InputError(
                f"The distribution's parameters are impossible in {ROW}: "
                f"{values[first(invalid)].tolist()}. A standard deviation, for one, must be above zero.",
                first(invalid),
                code="impossible-parameters",
                role="forecast",
            )

    def _arguments(self) -> tuple[list[Array], dict[str, Array]]:
        columns = list(self._values.T[..., None])
        count = len(columns) - len(self._keywords)
        return columns[:count], dict(zip(self._keywords, columns[count:], strict=True))

    def _quantiles(self, levels: Array) -> Array:
        args, kwds = self._arguments()
        if hasattr(self._law, "pmf"):
            found = self._law.ppf(np.maximum(levels, 1e-300), *args, **kwds)  # SciPy puts level 0 below the support
        else:
            # Rows of one shape share their standard quantiles, which are the slow part.
            shapes = self._law.numargs
            placing = dict(zip(("loc", "scale"), args[shapes:], strict=False)) | kwds
            loc, scale = placing.pop("loc", 0.0), placing.pop("scale", 1.0)
            rows = slice(1 if all((each == each[:1]).all() for each in (*args[:shapes], *placing.values())) else None)
            named = {name: each[rows] for name, each in placing.items()}
            found = loc + scale * self._law.ppf(levels, *(each[rows] for each in args[:shapes]), **named)
        return np.broadcast_to(found, (len(self), levels.shape[1]))[..., None]

    def _cdf(self, points: Array) -> Array:
        args, kwds = self._arguments()
        return self._law.cdf(points[..., 0], *args, **kwds)[..., None]

    def _mean(self) -> Array:
        args, kwds = self._arguments()
        return np.broadcast_to(self._law.mean(*args, **kwds), (len(self), 1))

    def _atoms(self) -> Atoms:
        if hasattr(self._law, "pmf"):
            low, high = self._quantiles(np.array([[_TINY, 1 - _TINY]]))[..., 0].T
            if (width := int((high - low).max()) + 1) <= _LATTICE:
                values = np.minimum(low[:, None] + np.arange(width), high[:, None])[..., None]
                below = self._cdf(values)[..., 0]
                return Atoms.plain("number", values, np.diff(below, axis=1, prepend=0) / below[:, -1:])
        return super()._atoms()
