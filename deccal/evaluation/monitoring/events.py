"""The events whose frequency a monitor watches: ranges between quantiles, classes, or labels."""

import math
from collections.abc import Sequence
from typing import Protocol, Self

import numpy as np
from attrs import evolve, frozen

from deccal.core.arrays import Array, Indices, Mask
from deccal.core.domain import Domain, label_key
from deccal.data.batch import Batch
from deccal.evaluation.auditing.events import reached
from deccal.evaluation.class_events import ClassEvent, before_class, cuts_of, each_class, from_class
from deccal.evaluation.monitoring.bets import Bet
from deccal.forecasts.inner import atom_blocks, quantiles_of

_RANGES = np.array([[0, 0.1], [0, 0.5], [0.25, 0.75], [0.1, 0.9], [0.5, 1], [0.9, 1], [0, 0.002], [0.998, 1]])
_FAR_RANGES = 2  # the last of them
_TAILS = ((0, 5), (6, 7))  # their places, low and high
_DIMENSIONS = 6  # with more, the rest are taken together
_INSIDE = 1e-9  # a level that is met exactly counts for the forecast
_TIE = 1e-6  # an outcome this near a quantile, for its size, is on it

_CLASSES = 30
_UNLIKELY = 0.01
_LIKELY = 0.2  # of a label
_LABEL_BETS = (
    Bet("event", "was true", "too low", is_of_label=True),
    Bet("fewer", "was true", "too high", is_of_label=True),
    Bet("event", f"got {_LIKELY:.0%} or more, and was false", "too high", is_of_label=True),
)
_CONFIDENCE_BETS = (
    Bet("event", "the likeliest class was right", "too unsure"),
    Bet("event", "the likeliest class was wrong", "too sure"),
    Bet("event", f"the outcome was a class that was given under {_UNLIKELY:.0%}", "too sure"),
)
_TAIL = 0.1
_BOTH_TAILS = f"the outcome was in its forecast's lowest or highest {_TAIL:.0%}"
_BETS_ALONG_ORDER = (
    _CONFIDENCE_BETS[0],
    Bet("event", f"the outcome was in its forecast's lowest {_TAIL:.0%}", "too high", (1, _BOTH_TAILS)),
    Bet("event", f"the outcome was in its forecast's highest {_TAIL:.0%}", "too low", (-1, _BOTH_TAILS)),
)


class Watched(Protocol):
    @property
    def domain(self) -> Domain:
        """With any classes in the monitor's own order."""

    @property
    def names(self) -> Sequence[str]:
        """Of the outcome's dimensions, or the keys of its classes."""

    def __len__(self) -> int: ...

    def of_rows(self, batch: Batch, stated: Array | None) -> tuple[list[Bet], Array, Array]:
        """The bets; where each event came, (n, bets); and its probability, (bets,) or (n, bets).

        `stated` are the levels of a forecast that says no more than its quantiles.
        """


def watched(domain: Domain, names: Sequence[str] | None = None, dimensions: Sequence[str] = ()) -> Watched:
    """Pass the `names` of a monitor that has begun, or else what the user calls the outcome's `dimensions`."""
    if domain.classes:
        return _Classes.of(domain, names)
    if domain.labels:
        return _Labels(domain, names or dimensions or [str(label) for label in domain.labels])
    return _Ranges.of(domain, dimensions if names is None else names)


