"""The rounds that a model keeps, and their replay on new forecasts."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import cast

import numpy as np
from attrs import evolve, field, frozen

from deccal.assembly.assemble import Assembly
from deccal.core.arrays import Array, State, cached_spans
from deccal.core.atoms import Atoms
from deccal.core.domain import Domain
from deccal.data.batch import Batch
from deccal.engine.embedding import space_of, weights_of
from deccal.engine.extra import Extra
from deccal.engine.rounds import Chain, Engine
from deccal.engine.rule_context import rule_context
from deccal.models.stages.coding import covariates_in
from deccal.models.stages.start.started import Started
from deccal.protocols import Covariates, Fit

_LEAST_ROWS = 128  # fewer would slow the matrix products of a large embedding


@frozen(eq=False, slots=False)
class Chains:
    assembly: Assembly
    domain: Domain
    embedding: State
    extra: Extra
    probes: Array
    """(j, d): errors of the start's mean, in the frame, with which to test whether the kernel holds a loss."""
    signed: bool
    """Whether the rounds' weights are left as they are, negative ones too."""
    categories: Mapping[str, tuple[str, ...]] = field(factory=dict)
    """For an auditor with a rule of its own: what the codes of each categorical column stand for."""
    passes: tuple[tuple[Chain, ...], ...] = ()
    """Each follows the last, and is the average of its chains."""

    @cached_property
    def engine(self) -> Engine:
        return Engine(self.assembly, space_of(self.assembly, self.domain, self.embedding))

    @property
    def may_be_negative(self) -> bool:
        """Of the weights. Where coordinates are a survival curve, its own projection leaves none so."""
        is_curve = "slopes" in self.assembly.parts["feature_map"].traits and self.assembly.rounds.projection != "ball"
        return bool(self.passes) and self.signed and not is_curve

    def coordinates(self, frame: Atoms, raw: Atoms, batch: Batch) -> Iterator[tuple[slice, Array]]:
        """p(x) after all rounds, for as many rows at a time as stay in the cache. `frame` is as `framed` gives it."""
        engine = self.engine
        context = self.rule_context(raw, batch)
        extra = self.extra.encode(raw, batch.context)
        begun = engine.space.average(frame.values, frame.weights)
        for span in cached_spans(len(raw), engine.space.dimension, _LEAST_ROWS):
            predicted = begun[span]
            seen = None if context is None else context.take(span)
            for chains in self.passes:
                first, *others = (engine.replay(chain, predicted, extra[span], seen) for chain in chains)
                predicted = sum(others, first) / len(chains) if others else first
            yield span, predicted

    def apply(self, frame: Atoms, raw: Atoms, batch: Batch) -> Atoms:
        space = self.engine.space
        weights = np.empty((len(raw), len(space.anchors)))
        for span, predicted in self.coordinates(frame, raw, batch):
            weights[span] = weights_of(space, predicted, self.signed)
        return evolve(frame, values=space.anchors[None], weights=weights)

    def rule_context(self, raw: Atoms, batch: Batch) -> Covariates | None:
        return rule_context(self.assembly, self.categories, raw, covariates_in(batch))


def framed(inner: Fit, raw: Atoms, batch: Batch) -> Atoms:
    """The forecast of the stages before the rounds, in as much of its start's frame as the rounds may work in."""
    return cast(Started, inner.find(Started)).framed(inner.predict(raw, batch))
