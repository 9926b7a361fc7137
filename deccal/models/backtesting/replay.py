"""History in order: fit, forecast, learn what has become known, forecast again."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Self, cast

import numpy as np
from attrs import evolve, frozen

from deccal.assembly.assemble import Assembly
from deccal.core import inputs, limits
from deccal.core.arrays import Array, Indices, Mask
from deccal.core.errors import InputError, about
from deccal.core.progress import Progress
from deccal.data.along_paths import FIRST_ROW, PERIODS, by_paths
from deccal.data.batch import Batch, thinned
from deccal.data.calendar import is_dated
from deccal.data.dating import as_dated, spelling_in
from deccal.data.keyed import Keyed
from deccal.data.keys import are_missing
from deccal.data.numbered import SPELLINGS, seconds_of
from deccal.data.rows import Rows
from deccal.data.surveying import with_sound_times
from deccal.data.timeline import Timeline, in_order, origins_of, span_of
from deccal.evaluation.monitoring.times import written
from deccal.models.backtesting.rival import series_of
from deccal.models.backtesting.totals import PathsInBlock, Periods
from deccal.models.contents import Contents
from deccal.models.learning import learn
from deccal.models.stages.promises.stated import Naming
from deccal.models.updating import updated

_ALL, _DECIDABLE, _LEARNABLE = range(3)  # the columns of the counts of rows
_TYPICAL_ROWS = 200_000
_MOST_ROWS = 2.0**35  # a row's share of these can be added to an origin's number exactly


@frozen(eq=False)
class Arrivals:
    """Rows with their outcomes, in the order in which those came."""

    rows: Rows[Batch]
    ends: Indices
    """How many had come by each origin."""
    longest_gap: float

    @classmethod
    def of(cls, rows: Rows[Batch], origins: Array) -> Self:
        rows = rows.update(lambda block: block.take(is_learnable(block)))
        timeline = Timeline.over(rows)
        if timeline is None or timeline.times[0] > origins[0]:
            raise InputError(
                "No outcome was known when the first scored row was forecast, so there is nothing to fit. Start later.",
                code="no-history",
                role="start",
            )
        ends = timeline.starts[np.searchsorted(timeline.times, origins, side="right")]
        return cls(in_order(rows), ends, float(np.diff(timeline.times).max(initial=0)))

    def __iter__(self) -> Iterator[Rows[Batch] | None]:
        """For each origin, those that came since the one before, if any did."""
        for begin, end in pairwise([0, *self.ends]):
            yield self.rows.span(slice(begin, end)) if end > begin else None


@frozen(eq=False)
class History:
    """The rows, arranged for replay."""

    like: Batch
    """Any of the rows, to show which roles they have."""
    style: str
    periods: Periods | None
    """If units are totals."""
    later: Rows[Batch]
    """The rows that are scored, with each path in one block."""
    origins: Array
    """Those at which rows are decided, in order. A row without an origin knows all before its time."""
    sizes: Indices
    """Each origin's number of rows."""
    known: Arrivals
    """What the model learns from."""
    known_units: Arrivals
    """What the rival learns from."""

    @classmethod
    def of(cls, rows: Rows[Batch], like: Batch, start: object, style: str) -> Self:
        """Units are totals if each row has a number of periods beside it."""
        spelling = "" if like.dated else spelling_in(rows)
        if spelling:
            rows = rows.update(partial(as_dated, spelling))
            like = as_dated(spelling, like)
            style = spelling
        first_time = _first_scored_time(rows, like, start, style)
        periods = Periods.of(rows, like) if PERIODS in like.beside else None
        paths = rows if periods is None else by_paths(rows)

        def is_later(block: Batch) -> Mask:
            """A path that began before the start is not scored."""
            later = np.asarray(cast(Array, block.time) >= first_time)
            if periods is None:
                return later
            own = PathsInBlock.of(block, periods)
            return later[own.layout.heads][own.path]

        def counts(block: Batch) -> Keyed:
            figures = np.c_[np.ones(len(block)), is_decidable(block), is_learnable(block)]
            return Keyed.of([np.nan_to_num(origins_of(block), nan=np.inf)], figures)

        later = paths.update(lambda block: block.take(is_later(block)))
        by_origin = later.fold(counts, Keyed.join)
        if by_origin is None or not by_origin.sums[:, _LEARNABLE].any():
            raise InputError("No row from the first scored time on has a forecast and an outcome. Start earlier.")
        by_origin = by_origin.take(by_origin.sums[:, _DECIDABLE] > 0)
        limits.require_at_most(len(by_origin), limits.ORIGINS, "origins to replay", "Start later, or round the times.")
        origins = by_origin.keys[0]
        sound, _ = with_sound_times(rows.update(lambda block: block.take(is_learnable(block))))
        known = Arrivals.of(sound, origins)
        known_units = known if periods is None else Arrivals.of(paths.update(periods.units), origins)
        return cls(like, style, periods, later, origins, by_origin.sums[:, _ALL].astype(np.intp), known, known_units)

    @property
    def units(self) -> Rows[Batch]:
        """Those that are scored."""
        return self.later if self.periods is None else self.later.update(self.periods.units)

    def typical_outcomes(self) -> Array:
        """Of the units that were known at the start: (j, d)."""
        classes = self.like.forecast.domain.classes
        if classes:
            return np.arange(len(classes), dtype=np.float64)[:, None]
        first = cast(Rows[Batch], next(iter(self.known_units)))
        some = thinned(first, _TYPICAL_ROWS / int(self.known_units.ends[0]))
        return cast(Array, some.fold(lambda block: block.outcomes, np.concatenate))

    def models(self, assembly: Assembly, naming: Naming, tell: Progress) -> Iterator[Contents]:
        """The model at each origin, by the steps that a user's own job would take."""
        contents = None
        for number, rows in enumerate(self.known, 1):
            if contents is None:
                contents = learn(cast(Rows[Batch], rows), assembly, naming, tell)
            elif rows is not None:
                contents = updated(_expecting(contents, self.known.longest_gap), rows, self.like, self.style)
            tell(f"replaying origin {number:,} of {len(self.origins):,}")
            yield contents

    def by_origin(self, whole: bool, by_series: bool) -> Iterator[Rows[Batch]]:
        """Each origin's rows. A path is in one block; so is a series if `by_series`, and the origin if `whole`."""
        origins = self.origins  # a task must not be sent `self`, which holds the rows
        by_path = self.periods is not None

        def place(block: Batch) -> Array:
            number = np.searchsorted(origins, origins_of(block)).astype(np.float64)
            if whole:
                return number
            if by_series:
                return np.asarray(number + series_of(block) % np.uint64(_MOST_ROWS) / _MOST_ROWS)
            return number + block.beside[FIRST_ROW] / _MOST_ROWS if by_path else number

        rows = self.later.update(lambda block: block.take(np.isin(origins_of(block), origins)))
        rows = rows.sort(place, Batch.stack, together=whole or by_series or by_path)
        return (rows.span(slice(*each)) for each in pairwise([0, *np.cumsum(self.sizes).tolist()]))

    def undecided(self) -> Rows[Batch]:
        """The scored rows whose origin has nothing to decide."""
        origins = self.origins
        return self.later.update(lambda block: block.take(~np.isin(origins_of(block), origins)))


