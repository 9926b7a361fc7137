"""History in order: fit, forecast, learn what has become known, forecast again."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Self, cast

import numpy as np
from attrs import frozen

from deccal.assembly.assemble import Assembly
from deccal.core import inputs, limits
from deccal.core.arrays import Array, Indices, Mask
from deccal.core.errors import InputError, about
from deccal.core.progress import Progress
from deccal.data.along_paths import FIRST_ROW, PERIODS, by_paths
from deccal.data.batch import Batch, thinned
from deccal.data.calendar import is_dated
from deccal.data.keyed import Keyed
from deccal.data.rows import Rows
from deccal.data.timeline import Timeline, in_order, origins_of, span_of
from deccal.evaluation.monitoring.times import written
from deccal.models.backtesting.totals import Periods, Totalled
from deccal.models.contents import Contents
from deccal.models.learning import learn
from deccal.models.updating import updated

_TYPICAL_ROWS = 200_000
_MOST_ROWS = 2.0**35  # a row's share of these can be added to a turn's number exactly


@frozen(eq=False)
class Arrivals:
    """Rows with their outcomes, in the order in which those came."""

    rows: Rows[Batch]
    ends: Indices
    """How many had come by each origin."""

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
        return cls(in_order(rows), timeline.starts[np.searchsorted(timeline.times, origins, side="right")])

    def __iter__(self) -> Iterator[Rows[Batch] | None]:
        """For each origin, those that came since the one before, if any did."""
        return (self.rows.span(slice(begin, end)) if end > begin else None for begin, end in pairwise([0, *self.ends]))


@frozen(eq=False)
class History:
    """A stake is what one decision is about: a row, or the total of a path."""

    like: Batch
    """Any of the rows, to show which roles they have."""
    style: str
    periods: Periods | None
    """If stakes are totals."""
    later: Rows[Batch]
    """The rows that are scored, with each path in one block."""
    origins: Array
    """Of the turns, in each of which the rows from one origin are decided. Without one, a row knows all before it."""
    sizes: Indices
    """Each turn's number of rows."""
    known: Arrivals
    known_stakes: Arrivals

    @classmethod
    def of(cls, rows: Rows[Batch], like: Batch, start: object, style: str) -> Self:
        """Stakes are totals if each row has a number of periods beside it."""
        moment, periods = _moment(rows, like, start, style), Periods.of(rows, like) if PERIODS in like.beside else None
        paths = rows if periods is None else by_paths(rows)

        def is_later(block: Batch) -> Mask:
            """A path that began before the start is not scored."""
            later, own = np.asarray(cast(Array, block.time) >= moment), Totalled.of(block, periods) if periods else None
            return later if own is None else later[own.layout.heads][own.path]

        def counts(block: Batch) -> Keyed:
            figures = np.c_[np.ones(len(block)), is_decidable(block), is_learnable(block)]
            return Keyed.of([np.nan_to_num(origins_of(block), nan=np.inf)], figures)

        later = paths.update(lambda block: block.take(is_later(block)))
        if (found := later.fold(counts, Keyed.join)) is None or not found.sums[:, 2].any():
            raise InputError("No row from the first scored time on has a forecast and an outcome. Start earlier.")
        turns = found.take(found.sums[:, 1] > 0)
        limits.require_at_most(len(turns), limits.ORIGINS, "origins to replay", "Start later, or round the times.")
        origins, known = turns.keys[0], Arrivals.of(rows, turns.keys[0])
        stakes = known if periods is None else Arrivals.of(paths.update(periods.stakes), origins)
        return cls(like, style, periods, later, origins, turns.sums[:, 0].astype(np.intp), known, stakes)

    @property
    def stakes(self) -> Rows[Batch]:
        """Those that are scored."""
        return self.later if self.periods is None else self.later.update(self.periods.stakes)

    def typical_outcomes(self) -> Array:
        """Of the stakes that were known at the start: (j, d)."""
        if classes := self.like.forecast.domain.classes:
            return np.arange(len(classes), dtype=np.float64)[:, None]
        first = cast(Rows[Batch], next(iter(self.known_stakes)))
        some = thinned(first, _TYPICAL_ROWS / int(self.known_stakes.ends[0]))
        return cast(Array, some.fold(lambda block: block.outcomes, np.concatenate))

    def models(self, assembly: Assembly, tell: Progress) -> Iterator[Contents]:
        """The model at each origin, by the steps that a user's own job would take."""
        contents = None
        for number, rows in enumerate(self.known, 1):
            if contents is None:
                contents = learn(cast(Rows[Batch], rows), assembly, tell)
            elif rows is not None:
                contents = updated(contents, rows, self.like, self.style)
            tell(f"replaying origin {number:,} of {len(self.origins):,}")
            yield contents

    def turns(self, whole: bool) -> Iterator[Rows[Batch]]:
        """Each turn's rows. A path is in one block, and so is the turn if it must be `whole`."""
        origins, by_path = self.origins, self.periods is not None and not whole

        def place(block: Batch) -> Array:
            turn = np.searchsorted(origins, origins_of(block)).astype(np.float64)
            return turn + block.beside[FIRST_ROW] / _MOST_ROWS if by_path else turn

        rows = self.later.update(lambda block: block.take(np.isin(origins_of(block), origins)))
        rows = rows.sort(place, Batch.stack, together=whole or by_path)
        return (rows.span(slice(*each)) for each in pairwise([0, *np.cumsum(self.sizes).tolist()]))

    def undecided(self) -> Rows[Batch]:
        """The scored rows that are in no turn."""
        origins = self.origins
        return self.later.update(lambda block: block.take(~np.isin(origins_of(block), origins)))


def is_learnable(cases: Batch) -> Mask:
    return np.asarray(~cases.incomplete() & (cases.weights > 0))


def is_decidable(cases: Batch) -> Mask:
    """A row whose outcome has not come is still decided, if all else is known of it."""
    found = ~cases.forecast.missing & ~np.isnan(origins_of(cases))
    return found if cases.series is None else np.asarray(found & ~np.equal(cases.series, np.array(None)))


def _moment(rows: Rows[Batch], like: Batch, start: object, style: str) -> float:
    with about("start"):
        try:
            (moment,) = inputs.times([start], "The start").tolist()
        except (InputError, ValueError):
            moment = np.nan
    if np.isnan(moment) or (is_dated([start]) != like.dated and like.dated is not None):
        example = "a date such as 2024-03-31" if like.dated else "a number"
        given = np.datetime_as_string(start, "auto") if isinstance(start, np.datetime64) else repr(start)
        raise InputError(f"The first scored time must be {example}, as the times are, not {given:.60}.", role="start")
    ends = span_of(rows)
    if ends is None or not ends[1] >= moment:
        span = "nowhere" if ends is None else " to ".join(written(each, style) for each in ends)
        message = f"No row is from {written(moment, style)} or later. The times run from {span}."
        raise InputError(f"{message} Start earlier.", role="start")
    return float(moment)
