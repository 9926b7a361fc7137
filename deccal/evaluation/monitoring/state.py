"""All that a monitor remembers. It is arrays and text, of a size that does not grow."""

import numpy as np
from attrs import evolve, frozen

from deccal.core.arrays import Array
from deccal.report.bottom_line import Measure

STAKES = np.array([0.002, 0.01, 0.03, 0.1, 0.3, 0.9])
"""The shares of its wealth that a bettor may risk on one period. Small ones suit rare events."""
RECENT = 128
"""How many periods are remembered, to count those that a forecast could not have known."""
TOLD = 16
"""The most periods that an alarm gives figures for."""
SUSPECTS = 100
"""How many series are remembered, to name the worst."""


@frozen
class Gauge:
    """What a manager is told of the latest periods: a service, or how often an event came."""

    measure: Measure
    event: str
    promised: float
    happened: float
    periods: int


@frozen
class Alarm:
    time: float
    fault: str
    """Who was misled and how, in words."""
    loss: str | None
    direction: str
    series: tuple[str, ...]
    since: float | None = None
    """When the fault is likeliest to have begun."""
    gauge: Gauge | None = None
    """From then on, up to the alarm."""


@frozen(eq=False)
class MonitorState:
    """The latest period stays open, since more of its rows may come. `wealth` is from before it."""

    tolerance: float
    losses: tuple[str, ...]
    names: tuple[str, ...]
    """Of the outcome's dimensions, or the keys of its classes."""
    wealth: Array
    """(bets, stakes)."""
    sums: Array
    """(3, TOLD, bets): what was seen, said and the most possible, ending with the open period."""
    times: Array
    """(RECENT,), ending with the open period's. −∞ where there was none."""
    lags: Array
    """(RECENT,): how many earlier periods had no outcome yet when each was forecast."""
    suspects: tuple[str, ...]
    suspicion: Array
    """(suspects, bets): exponentially weighted sums of what each bet won on each series."""
    periods: int = 0
    rows: int = 0
    evidence: float = 0.0
    """The wealth after the open period, as a share of what raises an alarm."""
    alarm: Alarm | None = None
    gauge: Gauge | None = None
    style: str = "number"
    """The user's type of time: see `times.style_of`."""
    rates: tuple[float, ...] = ()
    """Each class's mean probability when the monitor began. The default decision makers act around rare ones."""


def blank(tolerance: float, losses: tuple[str, ...], names: tuple[str, ...], bets: int) -> MonitorState:
    """The state of a monitor that has seen no row."""
    return MonitorState(
        tolerance=tolerance,
        losses=losses,
        names=names,
        wealth=np.zeros((bets, len(STAKES))),
        sums=np.zeros((3, TOLD, bets)),
        times=np.full(RECENT, -np.inf),
        lags=np.zeros(RECENT),
        suspects=(),
        suspicion=np.zeros((0, bets)),
    )


def cleared(state: MonitorState) -> MonitorState:
    """A new test, with no alarm and no evidence."""
    fresh = blank(state.tolerance, state.losses, state.names, len(state.wealth))
    return evolve(fresh, times=state.times, lags=state.lags, style=state.style, rates=state.rates)
