"""What a forecast claimed of each row, and what came: of decision makers' losses, and of events."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from attrs import evolve, frozen

from deccal.core.arrays import Array, Indices
from deccal.core.averaged import Averaged
from deccal.core.domain import Domain
from deccal.data.batch import Batch
from deccal.deciding.losses import Loss
from deccal.deciding.realised import choices, costs_at_atoms, realised
from deccal.evaluation.auditing.events import reached
from deccal.forecasts.inner import outlooks, quantiles_of, stated_levels

_RANGES = np.array([[0, 0.1], [0, 0.5], [0.25, 0.75], [0.1, 0.9], [0.5, 1], [0.9, 1], [0, 0.002], [0.998, 1]])
_FAR_RANGES = 2  # the last of them
_TAILS = ((0, 5), (6, 7))  # their places, low and high
_DIMENSIONS = 6  # with more, the rest are taken together
_CLASSES = 30
_UNLIKELY = 0.01
_PROMISES = 4  # to show that a loss is too small it must be bounded, so each is capped at this many promises
_INSIDE = 1e-9  # a level that is met exactly counts for the forecast
_TIE = 1e-6  # an outcome this near a quantile, for its size, is on it

Kind = Literal["more", "less", "event", "far"]
"""A loss above its promise, a loss below it, an event too often, and a far tail in most of a period's rows."""


@frozen
class Bet:
    kind: Kind
    subject: str
    """The loss's name, or the event in words."""
    direction: str
    tails: tuple[int, str] | None = None
    """For one tail: how many places on the other tail's bet lies, and both as one event."""


@frozen(eq=False)
class Claims:
    bets: Sequence[Bet]
    figures: Array
    """(3, n, bets): what was seen, its mean by the forecast, and the most that it could be, where it has a bound."""


def count_bets(domain: Domain, losses: int) -> int:
    if domain.classes:
        return 2 * losses + len(_watched(len(domain.classes))) + 3
    return 2 * losses + len(_RANGES) * min(domain.dimensions, _DIMENSIONS)


def claims_of(cases: Batch, losses: Sequence[Loss], names: Sequence[str], order: Indices) -> Claims:
    """`losses` line up with the cases. For classes, `order` is the column of each of `names`."""
    stated = stated_levels(cases.forecast)
    # Between and beyond stated quantiles a forecast is deccal's own filling, so it promised no loss.
    of_losses = _of_losses(cases, losses) if stated is None else np.zeros((3, len(cases), 2 * len(losses)))
    bets = [Bet("more", each.name, "more loss") for each in losses]
    bets += [Bet("less", each.name, "less loss") for each in losses]
    events, seen, said = _of_ranges(cases, names, stated) if cases.kind.has_size else _of_classes(cases, order)
    of_events = np.stack(np.broadcast_arrays(seen, said, np.ones(1)))
    return Claims([*bets, *events], np.concatenate([of_losses, of_events], axis=2))


def _of_losses(cases: Batch, losses: Sequence[Loss]) -> Array:
    figures, domain = np.zeros((3, len(cases), 2, len(losses))), cases.forecast.domain
    for rows, outlook in outlooks(cases.forecast):
        outlook, own = evolve(outlook, averaged=Averaged.of(outlook.atoms.flat())), [loss.take(rows) for loss in losses]
        weights = outlook.atoms.weights
        for place, (loss, chosen) in enumerate(zip(own, choices(outlook, own), strict=True)):
            costs, seen = costs_at_atoms(outlook, loss, chosen), realised(domain, loss, cases.outcomes[rows], chosen)
            if costs.min() < 0:  # a gain is counted down from the best that the forecast allows
                best = np.where(weights != 0, costs, 0).min(axis=1).clip(max=0)
                costs, seen = costs - best[:, None], seen - best
            seen, said = seen.clip(min=0), np.einsum("nk,nk->n", weights, costs).clip(min=0)
            most = _PROMISES * said
            capped = np.einsum("nk,nk->n", weights, np.minimum(costs, most[:, None])).clip(0, most)
            figures[:, rows, 0, place] = seen, said, most
            figures[:, rows, 1, place] = np.minimum(seen, most), capped, most
    return figures.reshape(3, len(cases), -1)


