"""The figure that a manager is told, from the sums that a monitor keeps anyway."""

from collections.abc import Sequence

import numpy as np

from deccal.core.arrays import Array
from deccal.evaluation.monitoring.bets import Bet
from deccal.evaluation.monitoring.betting import Bettors
from deccal.evaluation.monitoring.state import Gauge
from deccal.report.moves import SERVICE

_CLEAR = 0.25  # of an event's promised rate


def gauge_of(
    bets: Sequence[Bet], bettors: Bettors, latest: Array, has_size: bool, event: int | None = None
) -> Gauge | None:
    """For numbers the service of their 90% quantiles, and else how often one event came.

    Args:
        bets: What is bet on.
        bettors: Those who do.
        latest: The sums of the periods to tell of, (3, periods, bets).
        has_size: Whether outcomes are amounts.
        event: The place of the event that an alarm tells of, if any.
    """
    sums = latest.sum(axis=1)
    periods = latest.shape[1]
    mass = bettors.mass(sums)
    if not (bettors.event.any() and mass > 0):
        return None
    seen, said, _ = sums / mass
    directions = np.array([each.direction for each in bets])
    too_low = np.flatnonzero(bettors.event & (directions == "too low"))
    if has_size:
        distances = np.abs(said[too_low] - (1 - SERVICE))
        above = too_low[np.isclose(distances, distances.min())]  # one for each dimension
        return Gauge("service", "", float(1 - said[above].mean()), float(1 - seen[above].mean()), periods)
    likeliest = np.flatnonzero(directions == "too unsure")
    events = too_low if len(too_low) else np.flatnonzero(bettors.event)
    rarest = int(events[said[events].argmin()])
    is_binary = len(too_low) == 2
    # Of two classes, the rarer one's rate says most, unless the fault is not in that.
    if is_binary and abs(seen[rarest] - said[rarest]) > _CLEAR * said[rarest]:
        event = rarest
    elif event is None:
        event = rarest if is_binary or not len(likeliest) else int(likeliest[0])
    return Gauge("frequency", bets[event].subject, float(said[event]), float(seen[event]), periods)
