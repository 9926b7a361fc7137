"""Moving a model through time: its tracker learns rows in order, and it is refitted as its schedule says."""

from collections.abc import Sequence
from functools import partial
from typing import Any, cast

import numpy as np
from attrs import evolve

from deccal.core.arrays import Array
from deccal.core.errors import warn
from deccal.data.batch import Batch, in_memory
from deccal.data.calendar import Calendar
from deccal.data.keyed import Keyed
from deccal.data.rows import Rows
from deccal.data.timeline import Timeline, in_order
from deccal.forecasts.inner import atom_blocks
from deccal.models.contents import Contents
from deccal.models.history.history import History
from deccal.models.learning import with_calendar
from deccal.models.refitting import past_rows, refitted
from deccal.models.stages.tracking.learning import Onlooker
from deccal.models.stages.tracking.live import Live, window_start
from deccal.models.stages.tracking.replaying import Replay
from deccal.models.stages.tracking.schedule import ROUNDING, Refit, Schedule, Trial

_MORE_ROWS = 1.2  # than the first fit had, without which a refit could lose more than it gains
_WINDOW_BLOCKS = 4  # of a fit to recent rows
_TRIED_BLOCKS = 2
_CLEAR_GAIN = 0.9  # the share of the model's own score that such a fit must beat, in each block that it is tried on


def advanced(
    contents: Contents, schedule: Schedule, rows: Rows[Batch], after: float, onlooker: Onlooker[Any] | None = None
) -> Contents:
    """Having learnt `rows`, which are in the history. All that is due up to the time `after` has been done."""
    calendar = cast(Calendar, contents.calendar)
    rows = in_order(rows)
    timeline = cast(Timeline, Timeline.over(rows))
    until = float(timeline.times[-1])
    growth = set(schedule.growth_times(calendar.period, after, until))
    stops = sorted(growth | set(schedule.block_ends(calendar.period, after, until).tolist()))
    since = window_start(calendar, float(timeline.counts.mean()))
    done = 0
    for stop in (*stops, np.inf):
        time = stop + 2 * ROUNDING * calendar.period  # a row on the very time belongs before it
        end = int(timeline.starts[np.searchsorted(timeline.times, time)])
        if end > done:
            contents = _tracked(contents, schedule, rows.span(slice(done, end)), since, onlooker)
            done = end
        if contents.live is not None and stop < np.inf:
            contents = _with_growth(contents, time) if stop in growth else _with_drift(contents, time)
    return contents


def replayed(contents: Contents, changed_from: float, until: float) -> Contents:
    """As if the rows that the history now has, from that time on, had come on time. It learns those up to `until`."""
    live = cast(Live, contents.live)
    history = cast(History, contents.history)
    calendar = cast(Calendar, contents.calendar)
    changed_from = min(changed_from, np.nextafter(until, np.inf))
    lateness = max(live.track.lateness, live.track.learnt_until - changed_from + calendar.period)
    live = evolve(live, track=evolve(live.track, lateness=lateness))
    contents, after = _wound_back(contents.with_state("tracking", live), changed_from, history.covered_since())
    batch = past_rows(contents, after, until)
    if batch is None:
        return contents
    rows = in_memory(with_calendar(calendar, True, batch))
    later = advanced(contents, live.schedule.up_to(after), rows, after)
    kept = {"tracked_from": live.tracked_from, "last": live.last, "delays": live.delays}
    return later.with_state("tracking", evolve(cast(Live, later.live), **kept))  # type: ignore[arg-type]


def _wound_back(contents: Contents, time: float, covered_since: float) -> tuple[Contents, float]:
    """The model as it was at some time before this one; and that time.

    That is a version that the tracker still has, or else the latest fit before it, which is made again.
    """
    live = cast(Live, contents.live)
    schedule = live.schedule
    track = live.track.before(time)
    if track is not None and time > schedule.fitted_until and track.learnt_until >= covered_since:
        # A version from within the fit's own rows will not do, since it learnt them out of fold.
        after = max(track.learnt_until, schedule.fitted_until)
        if track.learnt_until >= schedule.last_fitted:
            return contents.with_state("tracking", evolve(live, track=track, schedule=schedule.up_to(after))), after

    earlier = schedule.up_to(np.nextafter(time, -np.inf)).refits
    for refit in (*earlier[-1:], *schedule.refits[len(earlier) :]):
        wound = contents.with_state("tracking", evolve(live, schedule=schedule.up_to(refit.until)))
        found = refitted(wound, evolve(refit, after=max(refit.after, covered_since)))
        if found is not None:
            return found, refit.until
    return contents.with_state("tracking", None), covered_since


