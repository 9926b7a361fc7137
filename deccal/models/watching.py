"""The monitor that a model carries through its updates."""

from collections.abc import Sequence

import numpy as np
from attrs import evolve

from deccal.data.cases import Cases
from deccal.forecasts.forecast import Mixture
from deccal.models.contents import Contents
from deccal.monitoring.shocks import first_shock
from deccal.monitoring.state import MonitorState
from deccal.monitoring.stepping import begin, step
from deccal.tracking.learning import Issued
from deccal.values.atoms import joined


def monitor_of(contents: Contents, names: Sequence[str] = ()) -> MonitorState:
    return contents.monitor or begin(contents.pooled.domain, names)


def watched(contents: Contents, given: Cases, ordered: Cases, issued: Sequence[Issued], style: str) -> MonitorState:
    """After the `ordered` rows. If the user gave no origin, each period is fresh evidence, as in any stream."""
    cases = ordered.take(np.concatenate([each.rows for each in issued]))
    forecast = Mixture(contents.pooled.domain, joined([each.forecast for each in issued]))
    cases = evolve(cases, forecast=forecast, origin=None if given.origin is None else cases.origin)
    if cases.series is None and cases.by is not None:
        cases = evolve(cases, series=np.where(np.equal(cases.by, np.array(None)), "", cases.by))
    before = evolve(monitor_of(contents, given.names), style=style)
    state = step(before, cases)
    shock = None if before.alarm else first_shock(cases, forecast.atoms, state.names)
    if shock is None or (state.alarm and state.alarm.time <= shock.time):
        return state
    return evolve(state, alarm=shock, evidence=max(state.evidence, 1.0))
