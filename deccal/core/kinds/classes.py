"""Outcomes that are one of several classes."""

from collections.abc import Iterator, Sequence

import numpy as np
from attrs import evolve

from deccal.core import inputs
from deccal.core.arrays import Array, Indices, first
from deccal.core.atoms import Atoms
from deccal.core.distribution import LEAST_PROBABILITY, probabilities
from deccal.core.domain import Domain, label_key
from deccal.core.errors import ROW, InputError, listed, nearest
from deccal.core.kinds.phrases import ranges
from deccal.core.outcome_kind import Condition, Event, KindDefaults
from deccal.core.support import Support

RARE = 0.1
"""An event is rare if its mean probability is below this."""
_DESCRIBED_CLASSES = 8
_UNKNOWN = -1


class Classes:
    """One of several classes, scored by log loss. Inside deccal a class is its code: 0, 1, ..."""

    name = "class"
    plural = "classes"
    score_name = "log loss"
    has_size = False
    is_vector = False

    def defaults(self) -> KindDefaults:
        return KindDefaults({"feature_map": "delta", "patcher": "tilt"}, panel=("threshold",))

    def read(self, outcomes: object, domain: Domain, /) -> Array:
        codes, keys, labels = inputs.categories(outcomes, "The outcomes")
        places = {label_key(label): place for place, label in enumerate(domain.classes)}
        # A missing outcome has the code -1, which picks the NaN at the end.
        found = np.array([*(places.get(key, _UNKNOWN) for key in keys), np.nan], np.float64)[codes]
        if (found == _UNKNOWN).any():
            row = first(found == _UNKNOWN)
            code = codes[row]
            raise InputError(
                f"The outcome {labels[code]!r} in {ROW} is no known class.{nearest(keys[code], places)} The "
                f"forecast's classes are {listed(domain.classes)}. Name its columns with `classes`.",
                row,
                code="unknown-class",
            )
        return found[:, None]

    def score(self, forecast: Atoms, outcomes: Array, unit: Array, /) -> Array:
        """−log p(y)."""
        given = np.take_along_axis(probabilities(forecast.weights), outcomes.astype(np.intp), axis=1)[:, 0]
        return -np.log(np.maximum(given, LEAST_PROBABILITY))

    def possible(self, atoms: Atoms, support: Support | None, /) -> Atoms:
        """No class is ever ruled out."""
        if atoms.weights.all():
            return atoms
        return evolve(atoms, weights=np.where(atoms.weights == 0, LEAST_PROBABILITY, atoms.weights))

    def events(self, atoms: Atoms, outcomes: Array, searched: slice, names: Sequence[str], /) -> Iterator[Event]:
        truth = outcomes[:, 0]
        for place in _told(atoms, searched):
            yield f"the outcome was {names[place]}", atoms.weights[:, place], truth == place, True
        if atoms.weights.shape[1] > 2:
            is_right = truth == atoms.weights.argmax(axis=1)
            yield "the likeliest class was right", atoms.weights.max(axis=1), is_right, True

    def conditions(
        self, atoms: Atoms, searched: slice, names: Sequence[str], strengths: Array, /
    ) -> Iterator[Condition]:
        likeliest = atoms.weights.argmax(axis=1)
        told = _told(atoms, searched)
        for place in told[np.argsort(-np.abs(strengths[: len(told)]))[:_DESCRIBED_CLASSES]]:
            yield f"the likeliest class is {names[place]}", likeliest == place
            yield from ranges(f"the probability of {names[place]}", atoms.weights[:, place], searched)
        if len(told) > 1:
            yield from ranges("the highest probability", atoms.weights.max(axis=1), searched)


def _told(atoms: Atoms, searched: slice) -> Indices:
    """The codes of the classes that a story may be about. Of two, a rare one says it all, and in plainer figures."""
    rates = atoms.weights[searched].mean(axis=0)
    return np.flatnonzero(rates < RARE) if len(rates) == 2 and rates.min() < RARE else np.arange(len(rates))
