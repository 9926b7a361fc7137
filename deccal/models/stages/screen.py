"""Wild values, which stand so far apart from all others that they are taken for mistakes.

A heavy tail thins out gradually, and a mistake leaves a gap. So every test here looks for a gap, and none for a size.
"""

from collections.abc import Callable
from typing import cast

import numpy as np
from attrs import evolve, frozen
from numpy.random import Generator

from deccal.assembly.assemble import Assembly
from deccal.core.arrays import Array, Indices, Mask, any_along
from deccal.core.atoms import Atoms
from deccal.core.averaged import Averaged
from deccal.core.errors import ROW, counted, warn
from deccal.data.batch import Batch
from deccal.data.keyed import Keyed, keyed
from deccal.data.rows import Rows, count
from deccal.forecasts.inner import means_of
from deccal.protocols import Fit, Inner, Task

_FEW = 5  # rows, which need less of a gap than many do
_MOST_WILD_SHARE = 0.2
_NEIGHBOURS = 8
_GAP_RATIO = 3  # a wild value lies this many times further out than the next,
_GAP_SPACINGS = 20  # and this many spans of its neighbours beyond it
_UNFORESEEN = 0.9  # the share of a wild row's size that its error makes up
_WRONG_UNIT = 50  # times their usual size: many scattered outcomes that are smaller may be real, as in promotions
_WRONG_PERIOD = 6  # the same for a whole period,
_FEW_PERIODS = 2  # if no more than these are so: more may be a season
_PERIOD_ROWS = 3  # the fewest that make a period
_EPISODE_PERIODS = 5  # the fewest in which wild outcomes can be seen to come together
_MOST_EPISODE_SHARE = 1 / 3
_NO_CHANCE = 1e-6  # that all of a period's rows have one class
_BLOWN_UP = 5  # times the largest outcome of its series, and times its usual forecast

_Test = Callable[[Batch], Mask]


@frozen
class ScreenStage:
    """Leaves wild rows out of the fit of the stages before it."""

    def fit(self, task: Task, inner: Inner, /) -> tuple[Fit, None]:
        if not task.need(Assembly).outcome.keep_wild:
            rows, sample = without_wild(task.rows, task.sample, task.rng)
            task = evolve(task, rows=rows, sample=sample)
        return inner(task), None

    def apply(self, state: None, raw: Atoms, batch: Batch, inner: Fit, /) -> Averaged:
        return inner.averaged(raw, batch)


def without_wild(rows: Rows[Batch], sample: Batch, rng: Generator) -> tuple[Rows[Batch], Batch]:
    """Leave out outcomes in a wrong unit, forecasts that blew up, and a few rows whose errors stand apart.

    Of classes, leave out an episode in which every row had the same one.
    """
    if sample.kind.has_size:
        finders = [_wrong_units, _blown_up_forecasts, _stray_errors]
    else:
        finders = [_stuck_class] if sample.forecast.classes and sample.time is not None else []
    if not finders or len(sample) < 4 * _NEIGHBOURS:
        return rows, sample
    tests = list[_Test]()
    rows = rows.update(_identified)
    kept = rows
    sample = _identified(sample)
    for find in finders:
        tests.append(find(kept, sample))
        kept = kept.update(_without(tests[-1]))
        sample = _without(tests[-1])(sample)
    wild_rows = count(rows) - count(kept)
    if wild_rows:
        wild = rows.update(lambda block: block.take(np.logical_or.reduce([test(block) for test in tests])))
        _warn_of_wild(cast(Batch, wild.draw(_FEW, rng)), wild_rows)
    return kept, sample


def _identified(batch: Batch) -> Batch:
    """Hashing the series is slow, so it is done once."""
    return evolve(batch, ids=batch.tracked)


def _without(test: _Test) -> Callable[[Batch], Batch]:
    return lambda block: block.take(~test(block))


def _warn_of_wild(some: Batch, total: int) -> None:
    others = "".join(f", and one with the outcome {each.squeeze()}" for each in some.outcomes[1:])
    warn(
        f"Left out {counted(total, 'wild row')}, whose outcome or forecast lies far beyond all others: "
        f"{ROW} (outcome {some.outcomes[0].squeeze()}){others}. Correct the data, "
        "or set outcome.keep_wild = true if it is real.",
        int(some.row[0]),
        code="wild-rows",
        role="outcomes",
        count=total,
    )