def _expecting(contents: Contents, gap: float) -> Contents:
    """The whole table has shown that such a pause is real, which one update could not."""
    calendar = contents.calendar
    if calendar is None or not 0 < calendar.longest_gap < gap:
        return contents
    return evolve(contents, calendar=evolve(calendar, longest_gap=gap))


def is_learnable(batch: Batch) -> Mask:
    """The rows that have a forecast, an outcome and some weight."""
    return np.asarray(~batch.incomplete() & (batch.weights > 0))


def is_decidable(batch: Batch) -> Mask:
    """A row whose outcome has not come is still decided, if all else is known of it."""
    found = ~batch.forecast.missing & ~np.isnan(origins_of(batch))
    return found if batch.series is None else np.asarray(found & ~are_missing(batch.series))


def _first_scored_time(rows: Rows[Batch], like: Batch, start: object, style: str) -> float:
    """`start` as a number, which some row must reach."""
    with about("start"):
        try:
            (moment,) = inputs.times([start], "The start").tolist()
        except (InputError, ValueError):
            moment = np.nan
    is_spelt = style in SPELLINGS and not np.isnan(moment) and not is_dated([start])
    if is_spelt:
        moment = seconds_of(np.array([moment]), style)[0]
    if np.isnan(moment) or ((is_spelt or is_dated([start])) != like.dated and like.dated is not None):
        example = f"a date such as {SPELLINGS.get(style, '2024-03-31')}" if like.dated else "a number"
        given = np.datetime_as_string(start, "auto") if isinstance(start, np.datetime64) else repr(start)
        raise InputError(f"The first scored time must be {example}, as the times are, not {given:.60}.", role="start")
    ends = span_of(rows)
    if ends is None or not ends[1] >= moment:
        span = "nowhere" if ends is None else " to ".join(written(each, style) for each in ends)
        message = f"No row is from {written(moment, style)} or later. The times run from {span}."
        raise InputError(f"{message} Start earlier.", role="start")
    return float(moment)
