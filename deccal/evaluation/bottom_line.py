"""A manager's figure over all rows, and by series and by action, in one pass."""

from collections.abc import Callable, Collection, Sequence
from functools import partial, reduce
from typing import Self, cast

import numpy as np
from attrs import evolve, frozen

from deccal.core.arrays import Array, State, added
from deccal.data.batch import Batch
from deccal.data.dating import series_of
from deccal.data.keyed import Keyed
from deccal.data.keys import blank_if_missing, hashed
from deccal.data.rows import Rows
from deccal.evaluation.evidence.uncertainty import Buckets, estimates
from deccal.evaluation.measures import Measuring
from deccal.forecasts.inner import atoms_of
from deccal.report.bottom_line import BottomLine, Part

_LARGEST = 10  # series that are kept, beside those that stand out
_PROBED = 16  # rows of a block, which show whether a forecast is a point
_EXCESS = 5  # its column in the sums


@frozen(eq=False)
class _Sums:
    """The keyed sums are of the rows, of what was said and seen and what each is a share of, and of the excess."""

    noise: State
    actions: Keyed
    series: Keyed | None

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        series = [each.series for each in parts if each.series is not None]
        noise = reduce(added, (each.noise for each in parts))
        return cls(noise, Keyed.join([each.actions for each in parts]), Keyed.join(series) if series else None)


def bottom_line(
    rows: Rows[Batch], view: Callable[[Batch], Batch], how: Measuring, buckets: Buckets, named: Collection[str] = ()
) -> BottomLine:
    """Of complete rows. `view` picks a block's forecast, and `named` are the series that a test has found."""
    sums = cast(_Sums, rows.fold(partial(_sums, view, how, buckets), _Sums.join))
    totals = sums.actions.sums.sum(axis=0)
    whole = _part("", totals)
    weight, given_weight, variance = sums.noise["weights"]

    # A rare event may not come at all, and then the rows understate the noise. So the forecast's own is the least.
    (excess,) = estimates(sums.noise, "excess")
    margin = evolve(excess, error=max(excess.error, float(np.sqrt(variance) / weight))).margin(0.975)
    margin = margin * weight / totals[4] if totals[4] > 0 else np.inf
    difference = whole.realised - whole.promised

    unit = given_weight / weight
    names = [how.bins.names[place] for place in sums.actions.keys[0]]
    series = () if sums.series is None else _largest(cast(Sequence[str], sums.series.labels), sums.series, unit, named)
    return BottomLine(
        measure=how.measure,
        subject=how.subject,
        is_stated=how.is_stated,
        asked=how.asked,
        is_point=not sums.noise["has spread"].any(),
        promised=whole.promised,
        realised=whole.realised,
        interval=(float(difference - margin), float(difference + margin)),
        rows=whole.rows,
        weight=float(given_weight),
        excess=float(whole.excess * unit),
        series=series,
        actions=_largest(names, sums.actions, unit, ()),
    )


def _sums(view: Callable[[Batch], Batch], how: Measuring, buckets: Buckets, block: Batch) -> _Sums:
    batch = view(block)
    figures = how.figures(batch)
    said, said_of, seen, seen_of = np.broadcast_arrays(figures.said, figures.said_of, figures.seen, figures.seen_of)
    rates = np.divide(said, said_of, out=np.ones(len(batch)), where=said_of > 0)
    excess = seen - rates * seen_of
    weights = batch.weights
    columns = np.c_[np.ones(len(batch)), weights[:, None] * np.c_[said, said_of, seen, seen_of, excess]]
    variance = weights**2 @ (said * (1 - said)).clip(min=0) if how.measure in ("service", "frequency") else 0.0
    noise = {
        **buckets.sums(batch, excess, "excess"),
        "weights": np.array([weights.sum(), weights.sum() * batch.weight_unit, variance]),
        "has spread": np.array([_has_spread(batch)], np.float64),
    }
    keys = series_of(batch)
    series = None
    if keys is not None:
        keys = blank_if_missing(keys)
        series = Keyed.of([hashed(keys)], columns, labels=keys)
    return _Sums(noise, Keyed.of([how.bins(figures.action)], columns), series)


def _has_spread(batch: Batch) -> bool:
    """Only amounts are forecast by a point: one atom of another kind may stand for chances."""
    return not batch.kind.has_size or bool(atoms_of(batch.take(slice(_PROBED)).forecast).weights.max(axis=1).min() < 1)


def _largest(names: Sequence[str], keyed: Keyed, unit: float, named: Collection[str]) -> tuple[Part, ...]:
    """`unit` turns weights back into the user's."""
    order = np.argsort(-np.abs(keyed.sums[:, _EXCESS]), kind="stable")
    kept = [place for rank, place in enumerate(order.tolist()) if rank < _LARGEST or names[place] in named]
    parts = (_part(str(names[place]), keyed.sums[place]) for place in kept)
    return tuple(evolve(each, excess=float(each.excess * unit), stands_out=each.name in named) for each in parts)


def _part(name: str, sums: Array) -> Part:
    rows, said, said_of, seen, seen_of, excess = sums.tolist()
    # Where there was no demand, all of it was met.
    return Part(name, round(rows), said / said_of if said_of else 1.0, seen / seen_of if seen_of else 1.0, excess)
