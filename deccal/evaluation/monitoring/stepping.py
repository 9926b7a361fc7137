"""A monitor's first state, and the step from one state to the next."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from numbers import Real
from typing import cast

import numpy as np
from attrs import evolve

from deccal.assembly.losses import default_panel
from deccal.assembly.registry import Registry
from deccal.core.arrays import Array, Indices, summed_by
from deccal.core.domain import Domain
from deccal.core.errors import InputError
from deccal.data.batch import Batch
from deccal.data.keyed import Keyed
from deccal.data.keys import Keys
from deccal.deciding.losses import Loss
from deccal.evaluation.monitoring import betting
from deccal.evaluation.monitoring.cells import Cells, Watch
from deccal.evaluation.monitoring.claims import count_bets
from deccal.evaluation.monitoring.events import watched
from deccal.evaluation.monitoring.gauging import gauge_of
from deccal.evaluation.monitoring.state import SUSPECTS, MonitorState, blank
from deccal.evaluation.monitoring.telling import alarm_of

TOLERANCE = 0.05
CHUNK_ROWS = 2**15
# In one period, a series' loss and an event count for at most this many promises. So one wild outcome raises no alarm.
_MOST_OF_SERIES = 100.0
_MOST_OF_EVENTS = 1000.0
_MOST_EXCESS = 10.0  # promises, in one row
_DECAY = 0.85  # of a series' exponentially weighted excess, in each period


def begin(
    domain: Domain,
    names: Sequence[str] = (),
    losses: Sequence[Loss] | None = None,
    tolerance: float = TOLERANCE,
    rates: Array | None = None,
) -> MonitorState:
    """A monitor that has seen nothing. `names` are of the outcome's dimensions, and `losses` have their actions.

    `rates` are the classes' mean probabilities, (K,).
    """
    require_tolerance(tolerance)
    events = watched(domain, dimensions=names)
    known = () if rates is None else tuple(rates.tolist())
    titles = tuple(each.name for each in (_default_losses(domain, known) if losses is None else losses))
    state = blank(float(tolerance), titles, tuple(events.names), count_bets(len(titles), events))
    return evolve(state, rates=known)


def require_tolerance(tolerance: object) -> None:
    if isinstance(tolerance, bool) or not isinstance(tolerance, Real) or not 0 <= float(tolerance) < 1:
        message = f"The tolerance is a share of the promised loss, from 0 to below 1, not {tolerance!r}."
        raise InputError(f"{message} Write 5% as 0.05.", role="tolerance")


def step(state: MonitorState, batch: Batch, losses: Sequence[Loss] | None = None) -> MonitorState:
    """The state after these rows, whose forecast is as it was issued. `losses` are those that `begin` was given."""
    return traced(state, batch, losses)[0]


def traced(state: MonitorState, batch: Batch, losses: Sequence[Loss] | None = None) -> tuple[MonitorState, Array]:
    """As `step`, with each period's time and evidence up to an alarm: (periods, 2)."""
    batch = batch.take(~batch.incomplete() & (batch.weights > 0))
    assert batch.time is not None
    state, watch = watch_of(state, batch.forecast.domain, losses)
    trace = [np.zeros((0, 2))]
    for chunk in _chunks(np.unique(np.maximum(batch.time, state.times[-1]), return_inverse=True)[1]):
        own = batch if len(chunk) == len(batch) else batch.take(chunk)
        state, evidence = advanced(state, evolve(watch, idle=state.alarm is not None).cells(own))
        trace.append(evidence)
    return state, np.concatenate(trace)


def watch_of(
    state: MonitorState, domain: Domain, losses: Sequence[Loss] | None = None, rates: Array | None = None
) -> tuple[MonitorState, Watch]:
    """The state to go on from, and what it asks of rows whose forecast is of `domain`.

    The classes' `rates` are used if the bets must begin again.
    """
    events = watched(domain, state.names)
    domain = events.domain
    watching = _default_losses(domain, state.rates) if losses is None else losses
    if count_bets(len(watching), events) != len(state.wealth):
        # The installed plugins or the version have changed, so the evidence no longer adds up.
        fresh = begin(domain, state.names, losses, state.tolerance, rates)
        bets = {name: getattr(fresh, name) for name in ("losses", "wealth", "sums", "suspects", "suspicion", "rates")}
        state = evolve(state, **bets)
        watching = _default_losses(domain, state.rates) if losses is None else losses
    return state, Watch(watching, events, idle=state.alarm is not None)


def advanced(state: MonitorState, cells: Cells) -> tuple[MonitorState, Array]:
    """As `traced`, after the cells of whole periods."""
    cells = cells.from_time(state.times[-1])  # a late row joins the open period
    times = np.unique(cells.time)
    rows = state.rows + int(cells.rows.sum())
    trace = np.zeros((0, 2))
    periods = state.periods + int(np.sum(times > state.times[-1]))
    if not state.periods and state.times[-1] in times:  # a cleared monitor's open period was not yet counted
        periods += 1
    if state.alarm is None:
        state, trace = _after_bets(state, cells)
    if state.alarm is not None:
        state = evolve(state, times=np.r_[state.times, times[times > state.times[-1]]][-len(state.times) :])
    return evolve(state, periods=periods, rows=rows), trace


@lru_cache(maxsize=16)
def _default_losses(domain: Domain, rates: tuple[float, ...]) -> tuple[Loss, ...]:
    """The audit's decision makers. They act on a continuum or on classes, so no typical outcomes are needed."""
    points = np.arange(max(2, len(domain.classes)), dtype=np.float64)[:, None].repeat(domain.dimensions, axis=1)
    return tuple(default_panel(domain, lambda: points, Registry(), np.array(rates) if rates else None))