def _tracked(
    contents: Contents, schedule: Schedule, rows: Rows[Batch], since: float, onlooker: Onlooker[Any] | None
) -> Contents:
    """`schedule` serves a model that has had no rows with times."""
    live = contents.live
    calendar = cast(Calendar, contents.calendar)
    scores = list[Keyed]()
    replay = Replay(contents.fit.before("tracking"), contents.assembly, calendar)
    track = replay.learnt(None if live is None else live.track, rows, since, _scoring(scores, onlooker))
    live = Live(replay.tracker, track, schedule) if live is None else evolve(live, track=track)
    by_time = Keyed.join(scores)
    schedule = live.schedule.with_scores(np.column_stack([by_time.keys[0], by_time.sums]), calendar.period)
    return contents.with_state("tracking", evolve(live, schedule=schedule))


def _scoring(scores: list[Keyed], other: Onlooker[Any] | None) -> Onlooker[tuple[Keyed, Any]]:
    """Adds each time's weight and score to `scores`, and shows the rows to the `other` too."""

    def note(seen: tuple[Keyed, Any]) -> None:
        scores.append(seen[0])
        if other is not None:
            other.note(seen[1])

    return Onlooker(partial(_look, other and other.look), partial(_join, other and other.join), note)


def _look(other: Any, batch: Batch) -> tuple[Keyed, Any]:
    scores = np.zeros(len(batch))
    for rows, atoms in atom_blocks(batch.forecast):
        scores[rows] = batch.kind.score(atoms, batch.outcomes[rows], np.ones(batch.outcomes.shape[1]))
    sums = np.column_stack([batch.weights, batch.weights * scores])
    return Keyed.of([cast(Array, batch.time)], sums), other and other(batch)


def _join(other: Any, parts: Sequence[tuple[Keyed, Any]]) -> tuple[Keyed, Any]:
    return Keyed.join([each[0] for each in parts]), other and other([each[1] for each in parts])


def _with_growth(contents: Contents, time: float) -> Contents:
    schedule = cast(Live, contents.live).schedule
    history = cast(History, contents.history)
    covered_since = history.covered_since()
    if covered_since > history.since:
        message = "A refit is due, but files of the model's history are missing. Keep that folder beside the model."
        warn(message, code="no-history")
    least_rows = _MORE_ROWS * schedule.rows if schedule.changed_after == -np.inf else contents.fit.summary.rows
    least_rows = min(least_rows, max(1, contents.assembly.history.rows / 2))
    if history.rows < least_rows:
        return contents
    return refitted(contents, Refit(max(schedule.changed_after, covered_since), time), least_rows) or contents


def _with_drift(contents: Contents, time: float) -> Contents:
    """Try a fit to recent rows on the latest blocks, and if it clearly beats the model there, bring it up to date."""
    live = cast(Live, contents.live)
    period = cast(Calendar, contents.calendar).period
    if not live.schedule.calls_for_trial(period, time):
        return contents
    block = live.schedule.block(period)
    window = _WINDOW_BLOCKS * block
    begin = time - _TRIED_BLOCKS * block
    if cast(History, contents.history).covered_since() > begin - window:
        return contents
    is_adopted = _gains(contents, Refit(begin - window, begin), time, block)
    tried = contents.with_state("tracking", evolve(live, schedule=live.schedule.with_trial(Trial(time, is_adopted))))
    return (refitted(tried, Refit(time - window, time)) if is_adopted else None) or tried


def _gains(contents: Contents, refit: Refit, until: float, block: float) -> bool:
    own = cast(Live, contents.live).schedule
    rival = refitted(contents, refit)
    batch = past_rows(contents, refit.until, until)
    if rival is None or batch is None:
        return False
    live = cast(Live, rival.live)
    rival = rival.with_state("tracking", evolve(live, schedule=live.schedule.up_to(refit.until)))
    rows = in_memory(with_calendar(cast(Calendar, contents.calendar), True, batch))
    theirs = cast(Live, _tracked(rival, own, rows, -np.inf, None).live).schedule
    ends = until - block * np.arange(_TRIED_BLOCKS)
    return all(theirs.mean_score(end - block, end) < _CLEAR_GAIN * own.mean_score(end - block, end) for end in ends)
