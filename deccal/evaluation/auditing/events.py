"""Events whose chance a forecast stated, and by how much each row exceeded that chance. None depends on the unit."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from attrs import frozen

from deccal.core.arrays import Array
from deccal.data.batch import Batch
from deccal.evaluation.class_events import ClassEvent
from deccal.forecasts.inner import quantiles_of

_TIE = 1e-6  # of the unit: an outcome this near a quantile is on it, as after a round trip through single precision


@frozen(eq=False)
class Excess:
    """Happened minus promised, (..., events), between `low` and `high`.

    The two differ where an outcome equals a stated quantile, since that may count on either side of it.
    Of a true forecast, the mean of `low` is at most 0 and that of `high` at least 0.
    """

    low: Array
    high: Array

    def along(self, contrasts: Array) -> "Excess":
        """The events that (new, old) contrasts make of these."""
        plus = contrasts.clip(min=0).T
        minus = contrasts.clip(max=0).T
        return Excess(self.low @ plus + self.high @ minus, self.high @ plus + self.low @ minus)

    def least(self) -> Array:
        """The excess nearest to none."""
        return np.asarray(np.clip(0, self.low, self.high))

    def won(self, stakes: Array) -> Array:
        """What signed stakes win if every tie goes against them: (...). Of a true forecast, the mean is at most 0."""
        return np.asarray((stakes * np.where(stakes > 0, self.low, self.high)).sum(axis=-1))


class Events(Protocol):
    def of(self, batch: Batch) -> tuple[Array, Excess]:
        """The promised chances, (1 or n, events), and the excess of each row."""

    def words(self, event: int, too_often: bool) -> str:
        """The event, with ties counted as `Excess.won` counts them."""


@frozen(eq=False)
class QuantileEvents:
    """An outcome below a quantile, or between a lower and an upper one, for some of its dimensions."""

    levels: Array
    names: Sequence[str]
    """Of the first dimensions."""
    unit: Array | None
    """If given, the forecast says no more than its quantiles."""

    @property
    def spans(self) -> list[tuple[int | None, int]]:
        """Each event's lower level, if it has one, and its upper level, by position."""
        count = len(self.levels)
        return [*((None, each) for each in range(count)), *((each, count - 1 - each) for each in range(count // 2))]

    @property
    def contrasts(self) -> Array:
        """(events, levels)."""
        single = np.eye(len(self.levels))
        return np.array([single[upper] - (0 if lower is None else single[lower]) for lower, upper in self.spans])

    def by_level(self, batch: Batch) -> Excess:
        """Of outcomes below each quantile: (n, dimensions, levels)."""
        if self.unit is None:
            excess = reached(batch, range(len(self.names)), self.levels) - self.levels
            return Excess(excess, excess)
        below, at_most = placed(batch, self.levels, self.unit)
        count = len(self.names)
        return Excess(below[:, :count] - self.levels, at_most[:, :count] - self.levels)

    def of(self, batch: Batch) -> tuple[Array, Excess]:
        excess = self.by_level(batch).along(self.contrasts)
        promised = self.contrasts @ self.levels
        low, high = (each.reshape(len(batch), -1) for each in (excess.low, excess.high))
        return np.tile(promised, (1, len(self.names))), Excess(low, high)

    def words(self, event: int, too_often: bool) -> str:
        dimension, span = divmod(event, len(self.spans))
        lower, upper = self.spans[span]
        name = self.names[dimension]
        top = f"{100 * self.levels[upper]:g}% quantile"
        if lower is None:
            return f"{name} was {'below' if too_often else 'at most'} its {top}"
        return f"{name} was {'between' if too_often else 'within'} its {100 * self.levels[lower]:g}% and {top}s"


@frozen(eq=False)
class ClassEvents:
    """Some events among the classes, and then perhaps that the likeliest is right."""

    events: Sequence[ClassEvent]
    has_likeliest: bool

    def said_and_hit(self, batch: Batch) -> tuple[Array, Array]:
        """Each event's probability, and 1 where it came: (n, events) twice."""
        given = batch.forecast.probabilities()
        truth = batch.outcomes[:, 0]
        said = [event.chances(given) for event in self.events]
        hit = [event.happened(truth) for event in self.events]
        if self.has_likeliest:
            said.append(given.max(axis=1))
            hit.append((given.argmax(axis=1) == truth).astype(np.float64))
        return np.column_stack(said), np.column_stack(hit)

    def of(self, batch: Batch) -> tuple[Array, Excess]:
        said, hit = self.said_and_hit(batch)
        return said, Excess(hit - said, hit - said)

    def words(self, event: int, too_often: bool) -> str:
        if event == len(self.events):
            return "the likeliest class was right"
        return f"the outcome was {self.events[event].name}"


def evenly_chosen(levels: Array, most: int) -> Array:
    """At most `most` of the levels, evenly spread, with both ends."""
    return np.asarray(levels[np.unique(np.linspace(0, len(levels) - 1, most).round().astype(np.intp))])


def placed(batch: Batch, levels: Array, unit: Array) -> tuple[Array, Array]:
    """1 where an outcome is below its quantile, and where it is at most that: (n, d, levels) twice."""
    short = (quantiles_of(batch.forecast, levels) - batch.outcomes[:, None]).swapaxes(1, 2)
    tie = _TIE * unit[:, None]
    return (short > tie).astype(np.float64), (short >= -tie).astype(np.float64)


def reached(batch: Batch, dimensions: Sequence[int], levels: Array) -> Array:
    """Whether each outcome's PIT is at most each level: (n, dimensions, levels).

    An outcome on an atom is spread evenly over the atom's share of the levels.
    """
    forecast = batch.forecast
    shape = batch.outcomes.shape
    below, at_most = (
        forecast.cdf(forecast.domain.present(each)).reshape(shape)[:, list(dimensions), None]
        for each in (np.nextafter(batch.outcomes, -np.inf), batch.outcomes)
    )
    return np.asarray(((levels - below + 1e-12) / (at_most - below + 1e-12)).clip(0, 1))
