"""Forecasts given as a quantile function: by a few of its values, or by a SciPy distribution."""

import copy
from typing import Self, cast

import numpy as np
from numpy.typing import ArrayLike

from deccal.core import inputs, limits
from deccal.core.arrays import Array, Indices, Mask, any_along, first
from deccal.core.atoms import Atoms, joined
from deccal.core.domain import Domain, numeric_domain
from deccal.core.errors import ROW, ROWS, TOTAL, InputError, listed, warn
from deccal.core.support import Support
from deccal.deciding.losses import Loss
from deccal.forecasts.discrete import Discrete, Law
from deccal.forecasts.margins import Margins, side_by_side
from deccal.forecasts.parameter_table import parameter_table

_HEAVY = 100  # how much further out a tail goes from 1 in 1,000 to 1 in 1e9, before its mean is in doubt
_TINY = 1e-9


def _columns(table: Array, places: Indices) -> Array:
    """Each row's cells at (1 or n, L) places. Places that all rows share are ten times quicker to take."""
    return table.take(places[0], axis=1) if len(places) == 1 else np.take_along_axis(table, places, axis=1)


class Quantiles(Margins):
    """Quantiles, (n, len(levels)), at `levels` from 0 to 1 in any order. Crossing quantiles are sorted.

    Between levels the forecast is linear in the level's normal score, or in the level itself next to
    0 and 1. Beyond the outer levels it has exponential tails, whose slope the outer two quantiles set.
    Quantiles of a vector say nothing of how its dimensions move together, so until it is calibrated they do not.

    Args:
        values: (n, len(levels)), or (n, len(levels), d) for vectors. A row with a NaN has no forecast.
        levels: The level of each column.

    Example:
        >>> Quantiles([[8, 10, 13]], [0.1, 0.5, 0.9]).quantiles(0.9).tolist()
        [[13.0]]
    """

    __slots__ = ("_bounds", "_levels")

    def __init__(self, values: object, levels: ArrayLike) -> None:
        array = inputs.numbers(values, "Quantiles")
        given = np.atleast_1d(inputs.numbers(levels, "Levels"))
        array = array[:, None] if array.ndim == 1 and len(given) == 1 else array
        if given.ndim != 1 or array.ndim not in (2, 3) or array.shape[1] != len(given) or 0 in array.shape[1:]:
            raise InputError(
                f"Quantiles of shape {array.shape} do not fit {given.size} levels. "
                "Give a row for each forecast and a column for each level: (n, levels), or (n, levels, d) for vectors."
            )
        domain, array = _with_domain(array)
        limits.require_at_most(len(given), limits.LEVELS, "levels", "Keep fewer, or use deccal.Samples.")
        given = given.round(12)
        if not ((given >= 0) & (given <= 1)).all():
            raise InputError(f"Levels must lie from 0 to 1, not {listed(given.tolist())}. Write 90% as 0.9.")
        if len(np.unique(given)) < len(given):
            raise InputError(f"A level is given twice among {listed(given.tolist())}. Keep one column for each.")
        self._levels = np.sort(given)
        self._bounds: Array | None = None  # the lower and the upper, (2, d)
        array = array[:, np.argsort(given)]
        missing = _any_in_row(np.isnan(array))
        crossing = int(_any_in_row(np.diff(array, axis=1) < 0).sum())
        if crossing:
            message = f"Quantiles cross in {ROWS} of {TOTAL}, and were sorted."
            warn(message, code="crossing-quantiles", role="forecast", count=crossing, total=len(array))
            array.sort(axis=1)
        super().__init__(domain, array, missing, values)

    @property
    def _stated(self) -> Array:
        return self._levels

    def _without_tails(self) -> "Quantiles":
        return self._bounded(np.outer([np.inf, -np.inf], np.ones(self.domain.dimensions)))

    def _within(self, support: Support) -> "Quantiles":
        return self._bounded(np.array([support.lower, support.upper]))

    def _bounded(self, bounds: Array) -> "Quantiles":
        """The bounds cut the tails alone, and never the quantiles that were given."""
        bounded = copy.copy(self)
        bounded._bounds = bounds
        return bounded

    def _margin(self, axis: int) -> Self:
        margin = super()._margin(axis)
        margin._bounds = None if self._bounds is None else self._bounds[:, [axis]]
        return margin

    def _number_quantiles(self, levels: Array) -> Array:
        from scipy.special import ndtri

        known = self._levels
        values = self._values
        if len(known) == 1:
            return np.broadcast_to(values[:, :, None], (len(self), levels.shape[1], 1))
        cell = (np.searchsorted(known, levels, side="right") - 1).clip(0, len(known) - 2)
        low = known[cell]
        high = known[cell + 1]
        inner = levels.clip(known[0], known[-1])
        with np.errstate(invalid="ignore", divide="ignore"):
            across = (ndtri(inner) - ndtri(low)) / (ndtri(high) - ndtri(low))
            across = np.where((low == 0) | (high == 1), (inner - low) / (high - low), across)
            outer = levels.clip(_TINY, 1 - _TINY)
            across = np.where(levels < known[0], np.log(outer / low) / np.log(high / low), across)
            beyond = np.log((1 - outer) / (1 - low)) / np.log((1 - high) / (1 - low))
            across = np.where(levels > known[-1], beyond, across)
        # A level that was given is read from its own column, and so comes back exactly.
        found = _columns(np.diff(values, axis=1), cell) * np.where(across == 1, 0, across)
        found += _columns(values, cell + (across == 1))
        bounds = self._bounds
        if bounds is not None:
            found = found.clip(np.minimum(bounds[0], values[:, :1]), np.maximum(bounds[1], values[:, -1:]))
        return np.asarray(found[..., None])

    def _number_cdf(self, points: Array) -> Array:
        """The quantile function, inverted by bisection."""
        low = np.zeros(points.shape[:2])
        high = np.ones(points.shape[:2])
        for _ in range(40):
            middle = (low + high) / 2
            reached = (self._number_quantiles(middle) <= points)[..., 0]
            low = np.where(reached, middle, low)
            high = np.where(reached, high, middle)
        return np.asarray(((low + high) / 2).round(10)[..., None])


