"""A fit: a start, an embedding and stages of rounds. And the forecasts that it gives."""

from collections.abc import Iterator
from functools import cached_property
from typing import cast

import numpy as np
from attrs import evolve, field, frozen

from deccal.assembly.assemble import Assembly
from deccal.base.arrays import Array, State, cached_spans
from deccal.data.known import Known
from deccal.engine.embedding import space_of, weights_of
from deccal.engine.rounds import Chain, Engine
from deccal.evidence.folds import Dealer
from deccal.fitting.coding import Coding
from deccal.fitting.extra import Extra
from deccal.fitting.rule_context import rule_context
from deccal.fitting.started import Started
from deccal.fitting.summary import Summary
from deccal.kinds import KINDS
from deccal.paths.dependence import Dependence
from deccal.protocols import Covariates
from deccal.values.atoms import Atoms
from deccal.values.averaged import Averaged
from deccal.values.domain import Domain
from deccal.values.support import Support

_LEAST_ROWS = 128  # fewer would slow the matrix products of a large embedding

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

    @cached_property
    def engine(self) -> Engine:
        return Engine(self.assembly, space_of(self.assembly, self.domain, self.embedding or {}))

    @property
    def may_be_negative(self) -> bool:
        """Of the weights. Where coordinates are a survival curve, its own projection leaves none so."""
        is_curve = "slopes" in self.assembly.parts["feature_map"].traits and self.assembly.rounds.projection != "ball"
        return bool(self.stages) and self.signed and not is_curve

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

    def averaged(self, raw: Atoms, known: Known) -> Averaged:
        """The forecast, with the starts that it averages still apart where nothing has had to join them."""
        kind = KINDS[raw.kind]
        if self.started is None:
            return Averaged.of(kind.possible(raw, None))
        rows, share = self.coding.covariates(known, len(raw)), self.summary.share
        if self.started.sees_rows and rows.horizon is not None and np.isnan(rows.horizon).any():
            horizons, shares = cast(Array, self.coding.horizons)
            filled = (evolve(rows, horizon=np.nan_to_num(rows.horizon, nan=each)) for each in horizons)
            found = Averaged([self._repaired(raw, known, each).atoms for each in filled], shares)
        else:
            found = self._repaired(raw, known, rows)
        found = found if share == 1 else Averaged([found.atoms, raw], [share, 1 - share])
        if raw.kind != "number":  # only numbers are ever read in parts
            found = Averaged.of(found.atoms)
        return evolve(found, parts=[kind.possible(each, self.support) for each in found.parts])

    def _repaired(self, raw: Atoms, known: Known, rows: Covariates) -> Averaged:
        assert self.started is not None
        if not self.stages:
            return self.started.averaged(raw, rows)
        space, (frame, replayed) = self.engine.space, self._replayed(raw, known, rows)
        weights = np.empty((len(raw), len(space.anchors)))
        for span, predicted in replayed:
            weights[span] = weights_of(space, predicted, self.signed)
        return Averaged.of(evolve(frame, values=space.anchors[None], weights=weights))
