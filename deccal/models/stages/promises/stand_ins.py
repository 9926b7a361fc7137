"""Decision makers as arrays, which is how a model keeps them and how its rounds see them.

Each turns outcomes into a few coordinates, of which the first is the loss of the action that the forecast leads to.
"""

from collections.abc import Mapping
from functools import partial
from typing import Self

import numpy as np
from attrs import frozen

from deccal.core.arrays import Array, cached_spans, single
from deccal.core.atoms import Atoms
from deccal.core.distribution import quantiles
from deccal.core.domain import Domain, LabelArray
from deccal.deciding.losses import Continuum, Loss
from deccal.deciding.outlook import totals_of
from deccal.models.stages.promises.network import Network
from deccal.models.stages.promises.table import Table

_AXES = 3
_NEGLIGIBLE = 1e-3  # of the first axis's size
_FURTHEST = 6.0  # of a listed loss's coordinates, in standard deviations. It limits the say of a typo
_FURTHEST_ERROR = 10.0  # likewise of an outcome from a quantile, in mean absolute deviations
_ROUNDING = 1e-9


@frozen(eq=False)
class AtQuantile:
    """Takes a quantile of the outcome, or of its total, and pays in proportion to the error on either side."""

    name: str
    level: float
    cost: float
    """Of a unit too few and a unit too many, together."""

    def coordinates(self, forecast: Atoms, outcomes: Array) -> tuple[Array, Array]:
        """The loss, the shortage, and whether there is one; in each row's own spread, so that rows can be pooled.

        Args:
            forecast: Of n rows, with k atoms each.
            outcomes: (n, j, d): further points of each row, which come after its atoms.

        Returns:
            The coordinates, (n, k + j, 3), and each row's action, (n,).
        """
        totals = totals_of(forecast)
        actions = quantiles(totals, forecast.weights, np.array([[self.level]]))
        atoms = totals.shape[1]
        found = np.empty((len(forecast), 3, atoms + outcomes.shape[1]), np.float32)
        for rows in cached_spans(len(forecast), found[0].size):
            weights = forecast.weights[rows]
            beyond = (totals if len(totals) == 1 else totals[rows]) - actions[rows]
            spread = np.vecdot(weights, np.abs(beyond - np.vecdot(weights, beyond)[:, None]))[:, None]
            spread += _ROUNDING * np.abs(actions[rows]) + np.finfo(np.float64).tiny ** 0.5
            errors = np.hstack([beyond, outcomes[rows].sum(axis=2) - actions[rows]])
            errors /= spread
            errors = single(errors.clip(-_FURTHEST_ERROR, _FURTHEST_ERROR, out=errors))
            shortage = np.maximum(errors, 0, out=found[rows, 1])
            found[rows, 0] = shortage - (1 - self.level) * errors
            found[rows, 2] = errors > _ROUNDING
        return found.swapaxes(1, 2), actions[:, 0]

    def as_loss(self, domain: Domain) -> Loss:
        continuum = Continuum(self._level, self._cost)
        return Loss([0.0], lambda outcomes: outcomes, name=self.name, continuum=continuum)

    def _level(self, _: Mapping[str, Array]) -> float:
        return self.level

    def _cost(self, outcomes: Array, actions: Array, _: Mapping[str, Array]) -> Array:
        errors = outcomes - actions
        return np.asarray(self.cost * np.maximum(self.level * errors, (self.level - 1) * errors))


@frozen(eq=False)
class AmongActions:
    """Takes the listed action of least expected loss."""

    name: str
    losses: Table | Network
    usual: Array
    """(actions,): the mean losses."""
    unit: float
    """Their standard deviation."""
    axes: Array
    """(actions, c): from losses less the usual ones to their standardised principal components."""

    @classmethod
    def of(cls, name: str, losses: Table | Network, points: Array) -> Self:
        """`points` are typical outcomes, (j, d)."""
        table = losses(points).astype(np.float64)
        usual = table.mean(axis=0)
        _, sizes, axes = np.linalg.svd((table - usual) / np.sqrt(len(table)), full_matrices=False)
        kept = np.flatnonzero(sizes[:_AXES] > _NEGLIGIBLE * sizes[0])
        unit = float((table - usual).std()) or 1.0
        return cls(name, losses, usual, unit, np.ascontiguousarray(axes[kept].T / sizes[kept]))

    def coordinates(self, forecast: Atoms, outcomes: Array) -> tuple[Array, Array]:
        """As for `AtQuantile`: the loss of the row's action, and the principal components of all actions' losses."""
        atoms = forecast.weights.shape[1]
        found = np.empty((len(forecast), 1 + self.axes.shape[1], atoms + outcomes.shape[1]), np.float32).swapaxes(1, 2)
        actions = np.empty(len(forecast), np.intp)
        points = forecast.outcomes()
        shared = self._beyond_usual(points) if len(points) == 1 else None
        for rows in cached_spans(len(forecast), atoms * (len(self.usual) if shared is None else 1)):
            table = self._beyond_usual(points[rows]) if shared is None else shared
            weights = forecast.weights[rows].astype(np.float32)
            expected = (weights[:, None] @ table)[:, 0] if shared is None else weights @ table[0]
            actions[rows] = (expected + self.usual / self.unit).argmin(axis=1)
            self._fill(found[rows, :atoms], table, actions[rows])
        self._fill(found[:, atoms:], self._beyond_usual(outcomes), actions)
        return found.clip(-_FURTHEST, _FURTHEST, out=found), actions.astype(np.float64)

    def as_loss(self, domain: Domain) -> Loss:
        return Loss(range(len(self.usual)), partial(self._table, domain), name=self.name)

    def _beyond_usual(self, points: Array) -> Array:
        """In the `unit`: (n, j, d) to (n, j, actions)."""
        table = self.losses(points.reshape(-1, points.shape[2]))
        table -= self.usual.astype(table.dtype)
        table /= self.unit
        return single(table).reshape(*points.shape[:2], len(self.usual))

    def _fill(self, coordinates: Array, table: Array, actions: np.ndarray) -> None:
        """From a (1 or n, j, actions) table."""
        coordinates[..., 0] = table[np.arange(len(actions)) % len(table), :, actions]
        coordinates[..., 1:] = table @ (self.unit * self.axes).astype(np.float32)

    def _table(self, domain: Domain, outcomes: LabelArray) -> Array:
        return self.losses(domain.encode(outcomes))


StandIn = AtQuantile | AmongActions
