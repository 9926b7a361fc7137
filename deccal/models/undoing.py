"""Taking back a model's last update."""

from typing import cast

import numpy as np
from attrs import evolve

from deccal.core.errors import InputError
from deccal.data.calendar import Calendar
from deccal.evaluation.monitoring.state import MonitorState, cleared
from deccal.models.advancing import replayed
from deccal.models.contents import Contents
from deccal.models.history.history import History, Part
from deccal.models.history.index import Index
from deccal.models.history.recording import with_ledger, with_own_keys
from deccal.models.stages.tracking.live import WINDOW, Live
from deccal.models.updating import complete_until
from deccal.report.update import Update


def undone(contents: Contents) -> Contents:
    """As if the last update that learnt anything had never come."""
    part = _last_part(contents)
    history = cast(History, contents.history).without_last()
    monitor = contents.earlier_monitor or _monitor_before(contents.monitor, part)
    contents = evolve(contents, history=history, monitor=monitor, earlier_monitor=None)
    last = max([history.since, *(each.last for each in history.parts)])
    if last == -np.inf:  # it was fitted without times
        return evolve(contents.with_state("tracking", None), calendar=None, history=None, monitor=None)

    before = cast(Live, contents.live)
    contents = evolve(contents, calendar=evolve(cast(Calendar, contents.calendar), last=last))
    contents = replayed(contents, part.changes_from, complete_until(contents))
    live = contents.live and evolve(contents.live, last=Update(rows=0, undone=part.rows))
    if live is not None and before.tracked_from is not None:
        live = evolve(live, tracked_from=min(before.tracked_from, last))
    return evolve(contents.with_state("tracking", live), history=_with_new_ledger(contents, history))


def _monitor_before(monitor: MonitorState | None, part: Part) -> MonitorState | None:
    """Where its earlier state is gone, it starts afresh. But an alarm that was raised before these rows stands."""
    if monitor is None or (monitor.alarm is not None and monitor.alarm.time < part.changes_from):
        return monitor
    return cleared(monitor)


def _last_part(contents: Contents) -> Part:
    history = contents.history
    if contents.live is None or contents.live.last is None:
        raise InputError("The model has had no update, so there is none to undo.", code="no-update")
    if history is not None and history.parts and not history.parts[-1].is_update and history.since == -np.inf:
        raise InputError("The model has no update left to undo.", code="no-update")
    part = history.parts[-1] if history is not None and history.parts else None
    if history is None or part is None or not part.is_update or part.changes_from <= history.covered_since():
        raise InputError(
            "An undo needs the model's history, and that is missing or does not reach back far enough. Keep the folder "
            "whose name ends in .history beside the model, or restore an earlier model file.",
            code="no-history",
        )
    return part


def _with_new_ledger(contents: Contents, history: History) -> History:
    calendar = cast(Calendar, contents.calendar)
    after = max(history.covered_since(), calendar.last - (WINDOW + 1) * calendar.period)
    old = history.ledger
    history = evolve(history, ledger=evolve(old.take(old.times <= after), since=min(old.since, after)))
    batch = history.read(contents.domain, calendar.dated, after)
    if batch is None:
        return history
    index = Index.of(with_own_keys(contents, batch))
    parts = history.batch_of(index.row)
    for part in np.unique(parts):
        history = with_ledger(history, contents, calendar, index.take(parts == part))
    return history
