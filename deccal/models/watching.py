"""What a model sees of its own forecasts in an update: their score, and the evidence for its monitor."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Self, cast

import numpy as np
from attrs import evolve, frozen

from deccal.core.arrays import Array
from deccal.data.batch import Batch
from deccal.data.censoring import filled
from deccal.data.keyed import Keyed
from deccal.data.keys import blank_if_missing
from deccal.data.rows import Rows
from deccal.data.timeline import Timeline
from deccal.evaluation.monitoring.cells import Cells, Watch
from deccal.evaluation.monitoring.shocks import far_out, first_shock
from deccal.evaluation.monitoring.state import Alarm, MonitorState
from deccal.evaluation.monitoring.stepping import CHUNK_ROWS, advanced, begin, watch_of
from deccal.forecasts.calibrated import Calibrated
from deccal.forecasts.forecast import Forecast
from deccal.forecasts.inner import as_atoms, atom_blocks
from deccal.forecasts.piece import Mixture
from deccal.models.contents import Contents
from deccal.models.moving import surprises_of
from deccal.models.serving import Served
from deccal.models.stages.tracking.learning import Onlooker

_SHOWN_ROWS = 2**15  # at once, unless one time has more


def monitor_of(contents: Contents, names: Sequence[str] = ()) -> MonitorState:
    return contents.monitor or begin(contents.domain, names, rates=contents.mix)


@frozen(eq=False)
class _Seen:
    cells: Cells
    far: Keyed
    scores: Array  # the rows' weight, and their weighted scores as issued and as given
    surprises: Keyed

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        cells = Cells.join([each.cells for each in parts])
        far = Keyed.join([each.far for each in parts])
        surprises = Keyed.join([each.surprises for each in parts])
        return cls(cells, far, np.sum([each.scores for each in parts], axis=0), surprises)


class Watcher:
    """Follows one update. `names` are the outcome's, and `unit` is that of the scores."""

    def __init__(self, contents: Contents, names: Sequence[str], has_origins: bool, unit: Array, style: str) -> None:
        self._settings = (names, has_origins, unit, style)
        state = evolve(monitor_of(contents, names), style=style)
        self._state, watch = watch_of(state, contents.domain, rates=contents.mix)
        self._waiting = list[Cells]()
        self._scores = np.zeros(3)
        self._surprises = list[Keyed]()
        self._shock = cast(Alarm | None, None)
        self.onlooker = Onlooker(partial(_look, watch, unit, has_origins), _Seen.join, self._note)

    def afresh(self, contents: Contents) -> "Watcher":
        """One like this that has seen nothing."""
        return Watcher(contents, *self._settings)

    def show_as_predicted(self, contents: Contents, rows: Rows[Batch]) -> None:
        """Show it rows, which are in order of time, with the forecasts that the model gives them."""
        starts = cast(Timeline, Timeline.over(rows)).starts
        cuts = np.unique(np.r_[starts[np.searchsorted(starts, np.arange(0, starts[-1], _SHOWN_ROWS))], starts[-1]])
        seen = partial(_as_predicted, contents, self.onlooker.look)
        for first, end in pairwise(cuts.tolist()):
            self._note(cast(_Seen, rows.span(slice(first, end)).fold(seen, _Seen.join)))

    @property
    def scores(self) -> list[float]:
        """As issued, and as given."""
        return [float(each / self._scores[0]) for each in self._scores[1:]]

    @property
    def surprises(self) -> Keyed:
        """As `surprises_of`, for all rows that it has seen."""
        return Keyed.join(self._surprises)

    def monitor(self) -> MonitorState:
        self._play()
        state = self._state
        shock = self._shock
        if shock is None or (state.alarm and state.alarm.time <= shock.time):
            return state
        return evolve(state, alarm=shock, evidence=max(state.evidence, 1.0))

    def _note(self, seen: _Seen) -> None:
        self._scores += seen.scores
        self._surprises = [Keyed.join([*self._surprises, seen.surprises])]
        self._waiting.append(seen.cells)
        self._shock = self._shock or first_shock(seen.cells, seen.far, self._state.names)
        if sum(each.rows.sum() for each in self._waiting) >= CHUNK_ROWS:
            self._play()

    def _play(self) -> None:
        if self._waiting:
            cells = Cells.join(self._waiting).without_labels_of_few()
            self._state = advanced(self._state, cells)[0]
            if any(bet.is_of_label for bet in cells.bets):  # a series' figures would show its last row's set
                is_kept = [not bet.is_of_label for bet in cells.bets]
                self._state = evolve(self._state, suspicion=self._state.suspicion * is_kept)
            self._waiting = []


def _as_predicted(contents: Contents, look: Callable[[Batch], _Seen], batch: Batch) -> _Seen:
    predicted = as_atoms([Calibrated(batch.forecast, Served.of(contents, batch))])
    return look(filled(evolve(batch, forecast=predicted, before=batch.forecast)))


def _look(watch: Watch, unit: Array, has_origin: bool, batch: Batch) -> _Seen:
    """If neither the user nor the model implies an origin, each period is fresh evidence, as in any stream."""
    scores = [
        sum(batch.kind.score(own, batch.outcomes[at], unit) @ batch.weights[at] for at, own in atom_blocks(each))
        for each in (batch.forecast, cast(Forecast, batch.before))
    ]
    surprises = surprises_of(batch)
    batch = evolve(batch, origin=batch.origin if has_origin else None)
    if batch.series is None and batch.by is not None:
        batch = evolve(batch, series=blank_if_missing(batch.by))
    axes = 0 if watch.idle or not batch.kind.has_size else batch.outcomes.shape[1]
    far = far_out(batch, cast(Mixture, batch.forecast).atoms, axes)
    return _Seen(watch.cells(batch), far, np.array([batch.weights.sum(), *scores]), surprises)