class Parametric(Margins):
    """A frozen SciPy distribution whose parameters have one value per row: `scipy.stats.norm(mean, sd)`.

    Quantiles, means and the distribution function are SciPy's own. Expected losses use 128 weighted
    points that reach far into the tails, or the mass function of a discrete distribution.

    Parameters of shape (n, d) make a forecast of vectors. Its dimensions are independent until it is calibrated.

    Args:
        distribution: Each of its parameters is one number, or (n,). Beside one of shape (n, d), the others are as
            SciPy broadcasts them: one number, (d,), (n, 1) or (n, d).

    Example:
        >>> from scipy import stats
        >>> Parametric(stats.poisson([2, 20])).quantiles(0.5).tolist()
        [[2.0], [20.0]]
    """

    __slots__ = ("_keywords", "_law", "_names")

    def __init__(self, distribution: object) -> None:
        law, args, kwds = (getattr(distribution, name, None) for name in ("dist", "args", "kwds"))
        if not hasattr(law, "ppf") or args is None or kwds is None:
            raise InputError(
                f"deccal.Parametric needs a frozen SciPy distribution such as scipy.stats.norm(mean, sd), not "
                f"{type(distribution).__name__}. For any other, pass its quantiles or samples."
            )
        values, source = parameter_table([*args, *kwds.values()])
        self._law = cast(Law, law)
        self._keywords = tuple(kwds)
        domain, values = _with_domain(values)
        super().__init__(domain, values, _any_in_row(np.isnan(values)), source)
        self._names = () if domain.is_number else inputs.names_of(source)
        by_dimension = np.column_stack([each._is_impossible() for each in self._margins()])
        invalid = any_along(by_dimension) & ~self.missing
        if invalid.any():
            row = first(invalid)
            axis = int(by_dimension[row].argmax())
            place = ROW if domain.is_number else f"dimension {axis} of {ROW}"
            raise InputError(
                f"The distribution's parameters are impossible in {place}: "
                f"{values[row].reshape(-1, domain.dimensions)[:, axis].tolist()}. "
                "A standard deviation, for one, must be finite and above zero.",
                row,
                code="impossible-parameters",
                role="forecast",
            )

    def _is_impossible(self) -> Mask:
        """For numbers: (n,)."""
        with np.errstate(all="ignore"):
            invalid: Mask = np.isnan(self._cdf(np.zeros((len(self), 1, 1))))[:, 0, 0]
            # Infinity may be a bound or a number of degrees of freedom, but not the centre or the spread.
            endless = any_along(np.abs(self._values) > limits.MAGNITUDE) & ~invalid
            if endless.any():
                own = self._take(endless)
                quartiles = own._quantiles(np.array([[0.25, 0.75]]))
                is_reached = own._cdf(quartiles)[:, 1, 0] > 0.5  # SciPy may give 0 for a quartile that is infinite
                invalid[endless] = ~((np.abs(quartiles) <= limits.MAGNITUDE).all(axis=(1, 2)) & is_reached)
        return invalid

    def _arguments(self) -> tuple[list[Array], dict[str, Array], Array, Array]:
        """Shapes by position and by name, then `loc` and `scale`: (n, 1) each."""
        columns = list(self._values.T[..., None])
        shapes = self._law.numargs
        count = len(columns) - len(self._keywords)
        named = dict(zip(("loc", "scale"), columns[shapes:count], strict=False))
        named |= zip(self._keywords, columns[count:], strict=True)
        loc = named.pop("loc", np.zeros((len(self), 1)))
        scale = named.pop("scale", np.ones((len(self), 1)))
        return columns[: min(shapes, count)], named, loc, scale

    def _discrete(self) -> Discrete | None:
        return Discrete(self._law, *self._arguments()[:3]) if hasattr(self._law, "pmf") else None

    def _number_quantiles(self, levels: Array) -> Array:
        discrete = self._discrete()
        if discrete:
            return discrete.quantiles(levels)[..., None]
        # Rows of one shape share their standard quantiles, which are the slow part.
        shapes, named, loc, scale = self._arguments()
        rows = slice(1 if all((each == each[:1]).all() for each in (*shapes, *named.values())) else None)
        named = {name: each[rows] for name, each in named.items()}
        found = scale * self._law.ppf(levels, *(each[rows] for each in shapes), **named)
        found += loc
        return np.asarray(found)[..., None]

    def _number_cdf(self, points: Array) -> Array:
        discrete = self._discrete()
        if discrete:
            return discrete.cdf(points[..., 0])[..., None]
        shapes, named, loc, scale = self._arguments()
        return self._law.cdf(points[..., 0], *shapes, **named, loc=loc, scale=scale)[..., None]

    def _mean(self) -> Array:
        return side_by_side([each._number_mean() for each in self._margins()])

    def _number_mean(self) -> Array:
        shapes, named, loc, scale = self._arguments()
        return np.asarray(loc + scale * self._law.mean(*shapes, **named))

    def mean(self) -> Array:
        """The mean outcome: (n,) or (n, d). Where there is no finite mean, SciPy's infinity or NaN, with a warning."""
        means = super().mean()
        self._warn_of_no_mean(_any_in_row(~np.isfinite(means)) & ~self.missing, "Use quantiles() for its centre.")
        return means

    def _check(self, loss: Loss) -> None:
        """The points that stand for a distribution end somewhere, and so make any expected loss finite."""
        endless = any_along(np.column_stack([each._has_no_mean() for each in self._margins()]))
        if not endless.any():
            return
        if _grows(self.domain, loss.take(endless), self._take(endless)._quantiles(np.array([[0.99]])).max()):
            self._warn_of_no_mean(
                endless,
                f"The loss {loss.name!r} grows with the outcome, so its expected value may be infinite. "
                "The figure given leaves out the furthest tail: cap the loss, or truncate the distribution.",
            )

    def _has_no_mean(self) -> Mask:
        """For numbers: (n,). SciPy is asked only where the tails are long."""
        present = self._take(~self.missing)
        discrete = present._discrete()
        if discrete is not None:  # whose far quantiles may take without end to sum
            doubtful = ~discrete.narrow()
        else:
            far_low, low, high, far_high = present._quantiles(np.array([[_TINY, 1e-3, 1 - 1e-3, 1 - _TINY]]))[..., 0].T
            doubtful = far_high - far_low > _HEAVY * (high - low)
        endless = np.zeros(len(self), bool)
        endless[np.flatnonzero(~self.missing)[doubtful]] = ~np.isfinite(present._take(doubtful)._mean()[:, 0])
        return endless

    def _warn_of_no_mean(self, rows: Mask, remedy: str) -> None:
        if rows.any():
            message = f"The distribution has an infinite or undefined mean in {ROWS} of {TOTAL}. {remedy}"
            warn(message, code="no-mean", role="forecast", count=int(rows.sum()), total=len(self))

    def _number_atoms(self) -> Atoms:
        """Each row's form hangs on that row alone."""
        discrete = self._discrete()
        if discrete is None:
            return super()._number_atoms()
        narrow = discrete.narrow()
        if not narrow.any():
            return super()._number_atoms()
        points, masses = discrete.take(narrow).masses()
        listed = Atoms.plain("number", points[..., None], masses)
        if narrow.all():
            return listed
        return joined([listed, self._take(~narrow)._atoms()]).take(np.argsort(np.argsort(~narrow, kind="stable")))


def _with_domain(values: Array) -> tuple[Domain, Array]:
    """For (n, j) or (n, j, d) values. A vector of one is a number."""
    dimensions = values.shape[2] if values.ndim == 3 else 1
    limits.require_at_most(dimensions, limits.DIMENSIONS, "dimensions", "Are the rows and columns swapped?")
    return numeric_domain(dimensions), values.reshape(values.shape[:2]) if dimensions == 1 else values


def _any_in_row(mask: Mask) -> Mask:
    return np.asarray(mask.any(axis=tuple(range(1, mask.ndim))))


def _grows(domain: Domain, loss: Loss, large: float) -> bool:
    """Whether a loss still changes far beyond a `large` outcome."""
    parameters = loss.parameters.of_first_row()
    far = np.array([[1e3], [1e6], [-1e3], [-1e6]]) * np.full(domain.dimensions, abs(large) + 1)
    try:
        with np.errstate(all="ignore"):
            table = loss.table(domain, far, parameters)
    except InputError:  # it overflows, or is not defined there
        return True
    return not np.allclose(table[::2], table[1::2], rtol=0.01, atol=0)
