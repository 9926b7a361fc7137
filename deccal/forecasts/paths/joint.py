"""Forecasts with one row for each path: of its total, and of all its periods together."""

from collections.abc import Callable, Iterator
from typing import Self

import numpy as np
from attrs import evolve, frozen

from deccal.core import inputs, limits
from deccal.core.arrays import Array, Indices, Mask, Selection, any_along, spans
from deccal.core.atoms import Atoms
from deccal.core.domain import Domain
from deccal.core.errors import ROW, about, warn
from deccal.core.support import Support
from deccal.forecasts.forecast import Forecast
from deccal.forecasts.paths.dependence import DRAWS, LEVELS, summed
from deccal.forecasts.paths.layout import Layout, Places, Source
from deccal.forecasts.piece import BLOCK_CELLS, Mixture, Piece

_CELLS = 2**21


@frozen(eq=False, repr=False)
class OfPaths(Forecast):
    """Paths are in the order in which they first appear among the rows."""

    values: Array
    """The draws: (paths, draws) totals, or (paths, draws, periods). NaN for a path that lacks a forecast."""
    rows: Indices
    """(paths,): the position of each path's first period among the rows, by which to find its keys and costs."""
    _layout: Layout
    _steps: Array  # (paths,)
    _count: int  # of the rows
    _raw: Forecast  # of the rows, before a model repaired it

    @property
    def domain(self) -> Domain:
        width = self.values.shape[2] if self.values.ndim == 3 else 1
        return Domain("number" if width == 1 else "vector", width)

    @property
    def missing(self) -> Mask:
        return any_along(np.isnan(self.values[:, 0].reshape(len(self), self.domain.dimensions)))

    def __len__(self) -> int:
        return len(self.values)

    def __array__(self, dtype: None = None, copy: bool | None = None) -> Array:
        return np.array(self.values, dtype, copy=copy)

    def gather(self, column: object) -> Array:
        """From a number for each row, such as its outcome, to each path's total, or to (paths, periods)."""
        with about("outcomes"):
            numbers = inputs.column(inputs.numbers(column, "The column"), "The column")
            inputs.require_rows(len(numbers), self._count, "the column")
        values = np.asarray(numbers, np.float64)
        return values[self._layout.rows] if not self.domain.is_number else self._layout.sums(values)

    def _raw_totals(self) -> Array:
        return self._layout.sums(self._raw._mean_totals())

    def _take(self, rows: Selection) -> Self:
        own = self._layout
        layout = Layout(own.rows[rows], own.lengths[rows], own.heads[rows])
        return evolve(self, values=self.values[rows], rows=self.rows[rows], layout=layout, steps=self._steps[rows])

    def _pieces(self) -> Iterator[tuple[Indices, Piece]]:
        domain = self.domain
        draws = self.values.shape[1]
        present = ~self.missing
        for step in np.unique(self._steps[present]):
            own = np.flatnonzero(present & (self._steps == step))
            support = Support(*(np.full(domain.dimensions, each) for each in (-np.inf, np.inf, step)))
            for span in spans(len(own), BLOCK_CELLS // (draws * domain.dimensions)):
                values = self.values[own[span]].reshape(-1, draws, domain.dimensions)
                atoms = Atoms.plain(domain.kind, values, np.full(values.shape[:2], 1 / draws))
                yield own[span], Mixture(domain, evolve(atoms, support=support if step else None))


class Totals(OfPaths):
    """The forecast of each path's total."""

    __slots__ = ()


class Paths(OfPaths):
    """Joint draws of each path, as a forecast of vectors."""

    __slots__ = ()

    def by_row(self) -> Array:
        """The draws beside the rows that they came from: (n, draws). NaN for a row on no path."""
        found = np.full((self._count, self.values.shape[1]), np.nan)
        used = self._layout.rows >= 0
        found[self._layout.rows[used]] = self.values.swapaxes(1, 2)[used]
        return found


def totals_of(forecast: Forecast, places: Places, layout: Layout) -> Totals:
    """A path that lacks a period has no forecast."""

    def draw(source: Source, strength: float, periods: int) -> Callable[[Forecast, Indices], Array]:
        ranks = source.dependence.ranks(strength, periods)
        support = source.support
        support = support and Support(periods * support.lower, periods * support.upper, support.step)

        def totals(own: Forecast, _: Indices) -> Array:
            quantiles = own._gather((DRAWS, 1), lambda piece, _: piece._quantiles(LEVELS[None]))
            found = source.dependence.repaired(summed(quantiles.reshape(-1, periods, DRAWS), ranks), periods)
            return support.snap(found[..., None])[..., 0] if support else found

        return totals

    return Totals(*_made(forecast, places, layout, (DRAWS,), draw))


def paths_of(forecast: Forecast, places: Places, layout: Layout, draws: int, seed: int) -> Paths:
    """Each path has its own random numbers, so that different paths are independent. A short one ends in NaN."""
    from scipy.special import ndtr

    limits.require_draws(draws, "path")
    limits.require_at_most(
        draws * layout.rows.size, limits.DRAWN_CELLS, "drawn values", "Draw fewer, or split the table."
    )

    def draw(source: Source, strength: float, periods: int) -> Callable[[Forecast, Indices], Array]:
        factor = source.dependence.factor(strength, periods)

        def paths(own: Forecast, heads: Indices) -> Array:
            streams = (np.random.default_rng([seed, *places.seed(row)]) for row in heads)
            chances = ndtr(np.vstack([factor @ each.standard_normal((periods, draws)) for each in streams]))
            drawn = own._gather((draws, 1), lambda piece, rows: piece._quantiles(chances[rows]))
            rest = (0, layout.rows.shape[1] - periods)
            return np.pad(
                drawn.reshape(-1, periods, draws).swapaxes(1, 2), ((0, 0), (0, 0), rest), constant_values=np.nan
            )

        return paths

    return Paths(*_made(forecast, places, layout, (draws, layout.rows.shape[1]), draw))


def _made(
    forecast: Forecast,
    places: Places,
    layout: Layout,
    shape: tuple[int, ...],
    draw: Callable[[Source, float, int], Callable[[Forecast, Indices], Array]],
) -> tuple[Array, Indices, Layout, Array, int, Forecast]:
    """The fields of an `OfPaths`. `draw` serves paths that are alike; what it returns gets some, and their heads."""
    blank = (layout.rows >= 0) & forecast.missing[layout.rows]
    heads = layout.heads
    if blank.any():
        row = int(layout.rows[blank][0])
        message = f"In {ROW}, {places.name(row)} has no forecast for period {places.period[row] + 1}, so its results"
        warn(f"{message} are empty.", row, code="missing-period", count=int(any_along(blank).sum()))
    whole = np.flatnonzero(~any_along(blank | layout.gaps) & (layout.lengths > 0))
    kinds = np.c_[places.source[heads], places.strength[heads], layout.lengths][whole]
    values = np.full((len(heads), *shape), np.nan)
    steps = np.zeros(len(heads))
    for kind in np.unique(kinds, axis=0):
        own = whole[(kinds == kind).all(axis=1)]
        source = places.sources[int(kind[0])]
        periods = int(kind[2])
        make = draw(source, kind[1], periods)
        steps[own] = source.support.step[0] if source.support else 0
        for span in spans(len(own), _CELLS // (periods * max(shape[0], DRAWS))):
            values[own[span]] = make(forecast._take(layout.rows[own[span], :periods].ravel()), heads[own[span]])
    return values, heads, layout, steps, len(forecast), forecast._unrepaired
