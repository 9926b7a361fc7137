import numpy as np
from attrs import field, frozen, validators

from deccal.protocols import Array, Atoms, Resolved, Review, State, Tracked, Trait, hats
from deccal_builtins.trackers.numbers import tables

_TRACKED = np.abs(tables.LEVELS[:, None] - [0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99]).argmin(axis=0)


@frozen
class Aci:
    """Adaptive conformal inference (Gibbs and Candès, 2021), for each series at nine levels.

    The quantile at τ is the fit's at τ + δ, and after each period δ grows by rate · (τ − 1 if the outcome was at most
    that quantile, else τ). Where τ + δ leaves 0 to 1, the method's quantile is infinite; here it is a far one.
    """

    rate: float = field(default=0.02, validator=[validators.gt(0), validators.le(1)])
    """γ."""

    def traits(self) -> frozenset[Trait]:
        return frozenset({"number", "vector"})

    def begin(self, fitted: Atoms, outcomes: Array, /) -> tuple[State, int]:
        return {}, len(_TRACKED) * outcomes.shape[1]

    def apply(self, state: State, rows: Tracked, /) -> Atoms:
        return tables.as_atoms(rows.fitted, _table(rows))

    def review(self, state: State, rows: Tracked, resolved: Resolved, /) -> Review:
        table = _table(rows)
        missed = tables.misses(resolved.outcomes.reshape(-1, 1), table)[:, _TRACKED].reshape(len(rows.own), -1)
        return Review(tables.as_atoms(rows.fitted, table), {}, missed * resolved.own_share[:, None])

    def learn(self, state: State, own: Array, sums: State, terms: Array, elapsed: float, /) -> tuple[State, Array]:
        return state, (own + self.rate * terms).clip(-1, 1)


def _table(rows: Tracked) -> Array:
    """The fit's quantiles at the shifted levels. Shifts are interpolated between the levels that are tracked."""
    from scipy.special import ndtri

    shifts = rows.own.reshape(-1, len(_TRACKED)) @ hats(tables.LEVELS, tables.LEVELS[_TRACKED]).T
    levels = (tables.LEVELS + shifts).clip(1e-6, 1 - 1e-6)
    table = tables.read(tables.quantiles_of(rows.fitted), ndtri(levels))
    return tables.possible(rows.fitted, tables.rising(table))