def _chunks(period: Indices) -> Iterator[Indices]:
    """The rows of whole periods, a bounded number at a time."""
    counts = np.bincount(period)
    chunk = ((np.cumsum(counts) - counts) // CHUNK_ROWS)[period]
    return (np.flatnonzero(chunk == each) for each in np.unique(chunk))


def _after_bets(state: MonitorState, cells: Cells) -> tuple[MonitorState, Array]:
    """Bet on each period in turn, up to an alarm."""
    times, firsts, period = np.unique(cells.time, return_index=True, return_inverse=True)
    origins = np.minimum.reduceat(cells.origin, firsts)
    all_sums, won = _scaled(cells, period)
    bettors = betting.Bettors.of(cells.bets, state.tolerance)
    trace = []
    wealth = state.wealth
    sums = state.sums.copy()
    count = state.periods
    recent = state.times
    lags = state.lags.copy()
    after = bettors.played(wealth, sums[:, -1], count - 1, betting.lag_in_force(lags)) if count else wealth
    for time, late, own in zip(times, betting.lags_of(recent, times, origins), all_sums.swapaxes(0, 1), strict=True):
        if time > recent[-1]:
            recent = np.concatenate([recent[1:], [time]])
            lags = np.concatenate([lags[1:], [0.0]])
            wealth = after
            sums = np.concatenate([sums[:, 1:], own[:, None]], axis=1)
            count += 1
        else:
            sums[:, -1] += own
            count = max(count, 1)
        lags[-1] = max(lags[-1], late)
        lag = betting.lag_in_force(lags)
        after = bettors.played(wealth, sums[:, -1], count - 1, lag)
        evidence = betting.evidence(after, count - 1, lag)
        trace.append((time, evidence))
        if evidence >= 1:
            break
    opened = count - state.periods
    state = evolve(state, wealth=wealth, sums=sums, times=recent, lags=lags, periods=count, evidence=evidence)
    state = evolve(state, gauge=gauge_of(cells.bets, bettors, sums[:, -count:], cells.has_size))
    if cells.table.labels is not None:
        ages = len(trace) - 1 - period
        decayed = (
            won
            * np.where(ages >= 0, _DECAY ** ages.clip(min=0), 0)[:, None]
            * np.where(bettors.less | bettors.fewer, -1, 1)
        )
        by_series = Keyed.of(cells.table.keys[1:], decayed, labels=cells.table.labels)
        state = _with_worst_series(state, cast(Keys, by_series.labels).tolist(), by_series.sums, _DECAY**opened)
    alarm = alarm_of(state, cells.bets, bettors, after, cells.has_size) if evidence >= 1 else None
    return evolve(state, alarm=alarm), np.array(trace)


def _scaled(cells: Cells, period: Indices) -> tuple[Array, Array]:
    """Each period's sums, (3, periods, bets), and each cell's excess over its promise, (cells, bets).

    Losses that have a size count in units of what their series was promised in that period, so that all series count.
    """
    sized = cells.has_size
    bets = cells.bets
    periods = period[-1] + 1
    own = (cells.sums / cells.mass[:, None, None]).swapaxes(0, 1)
    if sized:
        means = own
        mass = cells.mass
        group = np.arange(len(period))
        of_group = period
    else:
        mass = summed_by(period, cells.mass, periods)
        group = period
        of_group = np.arange(periods)
        means = (summed_by(period, cells.sums, periods) / mass[:, None, None]).swapaxes(0, 1)
    units = np.ones_like(means[1])
    losses = sum(each.on == "more" for each in bets)
    if sized:
        units[:, : 2 * losses] = np.tile(means[1, :, :losses], 2)
    # Where no loss was promised, or no chance given, anything that is seen counts for the most.
    most = np.where(sized & (np.arange(len(bets)) < 2 * losses), _MOST_OF_SERIES, _MOST_OF_EVENTS)
    broken = (means[1] <= 0) & (means[0] > 0)
    means = np.divide(means, units, out=np.zeros_like(means), where=units > 0)
    means[1] = np.where(broken, 1 if sized else 1 / most, means[1])
    means[0] = np.where(broken, np.inf, means[0]).clip(max=most * means[1])
    promised = (means[1] * units)[group]
    excess = np.divide(own[0] - own[1], promised, out=_MOST_EXCESS * (own[0] > 0), where=promised > 0)
    sums = summed_by(of_group, (means * mass[:, None]).swapaxes(0, 1), periods).swapaxes(0, 1)
    return sums, excess.clip(-_MOST_EXCESS, _MOST_EXCESS) * cells.rows[:, None]


def _with_worst_series(state: MonitorState, keys: Sequence[str], fresh: Array, decay: float) -> MonitorState:
    """Update each series' exponentially weighted excess, and keep the series on which some bet has won most."""
    places = {key: place for place, key in enumerate(keys)}
    old = [places.setdefault(key, len(places)) for key in state.suspects]
    suspicion = np.concatenate([fresh, np.zeros((len(places) - len(keys), fresh.shape[1]))])
    suspicion[old] += decay * state.suspicion
    standing = (suspicion / suspicion.max(axis=0).clip(min=1e-300)).max(axis=1)
    kept = np.argsort(-standing, kind="stable")[:SUSPECTS]
    names = list(places)
    return evolve(state, suspects=tuple(names[each] for each in kept), suspicion=suspicion[kept])