def _wrong_units(rows: Rows[Batch], sample: Batch) -> _Test:
    """Outcomes far above both their forecast and what their series usually has, in one period or scattered.

    Zeros have no unit, and are left out of the comparison. Otherwise every insurance claim would stand apart.
    """
    sizes = _SeriesSizes(rows)

    def multiples(block: Batch) -> Array:
        usual = np.maximum(sizes.usual_outcome(block), np.abs(means_of(block.forecast)))
        return cast(Array, np.divide(np.abs(block.outcomes), usual, out=np.zeros_like(usual), where=usual > 0))

    found = multiples(sample)
    nonzero = [column[column > 0] for column in found.T]
    fences = np.array([_far_fence(each, _most_of(each), _WRONG_UNIT) for each in nonzero])
    if sample.time is not None:
        fences = np.minimum(fences, [_episode_fence(sample.time, column) for column in found.T])
    # Outcomes that the forecasts allow for in total are real, however rare.
    expected = np.abs(means_of(sample.forecast)).sum(axis=0)
    with_them = np.abs(sample.outcomes).sum(axis=0)
    without_them = (np.abs(sample.outcomes) * (found <= fences)).sum(axis=0)
    fences[expected**2 > with_them * without_them] = np.inf
    times = _wrong_periods(sample, found)

    def is_wild(block: Batch) -> Mask:
        wild = any_along(multiples(block) > fences)
        return wild if block.time is None else wild | np.isin(block.time, times)

    return is_wild


def _episode_fence(time: Array, multiples: Array) -> float:
    """The fence beyond which outcomes belong to one or two episodes, such as a rush. Those are the tracker's work."""
    nonzero = multiples[multiples > 0]
    fence = _far_fence(nonzero, int(_MOST_EPISODE_SHARE * len(nonzero)), _WRONG_PERIOD)
    periods = np.searchsorted(np.unique(time), np.unique(time[multiples > fence]))
    return fence if _are_episodes(periods) else np.inf


def _are_episodes(periods: Indices) -> bool:
    """Whether these sorted numbers of periods come together, in one or two runs."""
    if len(periods) < _EPISODE_PERIODS:
        return False
    span = periods[-1] - periods[0] - np.diff(periods).max()  # without the time between two episodes
    return bool(span < 2 * len(periods))


def _stuck_class(_: Rows[Batch], sample: Batch) -> _Test:
    """Episodes in which all rows had one class, which neither their forecasts nor the other periods allow for."""
    times, period, sizes = np.unique(cast(Array, sample.time), return_inverse=True, return_counts=True)
    labels = sample.outcomes[:, 0].astype(np.intp)
    probabilities = sample.forecast.probabilities()
    label = np.zeros(len(times), np.intp)
    label[period] = labels  # that of any one row
    is_uniform = np.bincount(period, labels == label[period]) == sizes
    others = labels[~is_uniform[period]]
    usual = np.bincount(others, minlength=probabilities.shape[1])[label] / max(1, len(others))
    said = np.bincount(period, probabilities[np.arange(len(labels)), labels]) / sizes
    stuck = np.flatnonzero(is_uniform & (np.maximum(usual, said) ** sizes < _NO_CHANCE))
    is_episode = len(stuck) <= _MOST_EPISODE_SHARE * len(times) and _are_episodes(stuck)
    wild_times = times[stuck] if is_episode else times[:0]
    return lambda block: np.isin(cast(Array, block.time), wild_times)


def _wrong_periods(sample: Batch, multiples: Array) -> Array:
    """The times whose outcomes are, in the geometric mean, a multiple of the usual that no other time comes near."""
    times = [np.zeros(0)]
    for column in () if sample.time is None else multiples.T:
        if not column.any():
            continue
        logs = np.log(column[column > 0])
        periods = Keyed.of([cast(Array, sample.time)[column > 0]], np.c_[np.ones(len(logs)), logs])
        periods = periods.take(periods.sums[:, 0] >= _PERIOD_ROWS)
        means = np.exp(periods.sums[:, 1] / periods.sums[:, 0])
        fence = min(_far_fence(means, _FEW_PERIODS, _WRONG_PERIOD), _far_fence(means, _most_of(means), _WRONG_UNIT))
        times.append(periods.keys[0][means > fence])
    return np.concatenate(times)


