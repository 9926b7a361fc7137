"""Outcomes that are one of several classes in an order, such as grades or severities."""

from collections.abc import Iterator, Sequence

import numpy as np

from deccal.core import inputs
from deccal.core.arrays import Array
from deccal.core.atoms import Atoms
from deccal.core.distribution import probabilities
from deccal.core.domain import Domain, label_key
from deccal.core.errors import InputError, listed, nearest
from deccal.core.kinds.classes import Classes
from deccal.core.kinds.phrases import ranges
from deccal.core.outcome_kind import Condition, Event, KindName

_DESCRIBED_CUTS = 8


class OrderedClasses(Classes):
    """Classes whose codes rise along their order, scored by the ranked probability score.

    It keeps the name "class", so that every component for classes takes these too.
    """

    plural = "ordered classes"
    score_name = "ranked probability score"
    is_ordered = True

    def score(self, forecast: Atoms, outcomes: Array, unit: Array, /) -> Array:
        """Σₖ (P(class ≥ k) − 1[y ≥ k])², which is the CRPS of the codes (Epstein, 1969)."""
        said = at_or_above(probabilities(forecast.weights))
        happened = outcomes >= np.arange(1, forecast.weights.shape[1])
        return np.asarray(((said - happened) ** 2).sum(axis=1))

    def events(self, atoms: Atoms, outcomes: Array, searched: slice, names: Sequence[str], /) -> Iterator[Event]:
        for code, said in enumerate(at_or_above(atoms.weights).T, 1):
            happened = outcomes[:, 0] >= code
            if said[searched].mean() <= 0.5:  # the rarer side reads better
                yield f"the outcome was {upwards(names, code)}", said, happened, True
            else:
                yield f"the outcome was {downwards(names, code - 1)}", 1 - said, ~happened, True

    def conditions(
        self, atoms: Atoms, searched: slice, names: Sequence[str], strengths: Array, /
    ) -> Iterator[Condition]:
        said = at_or_above(atoms.weights)
        median = (said > 0.5).sum(axis=1)
        for cut in np.argsort(-np.abs(strengths))[:_DESCRIBED_CUTS]:
            yield f"the median forecast is {upwards(names, cut + 1)}", median > cut
            yield f"the median forecast is {downwards(names, cut)}", median <= cut
            yield from ranges(f"the probability of {upwards(names, cut + 1)}", said[:, cut], searched)


ORDERED = KindName(OrderedClasses())
"""The `kind` of a domain of ordered classes."""


def codes_of(labels: object, domain: Domain) -> Array:
    """The places in the order of labels in an array of any shape. A missing one gets NaN."""
    given = np.asarray(labels, dtype=object)
    places, keys, seen = inputs.categories(given.ravel(), "x")
    known = {label_key(label): code for code, label in enumerate(domain.classes)}
    for key, label in zip(keys, seen, strict=True):
        if key not in known:
            raise InputError(
                f"{label!r} is no class.{nearest(key, known)} It may be {listed(domain.classes)}.", code="unknown-class"
            )
    return np.array([*(known[key] for key in keys), np.nan])[places].reshape(given.shape)


def at_or_above(weights: Array) -> Array:
    """The probability of each class or a later one, for all classes but the first: (..., K) to (..., K − 1)."""
    return np.cumsum(weights[..., :0:-1], axis=-1)[..., ::-1]


def upwards(classes: Sequence[object], code: int) -> str:
    """A class and those after it, in words."""
    return f"{classes[code]} or above" if code < len(classes) - 1 else str(classes[code])


def downwards(classes: Sequence[object], code: int) -> str:
    """A class and those before it, in words."""
    return f"{classes[code]} or below" if code else str(classes[code])
