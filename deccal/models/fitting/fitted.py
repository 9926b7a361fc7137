"""A fit: a start, an embedding and stages of rounds. And the forecasts that it gives."""

from collections.abc import Iterator
from functools import cached_property
from typing import cast

import numpy as np
from attrs import evolve, field, frozen

from deccal.assembly.assemble import Assembly
from deccal.core.arrays import Array, Indices, Mask, State, cached_spans
from deccal.core.atoms import Atoms
from deccal.core.averaged import Averaged
from deccal.core.breaches import Breach, widened
from deccal.core.domain import Domain
from deccal.core.kinds import KINDS
from deccal.core.support import Support
from deccal.data.coding import Coding
from deccal.data.known import Known
from deccal.engine.embedding import space_of, weights_of
from deccal.engine.extra import Extra
from deccal.engine.rounds import Chain, Engine
from deccal.engine.rule_context import rule_context
from deccal.evaluation.evidence.folds import Dealer
from deccal.forecasts.paths.dependence import Dependence
from deccal.models.fitting.extrapolation import Extrapolation
from deccal.models.fitting.started import Started
from deccal.protocols import Covariates
from deccal.report.summary import Summary

_LEAST_ROWS = 128  # fewer would slow the matrix products of a large embedding
_FAR_ABOVE = 0.5  # of the span from the least forecast to the cap

Stage = tuple[Chain, ...]
"""Chains whose results are averaged."""


@frozen(eq=False, slots=False)
class Fitted:
    assembly: Assembly
    domain: Domain
    summary: Summary
    started: Started | None = None  # None: the forecast is returned as given
    support: Support | None = None
    reach: Array | None = None  # (2, d): the least and greatest mean of the calibration forecasts
    extra: Extra = Extra()  # noqa: RUF009
    embedding: State | None = None
    stages: tuple[Stage, ...] = ()
    probes: Array | None = None
    """(j, d): errors of the start's mean, in the frame, with which to test whether the kernel holds a loss."""
    coding: Coding = field(factory=Coding)
    signed: bool = True  # whether the rounds' weights are left as they are, negative ones too
    dealer: Dealer | None = None  # the calibration rows' folds, which are not saved
    paths: Dependence | None = None
    """None unless the rows had origins and several horizons."""
    extrapolation: Extrapolation | None = None
    """None for classes, and for the paper's own algorithms."""
    negative: Mask | None = None
    """(series, d): where the support's floor of zero does not hold. None if it holds for all."""

    @cached_property
    def engine(self) -> Engine:
        return Engine(self.assembly, space_of(self.assembly, self.domain, self.embedding or {}))

    @property
    def may_be_negative(self) -> bool:
        """Of the weights. Where coordinates are a survival curve, its own projection leaves none so."""
        is_curve = "slopes" in self.assembly.parts["feature_map"].traits and self.assembly.rounds.projection != "ball"
        return bool(self.stages) and self.signed and not is_curve

    @property
    def has_cap(self) -> bool:
        return self.support is not None and bool(np.isfinite(self.support.upper).any())

    def breaches(self, known: Known, means: Array) -> Indices:
        """How new rows lie outside the support, as flags of `Breach`. They and the raw `means` are (n, d)."""
        flags = np.zeros(means.shape, np.intp)
        if self.negative is not None:
            exempt = np.vstack([self.negative, np.zeros_like(self.negative[:1])])
            flags[exempt[self.coding.series_places(known.series, len(means))]] |= Breach.NEGATIVE
        if self.support is not None and self.reach is not None:
            least, greatest = self.reach
            top = np.maximum(self.support.upper, greatest)
            flags[means > top + _FAR_ABOVE * (top - least)] |= Breach.ABOVE
        return flags

    def coordinates(self, raw: Atoms, known: Known) -> Array:
        """p(x) after every stage: (n, m)."""
        _, replayed = self._replayed(raw, known, self.coding.covariates(known, len(raw)))
        return np.concatenate([predicted for _, predicted in replayed])

    def _replayed(self, raw: Atoms, known: Known, rows: Covariates) -> tuple[Atoms, Iterator[tuple[slice, Array]]]:
        """The start's forecast in its frame; and p(x), for as many rows at a time as stay in the cache."""
        assert self.started is not None
        frame, context = self.started.framed(raw, rows), rule_context(self.assembly, self.coding, raw, rows)
        engine, extra = self.engine, self.extra.encode(raw, known.context)
        begun = engine.space.average(frame.values, frame.weights)

        def replayed(span: slice) -> Array:
            predicted, seen = begun[span], None if context is None else context.take(span)
            for stage in self.stages:
                first, *others = (engine.replay(chain, predicted, extra[span], seen) for chain in stage)
                predicted = sum(others, first) / len(stage) if others else first
            return predicted

        return frame, ((span, replayed(span)) for span in cached_spans(len(raw), engine.space.dimension, _LEAST_ROWS))

    def predict(self, raw: Atoms, known: Known) -> Atoms:
        return self.averaged(raw, known).atoms

    def averaged(self, raw: Atoms, known: Known, flags: Indices | None = None) -> Averaged:
        """The forecast, with the starts that it averages still apart where nothing has had to join them.

        The support gives way to the breaches in `flags`, (d,).
        """
        kind = KINDS[raw.kind]
        if self.started is None:
            return Averaged.of(kind.possible(raw, None))
        known = evolve(known, context=self.coding.without_placeholders(known.context))
        rows, share = self.coding.covariates(known, len(raw)), self.summary.share
        beyond = None if self.extrapolation is None else self.extrapolation.beyond(raw, rows.series, self.support)
        if beyond is None:
            found = self._over_horizons(raw, known, rows)
        else:
            found = beyond.carried(self._over_horizons(beyond.at_edge(raw), known, rows))
        found = found if share == 1 else Averaged([found.atoms, raw], [share, 1 - share])
        if raw.kind != "number":  # only numbers are ever read in parts
            found = Averaged.of(found.atoms)
        support = self.support if flags is None else widened(self.support, flags)
        return evolve(found, parts=[kind.possible(each, support) for each in found.parts])

    def _over_horizons(self, raw: Atoms, known: Known, rows: Covariates) -> Averaged:
        """A row whose horizon is not known gets the mixture over the usual ones."""
        assert self.started is not None
        if not (self.started.sees_rows and rows.horizon is not None and np.isnan(rows.horizon).any()):
            return self._repaired(raw, known, rows)
        horizons, shares = cast(Array, self.coding.horizons)
        filled = (evolve(rows, horizon=np.nan_to_num(rows.horizon, nan=each)) for each in horizons)
        return Averaged([self._repaired(raw, known, each).atoms for each in filled], shares)

    def _repaired(self, raw: Atoms, known: Known, rows: Covariates) -> Averaged:
        assert self.started is not None
        if not self.stages:
            return self.started.averaged(raw, rows)
        space, (frame, replayed) = self.engine.space, self._replayed(raw, known, rows)
        weights = np.empty((len(raw), len(space.anchors)))
        for span, predicted in replayed:
            weights[span] = weights_of(space, predicted, self.signed)
        return Averaged.of(evolve(frame, values=space.anchors[None], weights=weights))