@frozen(eq=False)
class _Ranges:
    """Outcomes between two quantiles, for each dimension."""

    domain: Domain
    names: Sequence[str]

    @classmethod
    def of(cls, domain: Domain, names: Sequence[str]) -> Self:
        if len(names) == domain.dimensions:
            return cls(domain, names)
        if domain.dimensions == 1:
            return cls(domain, ["the outcome"])
        return cls(domain, [f"outcome {axis + 1}" for axis in range(domain.dimensions)])

    def __len__(self) -> int:
        return len(_RANGES) * min(len(self.names), _DIMENSIONS)

    def of_rows(self, batch: Batch, stated: Array | None) -> tuple[list[Bet], Array, Array]:
        if stated is None:
            ranges = _RANGES
            inside = _inside(batch, len(self.names))
        else:
            ranges = _nearest_ranges(stated)
            inside = _inside_stated(batch, ranges)
        names = self.names
        if len(names) > _DIMENSIONS:
            alone = _DIMENSIONS - 1
            inside = np.concatenate([inside[:, :alone], inside[:, alone:].mean(axis=1, keepdims=True)], axis=1)
            names = [*names[:alone], f"an outcome from {names[alone]} to {names[-1]}"]
        bets = [bet for name in names for bet in _bets_on(name, ranges)]
        return bets, inside.reshape(len(batch), -1), np.tile(ranges[:, 1] - ranges[:, 0], len(names))


def _inside(batch: Batch, dimensions: int) -> Array:
    """How much of each outcome lies in each range: (n, dimensions, ranges)."""
    ends = reached(batch, range(dimensions), (_RANGES + np.array([_INSIDE, -_INSIDE])).ravel())
    ends = np.where(np.isin(_RANGES.ravel(), (0, 1)), _RANGES.ravel(), ends)
    return np.asarray(ends[..., 1::2] - ends[..., ::2])


def _nearest_ranges(stated: Array) -> Array:
    """The ranges, with the nearest stated level in place of each inner end: (ranges, 2)."""
    inner = stated[(stated > 0) & (stated < 1)]
    if not len(inner):
        inner = np.zeros(1)
    return np.where(np.isin(_RANGES, (0, 1)), _RANGES, inner[np.abs(_RANGES[..., None] - inner).argmin(axis=2)])


def _inside_stated(batch: Batch, ranges: Array) -> Array:
    """1 where an outcome lies strictly inside a range of stated quantiles: (n, dimensions, ranges)."""
    gaps = batch.outcomes[..., None] - quantiles_of(batch.forecast, ranges.ravel()).swapaxes(1, 2)
    tie = _TIE * np.abs(batch.outcomes)[..., None]
    above = (gaps[..., ::2] > tie) | (ranges[:, 0] == 0)
    below = (gaps[..., 1::2] < -tie) | (ranges[:, 1] == 1)
    return np.asarray(above & below & (ranges[:, 0] < ranges[:, 1]), np.float64)


def _bets_on(name: str, ranges: Array) -> list[Bet]:
    bets = [_bet_on(name, low, high) for low, high in ranges.tolist()]
    bets[-_FAR_RANGES:] = [evolve(bet, on="far") for bet in bets[-_FAR_RANGES:]]
    for low, high in _TAILS:
        if ranges[low, 1] < ranges[high, 0]:
            both = f"{name} was outside its {100 * ranges[low, 1]:g}% to {100 * ranges[high, 0]:g}% interval"
            bets[low] = evolve(bets[low], tails=(high - low, both))
            bets[high] = evolve(bets[high], tails=(low - high, both))
    return bets


def _bet_on(name: str, low: float, high: float) -> Bet:
    if low == 0:
        return Bet("event", f"{name} was below its {100 * high:g}% quantile", "too high")
    if high == 1:
        return Bet("event", f"{name} was above its {100 * low:g}% quantile", "too low")
    return Bet("event", f"{name} was between its {100 * low:g}% and {100 * high:g}% quantiles", "too wide")


