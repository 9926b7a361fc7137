"""Outcomes that are one of several classes."""

from collections.abc import Iterator, Sequence

import numpy as np
from attrs import evolve

from deccal.core import inputs
from deccal.core.arrays import Array, first
from deccal.core.atoms import Atoms
from deccal.core.distribution import LEAST_PROBABILITY, probabilities
from deccal.core.domain import Domain, label_key
from deccal.core.errors import ROW, InputError, listed, nearest
from deccal.core.kinds.phrases import Condition, Event, ranges
from deccal.core.support import Support

_TOLD_CLASSES = 8


class Classes:
    plural, score_name, has_size = "classes", "log loss", False

    def read(self, outcomes: object, domain: Domain) -> Array:
        codes, keys, labels = inputs.categories(outcomes, "The outcomes")
        places = {label_key(label): place for place, label in enumerate(domain.classes)}
        found = np.array([*(places.get(key, -1) for key in keys), np.nan], np.float64)[codes]
        if (found < 0).any():
            code = codes[row := first(found < 0)]
            raise InputError(
                f"The outcome {labels[code]!r} in {ROW} is no known class.{nearest(keys[code], places)} The "
                f"forecast's classes are {listed(domain.classes)}. Name its columns with `classes`.",
                row,
                code="unknown-class",
            )
        return found[:, None]

    def score(self, forecast: Atoms, outcomes: Array, unit: Array) -> Array:
        given = np.take_along_axis(probabilities(forecast.weights), outcomes.astype(np.intp), axis=1)[:, 0]
        return -np.log(np.maximum(given, LEAST_PROBABILITY))

    def possible(self, atoms: Atoms, support: Support | None) -> Atoms:
        if atoms.weights.all():
            return atoms
        return evolve(atoms, weights=np.where(atoms.weights == 0, LEAST_PROBABILITY, atoms.weights))

    def events(self, atoms: Atoms, outcomes: Array, old: slice, names: Sequence[str]) -> Iterator[Event]:
        truth = outcomes[:, 0]
        for place, label in enumerate(names):
            yield f"the outcome was {label}", atoms.weights[:, place], truth == place, True
        if atoms.weights.shape[1] > 2:
            yield (
                "the likeliest class was right",
                atoms.weights.max(axis=1),
                truth == atoms.weights.argmax(axis=1),
                True,
            )

    def conditions(self, atoms: Atoms, old: slice, names: Sequence[str], strengths: Array) -> Iterator[Condition]:
        likeliest = atoms.weights.argmax(axis=1)
        for place in np.argsort(-np.abs(strengths[: len(names)]))[:_TOLD_CLASSES]:
            yield f"the likeliest class is {names[place]}", likeliest == place
            yield from ranges(f"the probability of {names[place]}", atoms.weights[:, place], old)
        yield from ranges("the highest probability", atoms.weights.max(axis=1), old)
