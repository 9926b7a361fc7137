"""A fit: a start, an embedding and stages of rounds. And the forecasts that it gives."""

from functools import cached_property

import numpy as np
from attrs import frozen

from deccal.assembly.assemble import Assembly
from deccal.base.arrays import Array, State
from deccal.data.context import Context
from deccal.engine.embedding import expanded, space_of
from deccal.engine.rounds import Chain, Engine
from deccal.fitting.extra import Extra
from deccal.fitting.started import Started
from deccal.fitting.summary import Summary
from deccal.kinds import KINDS
from deccal.values.atoms import Atoms
from deccal.values.domain import Domain
from deccal.values.support import Support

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

    @cached_property
    def engine(self) -> Engine:
        return Engine(self.assembly, space_of(self.assembly, self.domain, self.embedding or {}))

    def coordinates(self, raw: Atoms, context: Context) -> tuple[Atoms, Array]:
        """The start's forecast in its frame, and p(x) after every stage: (n, m)."""
        assert self.started is not None
        frame, extra = self.started.framed(raw), self.extra.encode(raw, context)
        predicted = self.engine.space.average(frame.values, frame.weights)
        for stage in self.stages:
            predicted = np.mean([self.engine.replay(chain, predicted, extra) for chain in stage], axis=0)
        return frame, predicted

    def predict(self, raw: Atoms, context: Context) -> Atoms:
        possible = KINDS[raw.kind].possible
        if self.started is None:
            return possible(raw, None)
        if not self.stages:
            return possible(self.started.apply(raw), self.support)
        return possible(expanded(self.engine.space, *self.coordinates(raw, context)), self.support)