@frozen(eq=False)
class _Classes:
    """Some events among the classes, too often or too seldom; and whether the forecast is too sure or too unsure."""

    domain: Domain
    names: Sequence[str]
    columns: Indices
    """The forecast's column for each of the monitor's classes."""
    often: Sequence[ClassEvent]
    seldom: Sequence[ClassEvent]

    @classmethod
    def of(cls, domain: Domain, names: Sequence[str] | None) -> Self:
        places = {label_key(label): place for place, label in enumerate(domain.classes)}
        names = list(places) if names is None else names
        order = np.array([places[key] for key in names], np.intp)
        own = evolve(domain, classes=tuple(domain.classes[place] for place in order))
        single = each_class(own, range(0, len(order), math.ceil(len(order) / _CLASSES)))
        if not own.is_ordered:
            return cls(own, names, order, single, single)
        cuts = cuts_of(own, _CLASSES // 2)
        sides = [side(own, code) for side in (from_class, before_class) for code in cuts]
        return cls(own, names, order, sides, list(dict.fromkeys([*sides, *single])))

    def __len__(self) -> int:
        return len(self.often) + len(self.seldom) + len(self._on_confidence)

    @property
    def _on_confidence(self) -> Sequence[Bet]:
        return _BETS_ALONG_ORDER if self.domain.is_ordered else _CONFIDENCE_BETS

    def of_rows(self, batch: Batch, stated: Array | None) -> tuple[list[Bet], Array, Array]:
        given = batch.forecast.probabilities()[:, self.columns]
        truth = np.argsort(self.columns)[batch.outcomes[:, 0].astype(np.intp)]
        sets = _sets_along_order(given) if self.domain.is_ordered else _sets_by_confidence(given)
        events = [*self.often, *self.seldom]
        seen = [*(each.happened(truth) for each in events), *(each[np.arange(len(given)), truth] for each in sets)]
        said = [*(each.chances(given) for each in events), *((given * each).sum(axis=1) for each in sets)]
        on_often = [Bet("event", f"the outcome was {each.name}", self._direction(each, True)) for each in self.often]
        on_seldom = [Bet("fewer", f"the outcome was {each.name}", self._direction(each, False)) for each in self.seldom]
        return [*on_often, *on_seldom, *self._on_confidence], np.column_stack(seen), np.column_stack(said).clip(min=0)

    def _direction(self, event: ClassEvent, too_often: bool) -> str:
        """Of the event's probability; but if the lowest of ordered classes come too often, the forecast is too high."""
        is_low_end = self.domain.is_ordered and event.first == 0
        return "too high" if too_often == is_low_end else "too low"


def _sets_by_confidence(given: Array) -> list[Mask]:
    """Each row's classes for the `_CONFIDENCE_BETS`: (n, K) each."""
    is_likeliest = np.arange(given.shape[1]) == given.argmax(axis=1, keepdims=True)
    return [is_likeliest, ~is_likeliest, given < _UNLIKELY]


def _sets_along_order(given: Array) -> list[Mask]:
    """Likewise for the `_BETS_ALONG_ORDER`. A class is in a tail if all of its probability is."""
    below = given.cumsum(axis=1)
    return [_sets_by_confidence(given)[0], below <= _TAIL, below - given >= 1 - _TAIL]


@frozen(eq=False)
class _Labels:
    """Each label too often, too seldom, or missing where it was likely; and the likeliest label, and none at all."""

    domain: Domain
    names: Sequence[str]

    def __len__(self) -> int:
        return len(_LABEL_BETS) * len(self.names) + 4

    def of_rows(self, batch: Batch, stated: Array | None) -> tuple[list[Bet], Array, Array]:
        given = batch.forecast.probabilities()
        empty = np.empty(len(batch))
        for rows, atoms in atom_blocks(batch.forecast):
            empty[rows] = np.vecdot(atoms.weights, (1 - atoms.outcomes()).prod(axis=2))
        likeliest = np.arange(len(batch)), given.argmax(axis=1)

        def figures(labels: Array, none: Array) -> Array:
            absent = (1 - labels) * (given >= _LIKELY)
            return np.column_stack([labels, labels, absent, labels[likeliest], 1 - labels[likeliest], none, 1 - none])

        bets = [
            *(evolve(bet, subject=f"the label {name} {bet.subject}") for bet in _LABEL_BETS for name in self.names),
            Bet("event", "the likeliest label was true", "too unsure"),
            Bet("event", "the likeliest label was false", "too sure"),
            Bet("event", "no label was true", "too high"),
            Bet("event", "some label was true", "too low"),
        ]
        return bets, figures(batch.outcomes, (1 - batch.outcomes).prod(axis=1)), figures(given, empty).clip(0, 1)
