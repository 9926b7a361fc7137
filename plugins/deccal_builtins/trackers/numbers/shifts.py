"""Lasting shifts of the level, for the pool and for each series.

A *residual* is an outcome less the fit's median, over the forecast's size. For an amount, the size is that median, so
a shift of 0.5 is half as much again, and a closure is −1. For an outcome with a sign, it is the fit's spread.

A shift is the median of the latest residuals, once most of them agree that the old one is wrong. So it lies among
what has happened, and a shock that passes sooner moves nothing, however large it is.
"""

from typing import Self

import numpy as np
from attrs import evolve, frozen

from deccal.protocols import Array, Mask, State
from deccal_builtins.trackers import memory
from deccal_builtins.trackers.numbers import tables
from deccal_builtins.trackers.numbers.sizes import Sizes

WINDOW = 10  # periods
_AGREEING = 8  # of the window, which is more than a week of days
_ENDED = 2  # periods back at the fit's level, which end a shift
_SIGNIFICANT = 5.0  # usual deviations of a window's median
_MEDIAN_NOISE = 0.4  # the deviation of a window's median, in those of independent residuals
_SHOCK = 3.0  # tolerances
_UNTYPICAL = 1.5  # tolerances, beyond which a series no longer speaks for the pool
_ENDING = 0.75  # tolerances
_GROWTH = 3.0  # the most by which 1 + |shift| is multiplied in a period
_STRETCH_POWER = 0.75  # between the noise of counts, which grows as the root of the level, and noise in proportion
_STRETCH_DOUBT = 2.0  # the window's own spread is believed to within this factor
_LEAST_STRETCH = 0.05
_SETTLED = 28  # periods, after which a shift counts at every horizon
_WANDER_RATE = 1 / 64
_RECENT_RATE = 0.2
_RARELY = 0.1  # a series that is on the floor no more often takes its mass there along with a shift
_DEVIATION = np.sqrt(np.pi / 2)  # of a normal, over its mean absolute deviation
_MAD_DEVIATION = 1.4826  # and over its median absolute deviation
_FAR = 1e12
WIDTH = WINDOW + 6


