"""Putting the rows of a fit or of an update into a model's history."""

import hashlib
from functools import partial
from typing import cast

import numpy as np
from attrs import evolve, frozen

from deccal.core.arrays import Array, Indices
from deccal.core.errors import ROWS, TOTAL, warn
from deccal.data.batch import Batch
from deccal.data.calendar import Calendar
from deccal.data.rows import Rows
from deccal.models.contents import Contents
from deccal.models.history.frames import ARRIVAL
from deccal.models.history.history import History
from deccal.models.history.index import Index
from deccal.models.history.ledger import Ledger
from deccal.models.history.matching import matched
from deccal.models.stages.tracking.live import window_start
from deccal.report.update import Update


@frozen(eq=False)
class Arrival:
    """What an update brings that the model has not had."""

    rows: Rows[Batch]
    index: Index
    replaced: Index
    """The earlier rows that these correct."""
    replacing: Indices
    """The position in its table of the row that takes each one's place."""
    told: Update
    is_replayed: bool
    """Whether the history reaches back to all that they change. If not, late rows are learnt where the tracker is."""

    @property
    def changes_from(self) -> float:
        return float(self.replaced.time.min(initial=self.index.time.min()))


def blank_history(contents: Contents, is_identified: bool) -> History:
    fit = f"{contents.fingerprint.checksum} {contents.fit.summary} {contents.calendar and contents.calendar.last}"
    return History(hashlib.sha256(fit.encode()).hexdigest()[:8], is_identified, Ledger.empty())


def with_history(contents: Contents, rows: Rows[Batch]) -> Contents:
    """For a model that has just been fitted to these rows."""
    if contents.live is None:
        return contents
    index = cast(Index, Index.over(rows))
    history = blank_history(contents, index.are_distinct)
    history = history.with_rows(rows, index.time, index.row, contents.assembly.history)
    return evolve(contents, history=with_ledger(history, contents, cast(Calendar, contents.calendar), index))


def arrival_of(contents: Contents, history: History, rows: Rows[Batch], index: Index) -> Arrival:
    """Set an update's rows beside the history where that reaches, and beside the ledger where it does not."""
    has_series = contents.coding.series is not None
    calendar = contents.calendar
    ledger = history.ledger
    times = np.r_[index.time, ledger.times_of(index.id) if index.id.any() else ()]
    last = -np.inf if calendar is None else calendar.last
    covered_since = history.covered_since() if times.min() <= last else -np.inf

    is_uncovered = index.time <= min(covered_since, last)
    is_late = is_uncovered & (index.time < ledger.since)
    is_repeat = np.zeros(len(index), bool)
    if is_uncovered.any():
        is_repeat[is_uncovered] = ledger.has(index.take(is_uncovered), has_series, history.is_identified)
    new = index.take(~is_late & ~is_repeat)
    old = _earlier(contents, history, times[(times > covered_since) & (times <= last)]) or index.take(slice(0))
    found = matched(new, old, history.batch_of(old.row), has_series, history.is_identified)
    replacing = new.row[np.array(list(found.replaced.values()), np.intp)]
    new = new.take(found.is_kept)
    late = int(np.sum(is_late & ~is_repeat))
    is_covered = new.time > min(covered_since, last)
    if found.replaced:  # a replay has no place for the others
        late += int(np.sum(~is_covered))
        new = new.take(is_covered)

    told = Update(rows=len(new), repeated=found.repeated + int(is_repeat.sum()), restated=found.restated, late=late)
    _warn_of_skipped(told, len(index), unchecked=bool(is_repeat.any()))
    if len(new) < len(index):
        rows = rows.update(partial(_only, new.row))
    replaced = old.take(np.array(list(found.replaced), np.intp))
    return Arrival(rows, new, replaced, replacing, told, is_replayed=bool(found.replaced or is_covered.all()))


def recorded(contents: Contents, history: History, calendar: Calendar, arrival: Arrival) -> History:
    """`contents` is the model before the update, and `calendar` is that after it."""
    last = np.nan if contents.calendar is None else contents.calendar.last
    rows = arrival.rows.update(lambda block: evolve(block, beside={ARRIVAL: np.full(len(block), last)}))
    keeping = contents.assembly.history
    index = arrival.index
    history = history.with_rows(rows, index.time, index.row, keeping, (arrival.replaced, arrival.replacing))
    return with_ledger(history.bounded(keeping), contents, calendar, index)


def with_ledger(history: History, contents: Contents, calendar: Calendar, index: Index) -> History:
    since = window_start(calendar, len(index) / len(np.unique(index.time)))
    ledger = history.ledger.with_rows(
        index.take(index.time >= since) if history.is_identified else index,
        contents.coding.series is not None,
        history.is_identified,
    )
    return evolve(history, ledger=ledger.from_time(since))


def _earlier(contents: Contents, history: History, times: Array) -> Index | None:
    """The history's rows of these times."""
    if not len(times):
        return None
    dated = cast(Calendar, contents.calendar).dated
    batch = history.read(contents.domain, dated, np.nextafter(times.min(), -np.inf), times.max())
    if batch is None:
        return None
    batch = batch.take(np.isin(cast(Array, batch.time), times))
    return Index.of(with_own_keys(contents, batch)) if len(batch) else None


def with_own_keys(contents: Contents, batch: Batch) -> Batch:
    """Rows of the history, without the columns of keys that the model does not have."""
    series = None if contents.coding.series is None else batch.series
    return evolve(batch, series=series, by=None if contents.by is None else batch.by)


def _only(rows: np.ndarray, batch: Batch) -> Batch:
    return batch.take(np.isin(batch.row, rows))


def _warn_of_skipped(told: Update, total: int, unchecked: bool) -> None:
    if not (told.repeated or told.late):
        return
    counts = {"that the model has had already": told.repeated, "from before the times that it remembers": told.late}
    reasons = ", and ".join(f"{count:,} {reason}" for reason, count in counts.items() if count)
    message = f"Skipped {ROWS} of {TOTAL}: {reasons}."
    if unchecked:
        message += " Its history does not reach back to them, so if any is a correction, that was not made."
    warn(message, code="skipped-rows", role="time", count=told.repeated + told.late, total=total)
