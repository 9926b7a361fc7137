"""A monitor's first state, and the step from one state to the next."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from numbers import Real

import numpy as np
from attrs import evolve

from deccal.assembly.config import default_panel
from deccal.assembly.losses import loss as named_loss
from deccal.assembly.registry import Registry
from deccal.auditing.events import sums_by
from deccal.base.arrays import Array, Indices, first
from deccal.base.errors import ROW_FIRST, InputError
from deccal.data.cases import Cases
from deccal.deciding.losses import Loss
from deccal.monitoring import betting
from deccal.monitoring.claims import Claims, claims_of, count_bets
from deccal.monitoring.state import SUSPECTS, MonitorState, blank
from deccal.monitoring.telling import alarm_of
from deccal.values.domain import Domain, label_key

TOLERANCE = 0.05
_DEFAULT_LOSSES = 30
_CHUNK_ROWS = 2**15
# In one period, a series' loss and an event count for at most this many promises. So one wild outcome raises no alarm.
_MOST_OF_SERIES, _MOST_OF_EVENTS = 100.0, 1000.0
_MOST_SUSPICIOUS = 10.0  # promises, in one row
_FADE = 0.85  # of a series' suspicion, in each period


def begin(
    domain: Domain, names: Sequence[str] = (), losses: Sequence[Loss] | None = None, tolerance: float = TOLERANCE
) -> MonitorState:
    """A monitor that has seen nothing. `names` are of the outcome's dimensions, and `losses` have their actions."""
    require_tolerance(tolerance)
    if domain.classes:
        names = [label_key(each) for each in domain.classes]
    elif len(names) != domain.dimensions:
        names = ["the outcome"] if domain.dimensions == 1 else [f"outcome {n + 1}" for n in range(domain.dimensions)]
    titles = tuple(each.name for each in (_default_losses(domain) if losses is None else losses))
    return blank(float(tolerance), titles, tuple(names), count_bets(domain, len(titles)))


def require_tolerance(tolerance: object) -> None:
    if isinstance(tolerance, bool) or not isinstance(tolerance, Real) or not 0 <= float(tolerance) < 1:
        message = f"The tolerance is a share of the promised loss, from 0 to below 1, not {tolerance!r}."
        raise InputError(f"{message} Write 5% as 0.05.", role="tolerance")


def step(state: MonitorState, cases: Cases, losses: Sequence[Loss] | None = None) -> MonitorState:
    """The state after these rows, whose forecast is as it was issued. `losses` are those that `begin` was given."""
    return traced(state, cases, losses)[0]


def traced(state: MonitorState, cases: Cases, losses: Sequence[Loss] | None = None) -> tuple[MonitorState, Array]:
    """As `step`, with each period's time and evidence up to an alarm: (periods, 2)."""
    cases = cases.take(~cases.incomplete() & (cases.weights > 0))
    domain, order = cases.forecast.domain, np.zeros(0, np.intp)
    assert cases.time is not None
    if domain.classes:
        columns = {label_key(label): place for place, label in enumerate(domain.classes)}
        order = np.array([columns[key] for key in state.names])
        domain = evolve(domain, classes=tuple(domain.classes[place] for place in order))
    losses = _default_losses(domain) if losses is None else losses
    if len(losses) != len(state.losses):  # the installed plugins have changed, so the evidence no longer adds up
        state = evolve(begin(domain, state.names, losses, state.tolerance), alarm=state.alarm, style=state.style)
    # A late row joins the open period.
    times, period = np.unique(np.maximum(cases.time, state.times[-1]), return_inverse=True)
    periods = state.periods + int(np.sum(times > state.times[-1])) + (not state.periods and state.times[-1] in times)
    rows, trace = state.rows + len(cases), [np.zeros((0, 2))]
    for chunk in _chunks(period):
        if state.alarm is not None:
            break
        own = cases if len(chunk) == len(cases) else cases.take(chunk)
        claims = claims_of(own, [_lined_up(each, own) for each in losses], state.names, order)
        state, evidence = _played(state, own, claims)
        trace.append(evidence)
    if state.alarm is not None and len(times):
        state = evolve(state, times=np.r_[state.times, times[times > state.times[-1]]][-len(state.times) :])
    return evolve(state, periods=periods, rows=rows), np.concatenate(trace)


