"""From the user's losses, which are code, to their stand-ins."""

from collections.abc import Sequence
from functools import partial
from typing import cast

import numpy as np
from numpy.random import Generator

from deccal.core.arrays import Array, Indices, at_most
from deccal.core.support import Support, infer_support
from deccal.data.batch import Batch
from deccal.deciding.losses import Continuum, Loss
from deccal.deciding.spread import spread_of
from deccal.forecasts.inner import atoms_of, means_of, selected
from deccal.models.stages.promises.network import Network
from deccal.models.stages.promises.stand_ins import AmongActions, AtQuantile, StandIn
from deccal.models.stages.promises.table import Table

STEPS = 2000
"""In which a network learns a loss."""
_LEVELS_UNDER_LIMITS = (0.5, 0.8, 0.95)  # where a limit moves each row's quantile in its own way
_POINTS = 20_000
_TYPICAL_POINTS = 1000
_FORECAST_ROWS = 500
_MOST_ACTIONS = 64
_POOLED_OUTCOMES = (1, 4, 16)


def stand_ins(losses: Sequence[Loss], sample: Batch, rng: Generator, steps: int = STEPS) -> tuple[StandIn, ...]:
    """One for each resolved loss, or a few if its costs differ by row. Those must line up with the `sample`."""
    found = list[StandIn]()
    for loss in losses:
        if loss.continuum is not None:
            found += _at_quantiles(loss)
        else:
            found += [_among_actions(each, sample, steps, rng) for each in spread_of(loss)]
    return tuple(found)


def _at_quantiles(loss: Loss) -> list[AtQuantile]:
    by_level = dict[float, AtQuantile]()
    for each in spread_of(loss):
        continuum = cast(Continuum, each.continuum)
        own = float(np.asarray(continuum.level(each.parameters)))
        service = each.limits.values.get("service")
        levels: Sequence[float] = [own]
        if service is not None:
            levels = [float(service) if each.limits.ignores_costs else max(float(service), own)]
        elif each.limits:
            levels = _LEVELS_UNDER_LIMITS
        for level in levels:
            name = each.name if len(levels) == 1 else f"{each.name} at the level {level:g}"
            by_level.setdefault(level, AtQuantile(name, level, _unit_costs(each)))
    return list(by_level.values())


def _unit_costs(loss: Loss) -> float:
    if loss.stock is not None:
        stock = loss.stock(loss.parameters)
        return float(np.asarray(stock.under + stock.over))
    return float(
        cast(Continuum, loss.continuum).cost(np.array([1.0, 2.0]), np.array([2.0, 1.0]), loss.parameters).sum()
    )


def _among_actions(loss: Loss, sample: Batch, steps: int, rng: Generator) -> AmongActions:
    domain = sample.forecast.domain
    typical = sample.outcomes[at_most(_TYPICAL_POINTS, len(sample))]
    function = partial(_losses_of, loss, sample, _useful_actions(loss, sample, typical, rng))
    losses: Table | Network
    if domain.classes:
        typical = np.arange(len(domain.classes), dtype=np.float64)[:, None]
        losses = Table(typical[:, 0], function(typical))
    elif domain.is_number:
        losses = Table.fit(function, _range_of(sample.outcomes))
    else:
        points = _likely_outcomes(sample, rng)
        losses = Network.fit(points, function(points), steps, rng)
    return AmongActions.of(loss.name, losses, typical)


def _losses_of(loss: Loss, sample: Batch, actions: Indices, points: Array) -> Array:
    parts = np.array_split(points, 1 + len(points) // _TYPICAL_POINTS)  # all actions at all points may be too many
    return np.concatenate([loss.table(sample.forecast.domain, part)[:, actions] for part in parts])


def _useful_actions(loss: Loss, sample: Batch, typical: Array, rng: Generator) -> Indices:
    """All of them, or if they are many, some that are best for a few typical outcomes together."""
    if len(loss.actions) <= _MOST_ACTIONS:
        return np.arange(len(loss.actions))
    table = loss.table(sample.forecast.domain, typical)
    draws = (rng.integers(len(table), size=(_MOST_ACTIONS, count)) for count in _POOLED_OUTCOMES)
    hedged = [table[rows].sum(axis=1).argmin(axis=1) for rows in draws]
    best = np.unique(np.concatenate([table.argmin(axis=1), *hedged]))
    return best[at_most(_MOST_ACTIONS, len(best))]


def _range_of(outcomes: Array) -> Support:
    """Where a loss is surely defined. Its ends are rounded inwards, so that they are no row's own."""
    low = outcomes.min(axis=0)
    high = outcomes.max(axis=0)
    step = infer_support(outcomes).step
    grain = np.maximum(step, 10 ** np.floor(np.log10(np.where(high > low, high - low, 1)) - 2))
    grain = np.where(step > 0, np.ceil(grain / np.where(step > 0, step, 1)) * step, grain)
    inner = np.ceil(low / grain) * grain
    return Support(np.minimum(inner, high), np.maximum(np.floor(high / grain) * grain, np.minimum(inner, high)), step)


def _likely_outcomes(sample: Batch, rng: Generator) -> Array:
    """Outcomes, the forecasts' own atoms, and where they can be added, one row's forecast with another's error."""
    some = selected(sample.forecast, at_most(_FORECAST_ROWS, len(sample)))
    atoms = atoms_of(some).scenarios().flat().points(_POINTS // 4, rng)
    outcomes = sample.outcomes[rng.integers(len(sample), size=_POINTS // 4)]
    if not sample.kind.has_size:
        return np.concatenate([outcomes, outcomes, atoms])
    means = means_of(sample.forecast)
    first, second = rng.integers(len(sample), size=(2, _POINTS))
    moved = np.r_[atoms, means[first] + (sample.outcomes - means)[second]]
    return np.concatenate([outcomes, _range_of(sample.outcomes).snap(moved)])