def _blown_up_forecasts(rows: Rows[Batch], sample: Batch) -> _Test:
    """Forecasts far above every outcome of their series, and far above its usual ones."""
    sizes = _SeriesSizes(rows)
    largest = sizes.largest_outcome(sample)
    least = np.array([np.median(each[each > 0]) if each.any() else np.inf for each in np.abs(sample.outcomes).T])
    # A forecaster that is always too large, as in another unit, is to be repaired and not left out.
    usual_excess = np.median(np.abs(means_of(sample.forecast)) / np.maximum(largest, least), axis=0).clip(1)

    def is_wild(block: Batch) -> Mask:
        sold = usual_excess * np.maximum(sizes.largest_outcome(block), least)
        # A short series may have had only zeros, though its forecasts are sound.
        usual = np.minimum(sizes.usual_forecast(block), _WRONG_UNIT / _BLOWN_UP * sold)
        return any_along(np.abs(means_of(block.forecast)) > _BLOWN_UP * np.maximum(sold, usual))

    return is_wild


def _stray_errors(_: Rows[Batch], sample: Batch) -> _Test:
    """A few rows whose error stands far apart from all others, and whose outcome or forecast does too."""
    middle = np.median(sample.outcomes, axis=0)

    def distances(block: Batch) -> Array:
        means = means_of(block.forecast)
        return np.abs([block.outcomes - means, block.outcomes - middle, means - middle])

    fences = np.array([[_fence(column, _FEW) for column in each.T] for each in distances(sample)])

    def is_wild(block: Batch) -> Mask:
        sizes = distances(block)
        error, outcome, forecast = sizes > fences[:, None]
        # A large series is not wild: there the forecast saw most of the size coming.
        return any_along(error & (outcome | forecast) & (sizes[0] > _UNFORESEEN * sizes[1:].max(axis=0)))

    return is_wild


def _most_of(values: Array) -> int:
    return int(_MOST_WILD_SHARE * len(values))


def _far_fence(multiples: Array, most: int, least: float) -> float:
    """As `_fence`, where the median of the wild values must also be `least` times that of the others."""
    fence = _fence(multiples, most)
    is_wild = multiples > fence
    if is_wild.any() and np.median(multiples[is_wild]) > least * np.median(multiples[~is_wild]):
        return fence
    return np.inf


def _fence(distances: Array, most: int) -> float:
    """The distance beyond which at most `most` values are wild. It widens with the tail, so heavy tails are kept."""
    if len(distances) <= most + _NEIGHBOURS:
        return np.inf
    largest = np.sort(distances)[::-1][: most + _NEIGHBOURS + 1]
    edges = largest[: most + 1]
    fences = np.maximum(_GAP_RATIO * edges, edges + _GAP_SPACINGS * (edges - largest[_NEIGHBOURS:]))
    fences[largest[_NEIGHBOURS:] == 0] = np.inf  # among so few events, none can be called wild
    broken = np.flatnonzero(edges[:-1] > fences[1:])
    return float(fences[broken[-1] + 1 if len(broken) else 0])


class _SeriesSizes:
    """How large each series' outcomes and forecasts are, in all rows. Results are (n, d).

    The usual size is the geometric mean of those that are not zero, which a few wild ones hardly move.
    """

    def __init__(self, rows: Rows[Batch]) -> None:
        figures = keyed(rows, _size_figures)
        counts, logs = figures.sums.swapaxes(0, 1)
        self._series = figures.keys[0]
        self._usual: Array = np.exp(logs / counts.clip(1)) * (counts > 0)
        self._largest = -figures.least

    def usual_outcome(self, batch: Batch) -> Array:
        return np.asarray(self._usual[self._places(batch), 0])

    def usual_forecast(self, batch: Batch) -> Array:
        return np.asarray(self._usual[self._places(batch), 1])

    def largest_outcome(self, batch: Batch) -> Array:
        return self._largest[self._places(batch)]

    def _places(self, batch: Batch) -> Indices:
        return np.searchsorted(self._series, batch.tracked).clip(max=len(self._series) - 1)


def _size_figures(block: Batch) -> Keyed:
    sizes = np.abs(np.stack([block.outcomes, means_of(block.forecast)], axis=1))
    sums = np.stack([sizes > 0, np.log(np.where(sizes > 0, sizes, 1))], axis=1)
    return Keyed.of([block.tracked], sums, -sizes[:, 0])
