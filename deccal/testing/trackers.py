"""The contract of a tracker."""

from typing import cast

import numpy as np

from deccal.assembly.assemble import Configured
from deccal.assembly.config import ConfigLike
from deccal.assembly.registry import Registry
from deccal.core.arrays import Selection, added, summed_by
from deccal.engine.rounds import checked_state
from deccal.models.stages.start.started import checked_atoms
from deccal.protocols import Array, Resolved, Review, State, Tracked, Tracker, checked
from deccal.testing.asserting import purely, require, require_close, require_row_by_row
from deccal.testing.bench import Bench, run
from deccal.testing.component import reloaded
from deccal.testing.starts import summary_of

_SERIES = 3
_ELAPSED = (1.0, 1.0, 0.0, 500.0, 1.0)  # late outcomes, and a long gap


def check_tracker(
    tracker: Tracker, /, *, outcomes: object = None, config: ConfigLike = None, registry: Registry | None = None
) -> None:
    """Check that a tracker gives a sound forecast row by row, that its sums add, and that its state does not grow.

    Args:
        tracker: The component itself, which need not be registered.
        outcomes: Typical outcomes, (n,) or (n, d). By default some are made up.
        config: The partners to check it with.
        registry: Where the config's names are looked up.

    Example:
        >>> check_tracker(Registry().trackers.entry("aci").factory())
    """
    run(_check, tracker, "tracker", outcomes, config, registry)


def _check(bench: Bench) -> None:
    tracker = cast(Tracker, cast(Configured, bench.assembly.tracker).component)
    state, width = purely(tracker.begin, bench.forecast, bench.outcomes)
    own = np.zeros((_SERIES, width))
    sizes = []
    for elapsed in _ELAPSED:
        state, own = _step(tracker, bench, checked_state(state, "tracker", "begin or learn"), own, elapsed)
        sizes.append(sum(np.size(each) for each in state.values()))
    require(max(sizes) <= sizes[0], f"the state must not grow, and its sizes were {sizes}")


def _step(tracker: Tracker, bench: Bench, state: State, own: Array, elapsed: float) -> tuple[State, Array]:
    count = len(bench.forecast)
    series = np.arange(count) % _SERIES
    share = bench.weights / bench.weights.sum()
    columns = (bench.outcomes, bench.weights, np.zeros(count), share, share / np.bincount(series, share)[series])

    def rows(some: Selection) -> Tracked:
        return Tracked(
            bench.forecast.take(some),
            bench.forecast.take(some),
            own[series[some]],
            np.array([1.0, 2.0, 9.0])[series[some]],
        )

    def reviewed(some: Selection) -> Review:
        return purely(tracker.review, state, rows(some), Resolved(*(each[some] for each in columns)))

    atoms = checked_atoms(purely(tracker.apply, state, rows(slice(None))), bench.forecast, "tracker")
    require(atoms.kind == bench.domain.kind, f"apply must keep the kind {bench.domain.kind!r}")
    require_close(atoms.weights.sum(axis=1), 1.0, "the weights of each row must sum to 1")
    require_row_by_row(lambda some: summary_of(tracker.apply(state, rows(some))), count, "apply")
    again = reloaded(tracker).apply(state, rows(slice(None)))
    require_close(summary_of(again), summary_of(atoms), "it must survive saving; keep all that it learns in its state")
    whole, first, rest = (reviewed(each) for each in (slice(None), slice(count // 3), slice(count // 3, None)))
    require_close(summary_of(whole.issued), summary_of(atoms), "review must give the forecast that apply gives")
    for name, total in added(first.sums, rest.sums).items():
        require_close(total, whole.sums[name], f"the sums {name!r} must add over blocks of rows", unit=1e-6)
    terms = summed_by(series, checked(whole.terms, (count, None), "tracker", "review, as terms"), _SERIES)
    state, after = purely(tracker.learn, state, own, whole.sums, terms, elapsed)
    return state, checked(after, own.shape, "tracker", "learn, for the series")
