"""The start for label sets."""

from collections.abc import Sequence

import numpy as np
from attrs import evolve, field, frozen, validators

from deccal.protocols import Array, Atoms, Covariates, State, Trait
from deccal_builtins.label_sets import fitting, model
from deccal_builtins.label_sets.covariates import columns_of, fit_columns

_RIDGES = (np.inf, 300.0, 30.0)


@frozen
class CommonSets:
    """A joint forecast: one of the sets that past rows often had, and perhaps other labels beside it.

    Each label's logit is repaired by a curve that all share, by a line of its own, and by the other labels' logits and
    the context. The repaired logits tilt the weights of the common sets, and give the chances of the other labels.
    All is fitted at once, on log loss. Only sets that three rows or more had are kept.
    """

    ridge: float | None = field(default=None, validator=validators.optional(validators.gt(0)))
    """The penalty on what the other labels' forecasts say of a label; `inf` ignores them. By default, chosen."""

    def traits(self) -> frozenset[Trait]:
        return frozenset({"label-set", "parametric"})

    def candidates(self) -> Sequence["CommonSets"]:
        return [self] if self.ridge else [evolve(self, ridge=ridge) for ridge in _RIDGES]

    def fit(self, forecast: Atoms, outcomes: Array, weights: Array, /) -> State:
        return self.fit_rows(forecast, outcomes, weights, Covariates(np.full(len(forecast), -1)))

    def apply(self, state: State, forecast: Atoms, /) -> Atoms:
        return self.apply_rows(state, forecast, Covariates(np.full(len(forecast), -1)))

    def fit_rows(self, forecast: Atoms, outcomes: Array, weights: Array, rows: Covariates, /) -> State:
        coding = fit_columns(rows)
        fitted = fitting.fit(forecast.mean(), columns_of(coding, rows), outcomes, weights, self.ridge or np.inf)
        return {**coding, **fitted}

    def apply_rows(self, state: State, forecast: Atoms, rows: Covariates, /) -> Atoms:
        return Atoms.plain(forecast.kind, *model.mixture(state, forecast.mean(), columns_of(state, rows)))
