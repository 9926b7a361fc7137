"""A witness who cares for one rare event alone.

An auditor looks for the largest gap. Beside common classes, chance alone makes larger gaps than a rare class can have,
however wrong its probabilities are. So each rare event is also tried by itself, and judged against its own noise.
"""

from collections.abc import Iterator

import numpy as np

from deccal.core.arrays import Array
from deccal.core.domain import Domain
from deccal.core.kinds.classes import RARE
from deccal.engine.rounds import Embedded, Engine
from deccal.evaluation.auditing.ceiling import largest_norm
from deccal.evaluation.class_events import ClassEvent, before_class, each_class, from_class
from deccal.protocols import ConvexFamily, OwnRule, Witness

CLEAR = 3.0  # standard errors
_MOST_EVENTS = 30
_MULTIPLES = (1 / 3, 1.0, 3.0)  # of an event's rate, at which a witness may act
_SHARPNESS = 10.0  # what a policy makes of a difference of one rate, so that a quantal rule is all but decided


def rare_witness(engine: Engine, block: Embedded) -> Witness | None:
    """Someone who acts on a rare event's probability, if these rows clearly mislead them.

    None too where the config has narrowed the rules or the losses, since such a witness may lie outside them.
    """
    assembly = engine.assembly
    space = engine.space
    family = assembly.family
    if not space.domain.classes or assembly.preset or isinstance(assembly.auditor, OwnRule):
        return None
    if not isinstance(family, ConvexFamily) or family.actions < 2:
        return None
    chances = space.expand(block.predicted)
    rates = np.average(chances, axis=0, weights=block.weights)
    found = [
        (*_tried(event, level, chances, block), event, level)
        for event in _rare_events(space.domain, rates)
        for level in event.chances(rates) * np.array(_MULTIPLES)
    ]
    if not found:
        return None
    strength, signs, event, level = max(found, key=lambda each: each[0])
    if strength < CLEAR:
        return None
    (probability,) = space.linearise(event.happened(space.anchors))
    direction = probability[:-1]
    loss = family.project(np.outer(signs, direction) * largest_norm(family, space) / np.linalg.norm(direction), space)
    excess = np.r_[direction, np.zeros(block.extra.shape[1]), probability[-1] - level]
    return Witness(loss, np.outer([1, -1], excess) * _SHARPNESS / level, 0.0)


def _rare_events(domain: Domain, rates: Array) -> list[ClassEvent]:
    """The rarest first. One that is never given a chance has no level to act at."""
    rare = [event for event in _events(domain) if 0 < event.chances(rates) < RARE]
    return sorted(rare, key=lambda event: float(event.chances(rates)))[:_MOST_EVENTS]


def _events(domain: Domain) -> Iterator[ClassEvent]:
    count = len(domain.classes)
    yield from each_class(domain, range(count))
    if domain.is_ordered:
        yield from (from_class(domain, code) for code in range(1, count - 1))
        yield from (before_class(domain, code) for code in range(2, count))


def _tried(event: ClassEvent, level: float, chances: Array, block: Embedded) -> tuple[float, Array]:
    """By how many standard errors the event was off, and in which direction below the level and above it: (2,)."""
    said = event.chances(chances)
    errors = event.happened(block.outcomes[:, 0]) - said
    side = (said > level).astype(np.intp)
    sums = np.bincount(side, block.weights * errors, 2)
    # The larger of the promised and the seen variance, since a rare event may not come at all, or come unforeseen.
    variance = np.max(np.array([said * (1 - said), errors**2]) @ block.weights**2)
    return float(np.abs(sums).sum() / np.sqrt(max(variance, 1e-300))), np.sign(sums)