def _of_ranges(cases: Batch, names: Sequence[str], stated: Array | None) -> tuple[list[Bet], Array, Array]:
    """Outcomes between two quantiles, for each dimension. Stated quantiles stand in for those nearest to them."""
    if stated is None:
        ranges = _RANGES
        ends = reached(cases, range(len(names)), (ranges + np.array([_INSIDE, -_INSIDE])).ravel())
        ends = np.where(np.isin(ranges.ravel(), (0, 1)), ranges.ravel(), ends)
        inside = ends[..., 1::2] - ends[..., ::2]
    else:
        inner = stated[(stated > 0) & (stated < 1)]
        inner = inner if len(inner) else np.zeros(1)
        ranges = np.where(np.isin(_RANGES, (0, 1)), _RANGES, inner[np.abs(_RANGES[..., None] - inner).argmin(axis=2)])
        gaps = cases.outcomes - quantiles_of(cases.forecast, ranges.ravel())[..., 0]
        tie = _TIE * np.abs(cases.outcomes)
        above, below = (gaps[:, ::2] > tie) | (ranges[:, 0] == 0), (gaps[:, 1::2] < -tie) | (ranges[:, 1] == 1)
        inside = (above & below & (ranges[:, 0] < ranges[:, 1]))[:, None].astype(np.float64)
    if len(names) > _DIMENSIONS:
        inside = np.concatenate([inside[:, : _DIMENSIONS - 1], inside[:, _DIMENSIONS - 1 :].mean(1, keepdims=True)], 1)
        names = [*names[: _DIMENSIONS - 1], f"an outcome from {names[_DIMENSIONS - 1]} to {names[-1]}"]
    kinds: list[Kind] = ["event" if place < len(ranges) - _FAR_RANGES else "far" for place in range(len(ranges))]
    bets = []
    for name in names:
        own = [_range(kind, name, *each) for kind, each in zip(kinds, ranges.tolist(), strict=True)]
        for low, high in _TAILS:
            both = f"{name} was outside its {100 * ranges[low, 1]:g}% to {100 * ranges[high, 0]:g}% interval"
            if ranges[low, 1] < ranges[high, 0]:
                own[low], own[high] = (
                    evolve(own[low], tails=(high - low, both)),
                    evolve(own[high], tails=(low - high, both)),
                )
        bets += own
    return bets, inside.reshape(len(cases), -1), np.tile(ranges[:, 1] - ranges[:, 0], len(names))


def _range(kind: Kind, name: str, low: float, high: float) -> Bet:
    if low == 0:
        return Bet(kind, f"{name} was below its {100 * high:g}% quantile", "too high")
    if high == 1:
        return Bet(kind, f"{name} was above its {100 * low:g}% quantile", "too low")
    return Bet(kind, f"{name} was between its {100 * low:g}% and {100 * high:g}% quantiles", "too wide")


def _of_classes(cases: Batch, order: Indices) -> tuple[list[Bet], Array, Array]:
    given, truth = cases.forecast.probabilities(), cases.outcomes[:, 0].astype(np.intp)
    watched, labels = order[_watched(len(order))], cases.forecast.domain.classes
    right, sure, unlikely = truth == given.argmax(axis=1), given.max(axis=1), given < _UNLIKELY
    seen = np.c_[truth[:, None] == watched, right, ~right, unlikely[np.arange(len(given)), truth]]
    said = np.c_[given[:, watched], sure, 1 - sure, (given * unlikely).sum(axis=1)]
    bets = [Bet("event", f"the outcome was {labels[each]}", "too low") for each in watched]
    bets += [
        Bet("event", "the likeliest class was right", "too unsure"),
        Bet("event", "the likeliest class was wrong", "too sure"),
        Bet("event", f"the outcome was a class that was given under {_UNLIKELY:.0%}", "too sure"),
    ]
    return bets, seen.astype(np.float64), said.clip(min=0)


def _watched(classes: int) -> Indices:
    return np.arange(0, classes, -(-classes // _CLASSES))