@frozen(eq=False)
class Shifts:
    """Of some series, or of the pool's dimensions. All are zero for one that is new, and are (m,) but for the first."""

    window: Array
    """(m, WINDOW): each period's residual, the latest first."""
    noise: Array
    """The deviation that the fit gives such a residual."""
    idle: Array
    """Periods since the latest."""
    shift: Array
    log_stretch: Array
    lasted: Array
    """Periods."""
    at_floor: Array
    """The recent share of outcomes that lay on the lower bound."""

    @classmethod
    def of(cls, numbers: Array) -> Self:
        return cls(numbers[:, :WINDOW], *numbers[:, WINDOW:].T)

    @property
    def numbers(self) -> Array:
        columns = self.noise, self.idle, self.shift, self.log_stretch, self.lasted, self.at_floor
        return np.column_stack([self.window, *columns])

    def or_pool(self, pool: "Shifts") -> "Shifts":
        """A new series stands where the pool does. The rows take the pool's dimensions in turn."""
        is_new = self.noise == 0
        if not (is_new.any() and pool.shift.any()):
            return self
        steady = evolve(pool, window=pool.shift[:, None].repeat(WINDOW, axis=1), noise=0 * pool.noise)
        numbers = np.tile(steady.numbers, (len(is_new) // len(pool.shift), 1))
        return Shifts.of(np.where(is_new[:, None], numbers, self.numbers))

    def tolerance(self, wander: Array | float) -> Array:
        """How far a window's median may lie from the shift by chance."""
        return np.asarray(_SIGNIFICANT * wander * self.noise * np.exp(self.log_stretch).clip(0.5))

    def calm(self, wander: Array, tolerances: float = _SHOCK) -> Array:
        """1, or less where the last two periods were both far out on one side. A shock thus counts about once."""
        excess = np.abs(memory.agreed(*(self.window[:, :2] - self.shift[:, None]).T))
        return np.asarray(_ratio(tolerances * self.tolerance(wander), excess, 1.0).clip(max=1) ** 4)


@frozen(eq=False)
class Shifted:
    """A fit's tables with their series' shifts. The other arrays are (n, 1)."""

    table: Array
    shift: Array
    centre: Array
    """Of the fit, as are the rest."""
    size: Array
    spread: Array
    mean: Array
    lower: Array

    @classmethod
    def of(cls, fitted: Array, lower: Array, step: Array, usual: Sizes, own: Shifts, ahead: Array) -> Self:
        """A young shift counts as far ahead as it has lasted, and then fades.

        A rise applies only to a forecast's usual size. A larger forecast may well have caught up with it.
        """
        centre = fitted[:, [tables.MEDIAN]]
        spread = np.maximum(tables.spread(fitted), np.maximum(usual.least_spread, step))
        size = np.where(lower >= 0, np.maximum(centre, spread), spread)
        mean = (fitted @ tables.MASSES)[:, None]
        if not own.lasted.any():
            return cls(fitted, np.zeros_like(centre), centre, size, spread, mean, lower)
        share = np.maximum((own.lasted / ahead) ** 2, (own.lasted / _SETTLED) ** 4).clip(max=1)
        share *= memory.relevance(ahead)
        shift = (share * own.shift)[:, None]
        stretch = 1 + (share * np.expm1(own.log_stretch))[:, None]
        change = shift * size + (stretch - 1) * (fitted - centre)
        table = fitted + np.where(shift > 0, usual.usual_share, 1) * change
        keeps_floor = (fitted <= lower) & (own.at_floor[:, None] > _RARELY)
        return cls(np.where(keeps_floor, fitted, table), shift, centre, size, spread, mean, lower)

    def terms(self, outcomes: Array, own_share: Array, is_evidence: Mask, age: Array) -> Array:
        """To be added up by series: all rows' weight and shift; then the weight and figures of those in evidence.

        The mean of many rows is set beside the fit's mean, and not its median.
        """
        share = own_share * is_evidence
        residuals = (outcomes - self.mean - share * (self.centre - self.mean)) / self.size
        variances = share * (_DEVIATION * self.spread / self.size) ** 2
        figures = residuals.clip(-_FAR, _FAR), variances, outcomes <= self.lower, self.lower >= 0, age
        return np.hstack([own_share, own_share * self.shift, share, share * np.hstack(figures)])


def begun(dimensions: int) -> dict[str, Array]:
    """`wander` is the usual deviation of a window's median, over `noise`: for a series, and for the pool."""
    return {"pool shifts": np.zeros((dimensions, WIDTH)), "wander": np.full((2, dimensions), _MEDIAN_NOISE)}


def of_rows(state: State, numbers: Array) -> Shifts:
    return Shifts.of(numbers).or_pool(Shifts.of(state["pool shifts"]))


@frozen(eq=False)
class Learnt:
    state: dict[str, Array]
    own: Shifts
    changed: Mask
    """(m,): whether each series' shift did."""
    is_current: Mask
    """(m,): whether each series' rows were forecast with about the shift that it now has."""
    calm: Array
    """(m,): see `Shifts.calm`. No series is calmer than the pool."""
    mean_calm: float
    """Of the series that have rows."""
    shared: Array
    """(m,): how far each series speaks for the pool. One in a shock does so only if most others are in one."""
    active: int
    """How many series have rows in the latest period."""


def learn(state: State, numbers: Array, terms: Array, elapsed: float) -> Learnt:
    """`numbers` and `terms` have a row for each series and dimension."""
    pool = Shifts.of(state["pool shifts"])
    dimensions = len(state["pool shifts"])
    own = Shifts.of(numbers).or_pool(pool)
    wander = np.tile(state["wander"][0], len(numbers) // dimensions)
    pool_wander = state["wander"][1]
    mass = terms[:, 2]
    residual, variance, at_floor, is_amount, age = _ratio(terms[:, 3:], terms[:, [2]], 0.0).T
    own, is_fresh = _entered(own, mass > 0, residual, np.sqrt(_ratio(variance, mass, 0.0)), at_floor, age, elapsed)

    present = (mass > 0).reshape(-1, dimensions)
    count = present.sum(axis=0)
    pooled = [_median_of(each.reshape(-1, dimensions), present) for each in (residual, own.noise, at_floor, age)]
    pool, is_pool_fresh = _entered(pool, count > 0, pooled[0], pooled[1], pooled[2], pooled[3], elapsed)
    is_pool_amount = is_amount.reshape(-1, dimensions).any(axis=0)

    medians = _median(own.window)
    pool_medians = _median(pool.window)
    new_pool = _revised(pool, pool_medians, is_pool_fresh, pool_wander, is_pool_amount)
    new_own = _revised(own, medians, is_fresh, wander, is_amount > 0)
    if (new_pool.shift != pool.shift).any():
        new_own = _with_pool(own, new_own, pool, new_pool, wander)
    wandered = [
        _wandered(state["wander"][0], own, medians, is_fresh),
        _wandered(pool_wander, pool, pool_medians, is_pool_fresh),
    ]
    new = {"pool shifts": new_pool.numbers, "wander": np.array(wandered)}
    has_rows = terms[:, 0] > 0
    is_current = np.abs(_ratio(terms[:, 1], terms[:, 0], 0.0) - new_own.shift) <= new_own.noise / 2 + 1e-9
    typical = own.calm(wander, _UNTYPICAL)
    shocked = (1 - typical[has_rows]).sum() / max(1, has_rows.sum())
    calm = np.minimum(own.calm(wander), pool.calm(pool_wander).min())
    active = max(1, int(np.sum(new_own.idle <= 0)), int(has_rows.sum()))
    mean_calm = float(calm[has_rows].sum() / max(1, has_rows.sum()))
    shared = np.maximum(typical, shocked**2)
    return Learnt(new, new_own, new_own.shift != own.shift, is_current, calm, mean_calm, shared, active)


def _entered(
    old: Shifts, present: Mask, residual: Array, noise: Array, at_floor: Array, age: Array, elapsed: float
) -> tuple[Shifts, Mask]:
    """With a new residual for each one that is `present` at a time later than its latest; and which those are."""
    idle = old.idle + elapsed
    is_fresh = present & ((age < idle) | (old.noise == 0))
    window = np.where(is_fresh[:, None], np.column_stack([residual, old.window[:, :-1]]), old.window)
    noise = np.where(old.noise == 0, noise, old.noise + is_fresh * _RECENT_RATE * (noise - old.noise))
    at_floor = old.at_floor + is_fresh * _RECENT_RATE * (at_floor - old.at_floor)
    lasted = old.lasted + is_fresh * (old.lasted > 0)
    return Shifts(window, noise, np.where(is_fresh, age, idle), old.shift, old.log_stretch, lasted, at_floor), is_fresh


def _revised(old: Shifts, medians: Array, is_fresh: Mask, wander: Array, is_amount: Mask) -> Shifts:
    """Leaving the fit's level takes most of a window. Coming back to it takes two periods."""
    tolerance = old.tolerance(wander)
    may_move = is_fresh & (np.abs(medians - old.shift) > tolerance)
    if not (may_move.any() or old.shift.any()):
        return old
    distances = np.abs(old.window - old.shift[:, None])
    agrees = np.abs(old.window - medians[:, None]) < distances
    moves = may_move & agrees[:, 0] & (agrees.sum(axis=1) >= _AGREEING)
    at_fit = _SIGNIFICANT * wander * old.noise
    is_back = 2 * np.abs(old.window) < distances
    is_clearly_back = is_back & (distances > _ENDING * np.sqrt(at_fit * tolerance)[:, None])
    ends = is_clearly_back[:, :_ENDED].all(axis=1) | (is_back.sum(axis=1) > WINDOW / 2) & is_back[:, 0]
    ends = is_fresh & (ends | moves & (np.abs(medians) < at_fit / 2))

    shift = old.shift.copy()
    log_stretch = old.log_stretch.copy()
    lasted = old.lasted.copy()
    if moves.any():
        level = medians[moves]
        most = _GROWTH * (1 + np.abs(shift[moves])) - 1
        shift[moves] = level.clip(-most, most)
        seen = _MAD_DEVIATION * _median(np.abs(old.window[moves] - level[:, None])) / old.noise[moves]
        log_stretch[moves] = _log_stretch(shift[moves], is_amount[moves], seen)
        goes_on = np.abs(shift[moves] - old.shift[moves]) < 2 * shift[moves] * np.sign(old.shift[moves]) / 3
        lasted[moves] = np.where(goes_on, lasted[moves], _AGREEING)
    for each in (shift, log_stretch, lasted):
        each[ends] = 0
    return evolve(old, shift=shift, log_stretch=log_stretch, lasted=lasted)


def _log_stretch(shift: Array, is_amount: Mask, seen: Array) -> Array:
    """How much wider the noise is at a new level: as amounts usually are, unless the window has `seen` otherwise."""
    usual = np.where(is_amount, (1 + shift).clip(0) ** _STRETCH_POWER, 1.0)
    believed = usual.clip(seen / _STRETCH_DOUBT, seen * _STRETCH_DOUBT)
    return np.asarray(np.log(believed.clip(_LEAST_STRETCH, _STRETCH_DOUBT * usual.clip(1))))


def _with_pool(old: Shifts, new: Shifts, old_pool: Shifts, new_pool: Shifts, wander: Array) -> Shifts:
    """A series takes the pool's new shift, which is less noisy than its own, unless its residuals speak against it."""
    repeats = len(old.shift) // len(old_pool.shift)
    before, after, lasted = (np.tile(each, repeats) for each in (old_pool.shift, new_pool.shift, new_pool.lasted))
    recent = np.where(lasted > 0, _median(old.window), old.window[:, :_ENDED].mean(axis=1))
    tolerance = old.tolerance(wander)
    has_own = new.shift != old.shift
    is_near = np.abs(new.shift - after) < tolerance
    is_tied = np.abs(old.shift - before) < tolerance
    is_likely = np.abs(recent - after) < np.abs(recent - old.shift) + tolerance / 2
    follows = (before != after) & np.where(has_own, is_near, is_tied & is_likely)
    # The pool's own noise says nothing of a series', so an amount gets the usual stretch.
    usual = np.log(((1 + after).clip(0) ** _STRETCH_POWER).clip(_LEAST_STRETCH))
    log_stretch = np.where(has_own, new.log_stretch, memory.agreed(usual, np.tile(new_pool.log_stretch, repeats)))
    return evolve(
        new,
        shift=np.where(follows, after, new.shift),
        log_stretch=np.where(follows, log_stretch * (lasted > 0), new.log_stretch),
        lasted=np.where(follows, lasted, new.lasted),
    )


def _wandered(wander: Array, shifts: Shifts, medians: Array, is_fresh: Mask) -> Array:
    """Where errors last by nature, as the weather's do, it takes more to call a shift. (d,), from all its series."""
    deviations = _ratio(_DEVIATION * np.abs(medians - shifts.shift), shifts.tolerance(1 / _SIGNIFICANT), 0.0)
    deviations = np.minimum(deviations.reshape(-1, len(wander)), _SIGNIFICANT * wander) - wander
    counted = is_fresh.reshape(-1, len(wander))
    change = (deviations * counted).sum(axis=0) / counted.sum(axis=0).clip(1)
    return np.asarray(np.maximum(wander + _WANDER_RATE * change, _MEDIAN_NOISE))


def _median(window: Array) -> Array:
    rising = np.sort(window, axis=1)
    return np.asarray((rising[:, WINDOW // 2 - 1] + rising[:, WINDOW // 2]) / 2)


def _median_of(values: Array, present: Mask) -> Array:
    """Of each column's entries that are present, or zero."""
    count = present.sum(axis=0)
    columns = np.arange(values.shape[1])
    rising = np.sort(np.where(present, values, _FAR), axis=0)
    return np.asarray((rising[(count - 1) // 2, columns] + rising[count // 2, columns]) / 2 * (count > 0))


def _ratio(part: Array, whole: Array, otherwise: float) -> Array:
    return np.asarray(np.divide(part, whole, out=np.full(part.shape, otherwise), where=whole > 0))
