"""What a forecast claimed of each row, and what came: of decision makers' losses, and of events."""

from collections.abc import Sequence

import numpy as np
from attrs import evolve, frozen

from deccal.core.arrays import Array
from deccal.core.averaged import Averaged
from deccal.data.batch import Batch
from deccal.deciding.losses import Loss
from deccal.deciding.realised import choices, costs_at_atoms, realised
from deccal.evaluation.monitoring.bets import Bet
from deccal.evaluation.monitoring.events import Watched
from deccal.forecasts.inner import outlooks, stated_levels

_CAP = 4  # times its promise. To show that a loss is too small it must be bounded


@frozen(eq=False)
class Claims:
    bets: Sequence[Bet]
    figures: Array
    """(3, n, bets): what was seen, its mean by the forecast, and the most that it could be, where it has a bound.

    A bet on "fewer" has the row's weight times the event's probability in the last place. Weighted and summed, that
    bounds the variance that the count would have among independent rows.
    """


def count_bets(losses: int, events: Watched) -> int:
    """Each loss has two: that it is more than was promised, and that it is less."""
    return 2 * losses + len(events)


def claims_of(batch: Batch, losses: Sequence[Loss], events: Watched) -> Claims:
    """`losses` line up with the batch."""
    stated = stated_levels(batch.forecast)
    # Between and beyond stated quantiles a forecast is deccal's own interpolation, so it promised no loss.
    of_losses = _of_losses(batch, losses) if stated is None else np.zeros((3, len(batch), 2 * len(losses)))
    on_more = [Bet("more", loss.name, "more loss") for loss in losses]
    on_less = [Bet("less", loss.name, "less loss") for loss in losses]
    on_events, seen, said = events.of_rows(batch, stated)
    of_events = np.stack(np.broadcast_arrays(seen, said, np.ones(1)))
    is_fewer = [bet.on == "fewer" for bet in on_events]
    of_events[2][:, is_fewer] = batch.weights[:, None] * of_events[1][:, is_fewer]
    return Claims([*on_more, *on_less, *on_events], np.concatenate([of_losses, of_events], axis=2))


def _of_losses(batch: Batch, losses: Sequence[Loss]) -> Array:
    """The figures of the bets on more loss, and then of those on less: (3, n, 2 · losses)."""
    figures = np.zeros((3, len(batch), 2, len(losses)))
    for rows, outlook in outlooks(batch.forecast):
        outlook = evolve(outlook, averaged=Averaged.of(outlook.atoms.flat()))
        own = [loss.take(rows) for loss in losses]
        weights = outlook.atoms.weights
        for place, (loss, chosen) in enumerate(zip(own, choices(outlook, own), strict=True)):
            costs = costs_at_atoms(outlook, loss, chosen)
            seen = realised(batch.forecast.domain, loss, batch.outcomes[rows], chosen)
            if costs.min() < 0:  # a gain is counted down from the best that the forecast allows
                best = np.where(weights != 0, costs, 0).min(axis=1).clip(max=0)
                costs = costs - best[:, None]
                seen = seen - best
            seen = seen.clip(min=0)
            said = np.einsum("nk,nk->n", weights, costs).clip(min=0)
            most = _CAP * said
            capped = np.einsum("nk,nk->n", weights, np.minimum(costs, most[:, None])).clip(0, most)
            figures[:, rows, 0, place] = seen, said, most
            figures[:, rows, 1, place] = np.minimum(seen, most), capped, most
    return figures.reshape(3, len(batch), -1)
