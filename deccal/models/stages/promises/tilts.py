"""The rounds that a model keeps, and their replay on new forecasts."""

from collections.abc import Mapping
from functools import cached_property
from typing import Self

import numpy as np
from attrs import evolve, field, frozen

from deccal.assembly.assemble import Assembly
from deccal.core.arrays import Array, at_most
from deccal.core.atoms import Atoms
from deccal.core.support import Support
from deccal.engine.rounds import Embedded, Round
from deccal.models.stages.promises.space import Parts
from deccal.models.stages.promises.stand_ins import StandIn
from deccal.protocols import Covariates

_BANDS = 4
_SCALED_ROWS = 2000  # from which the coordinates' scale is read
_LEAST_SCALE = 1e-4  # a coordinate that varies less is rounding


@frozen(eq=False)
class Reading:
    """How one round reads a decision maker's coordinates and actions."""

    edges: Array
    """(bands - 1,): a band of actions ends with each."""
    scale: Array
    """(m,): the coordinates' usual standard deviation under a forecast."""


@frozen(eq=False)
class View:
    """Some n rows, as one decision maker sees them."""

    forecast: Atoms
    """In m coordinates. Where outcomes are known, each is a last atom of no weight."""
    rows: Embedded
    """As an auditor sees them."""
    reading: Reading

    @classmethod
    def of(
        cls,
        stand_in: StandIn,
        forecast: Atoms,
        context: Covariates | None,
        reading: Reading | None = None,
        outcomes: Array | None = None,
        weights: Array | None = None,
    ) -> Self:
        """New rows need the `reading` of their round. Past ones have (n, d) outcomes and (n,) weights instead."""
        count = len(forecast)
        points = np.empty((count, 0, forecast.centre.shape[1])) if outcomes is None else outcomes[:, None]
        values, actions = stand_in.coordinates(forecast, points)
        masses = np.zeros(values.shape[:2], values.dtype)
        masses[:, : forecast.weights.shape[1]] = forecast.weights
        values -= masses[:, None] @ values
        if reading is None:
            some = at_most(_SCALED_ROWS, count)
            variances = (masses[some, None] @ np.square(values[some]))[:, 0].mean(axis=0, dtype=np.float64)
            reading = Reading(_edges(actions), np.sqrt(variances).clip(_LEAST_SCALE))
        values /= reading.scale.astype(np.float32)

        bands = np.eye(len(reading.edges) + 1)[np.searchsorted(reading.edges, actions)]
        predicted = np.column_stack([np.zeros((count, values.shape[2])), bands])
        observed = predicted if outcomes is None else np.column_stack([values[:, -1], bands])
        rows = Embedded(
            predicted, observed, np.empty((count, 0)), np.ones(count) if weights is None else weights, context
        )
        return cls(Atoms.plain("vector", values, masses), rows, reading)

    @property
    def errors(self) -> Array:
        """The outcomes' coordinates: (n, m)."""
        return self.rows.outcomes[:, : len(self.reading.scale)]


@frozen(eq=False)
class Tilt:
    """One round."""

    stand_in: StandIn
    reading: Reading
    round: Round
    power: float = 1.0
    """To which the patch's factors are raised."""


@frozen(eq=False, slots=False)
class Tilts:
    assembly: Assembly
    each: tuple[Tilt, ...]
    support: Support | None = None
    """On which the atoms were read in the fit."""
    categories: Mapping[str, tuple[str, ...]] = field(factory=dict)
    """For an auditor with a rule of its own: what the codes of each categorical column stand for."""

    def apply(self, forecast: Atoms, context: Covariates | None) -> Atoms:
        for tilt, parts in zip(self.each, self._parts, strict=True):
            view = View.of(tilt.stand_in, forecast, context, tilt.reading)
            factors = parts.factors(tilt.round.patch, view.forecast, parts.choices(tilt.round, view.rows))
            forecast = reweighted(forecast, factors**tilt.power)
        return forecast

    @cached_property
    def _parts(self) -> list[Parts]:
        return [parts_for(self.assembly, tilt.reading) for tilt in self.each]


def parts_for(assembly: Assembly, reading: Reading) -> Parts:
    return Parts(assembly, len(reading.scale), len(reading.edges) + 1)


def reweighted(forecast: Atoms, factors: Array) -> Atoms:
    weights = forecast.weights * factors
    return evolve(forecast, weights=weights / weights.sum(axis=1, keepdims=True))


def _edges(actions: Array) -> Array:
    """Each action is a band if there are few. Edges lie between actions, so that rounding moves no row across one."""
    distinct = np.unique(actions)
    below = np.arange(len(distinct) - 1)
    if len(distinct) > _BANDS:
        marks = np.quantile(actions, np.arange(1, _BANDS) / _BANDS, method="lower")
        below = np.unique(np.searchsorted(distinct, marks).clip(max=len(distinct) - 2))
    return np.asarray((distinct[below] + distinct[below + 1]) / 2)