@lru_cache(maxsize=16)
def _default_losses(domain: Domain) -> tuple[Loss, ...]:
    """The audit's decision makers. They act on a continuum or on classes, so no typical outcomes are needed."""
    registry = Registry()
    points = np.arange(max(2, len(domain.classes)), dtype=np.float64)[:, None].repeat(domain.dimensions, axis=1)
    families = [named_loss(name) for name in default_panel(domain.kind) if name in registry.loss_families]
    panel = [each for family in families for each in family.members(domain, lambda: points)]
    return tuple(panel[:: -(-len(panel) // _DEFAULT_LOSSES) or 1])


def _lined_up(loss: Loss, cases: Cases) -> Loss:
    own = loss.take(cases.row)
    if own.parameters and (gaps := own.missing(len(cases))).any():
        message = f"{ROW_FIRST} lacks a parameter of the loss {loss.name!r}. Fill it in, or leave the row out."
        raise InputError(message, int(cases.row[first(gaps)]), code="missing-parameter", role="loss")
    return own


def _chunks(period: Indices) -> Iterator[Indices]:
    """The rows of whole periods, a bounded number at a time."""
    counts = np.bincount(period)
    chunk = ((np.cumsum(counts) - counts) // _CHUNK_ROWS)[period]
    return (np.flatnonzero(chunk == each) for each in np.unique(chunk))


def _played(state: MonitorState, cases: Cases, claims: Claims) -> tuple[MonitorState, Array]:
    """Bet on each period in turn, up to an alarm."""
    assert cases.time is not None
    times, period = np.unique(np.maximum(cases.time, state.times[-1]), return_inverse=True)
    origins = np.full(len(times), np.inf)
    just_before = np.nextafter(cases.time, -np.inf)
    np.minimum.at(origins, period, just_before if cases.origin is None else np.fmin(cases.origin, just_before))
    codes, keys = (np.zeros(len(cases), np.intp), []) if cases.series is None else _coded(cases)
    all_sums, won = _scaled(cases, claims, period, codes)
    bettors, trace = betting.Bettors.of(claims.bets, state.tolerance), []
    wealth, sums, count, recent, lags = state.wealth, state.sums.copy(), state.periods, state.times, state.lags.copy()
    after = bettors.played(wealth, sums[:, -1], count - 1, betting.lag_in_force(lags)) if count else wealth
    for time, late, own in zip(times, betting.lags_of(recent, times, origins), all_sums.swapaxes(0, 1), strict=True):
        if time > recent[-1]:
            recent, lags = np.concatenate([recent[1:], [time]]), np.concatenate([lags[1:], [0.0]])
            wealth, sums, count = after, np.concatenate([sums[:, 1:], own[:, None]], axis=1), count + 1
        else:
            sums[:, -1] += own
            count = max(count, 1)
        lags[-1] = max(lags[-1], late)
        after = bettors.played(wealth, sums[:, -1], count - 1, lag := betting.lag_in_force(lags))
        trace.append((time, evidence := betting.evidence(after, count - 1, lag)))
        if evidence >= 1:
            break
    opened = count - state.periods
    state = evolve(state, wealth=wealth, sums=sums, times=recent, lags=lags, periods=count, evidence=evidence)
    if keys:
        ages = len(trace) - 1 - period
        faded = won * np.where(ages >= 0, _FADE ** ages.clip(min=0), 0)[:, None] * np.where(bettors.less, -1, 1)
        state = _suspecting(state, keys, sums_by(codes, len(keys), faded), _FADE**opened)
    return evolve(state, alarm=alarm_of(state, claims.bets, bettors, after) if evidence >= 1 else None), np.array(trace)


def _coded(cases: Cases) -> tuple[Indices, list[str]]:
    assert cases.series is not None
    places = dict[str, int]()
    codes = np.array([places.setdefault(key, len(places)) for key in cases.series.tolist()], np.intp)
    return codes, list(places)


def _scaled(cases: Cases, claims: Claims, period: Indices, series: Indices) -> tuple[Array, Array]:
    """Each period's sums, (3, periods, bets), and each row's excess over its promise, (n, bets).

    Losses that have a size count in units of what their series was promised in that period, so that all series count.
    """
    from scipy.sparse import csr_array

    def summing(codes: Indices, weights: Array) -> csr_array:
        return csr_array((weights, (codes, np.arange(len(codes)))))

    figures, sized = claims.figures, cases.kind.has_size
    _, firsts, group = np.unique(period * (series.max() + 1) + series * sized, return_index=True, return_inverse=True)
    by_group, mass = summing(group, cases.weights), sums_by(group, len(firsts), cases.weights[:, None])
    means = np.array([by_group @ each for each in figures]) / mass
    units, losses = np.ones_like(means[1]), sum(each.kind == "more" for each in claims.bets)
    if sized:
        units[:, : 2 * losses] = np.tile(means[1, :, :losses], 2)
    # Where no loss was promised, or no chance given, anything that is seen counts for the most.
    most = np.where(sized & (np.arange(len(claims.bets)) < 2 * losses), _MOST_OF_SERIES, _MOST_OF_EVENTS)
    broken = (means[1] <= 0) & (means[0] > 0)
    means = np.divide(means, units, out=np.zeros_like(means), where=units > 0)
    means[1] = np.where(broken, 1 if sized else 1 / most, means[1])
    means[0] = np.where(broken, np.inf, means[0]).clip(max=most * means[1])
    by_period = summing(period[firsts], mass[:, 0])
    promised = (means[1] * units)[group]
    excess = np.divide(figures[0] - figures[1], promised, out=_MOST_SUSPICIOUS * (figures[0] > 0), where=promised > 0)
    return np.array([by_period @ each for each in means]), excess.clip(-_MOST_SUSPICIOUS, _MOST_SUSPICIOUS)


def _suspecting(state: MonitorState, keys: Sequence[str], fresh: Array, fade: float) -> MonitorState:
    """Add to each series' suspicion, and keep those that some bet has won most on."""
    places = {key: place for place, key in enumerate(keys)}
    old = [places.setdefault(key, len(places)) for key in state.suspects]
    suspicion = np.concatenate([fresh, np.zeros((len(places) - len(keys), fresh.shape[1]))])
    suspicion[old] += fade * state.suspicion
    standing = (suspicion / suspicion.max(axis=0).clip(min=1e-300)).max(axis=1)
    kept, names = np.argsort(-standing, kind="stable")[:SUSPECTS], list(places)
    return evolve(state, suspects=tuple(names[each] for each in kept), suspicion=suspicion[kept])
