"""Which series an update moved most.

The update's own forecasts are served twice more, as if they were for the next period: by the model before it, and by
the one after. So the comparison holds for any tracker, and across a refit. Of many series, only those are served
that are largest or were furthest off, since the others' orders move least.
"""

from functools import partial
from typing import cast

import numpy as np
from attrs import evolve

from deccal.core.arrays import Array, Indices
from deccal.core.domain import Domain, Label
from deccal.core.errors import holding
from deccal.data.batch import Batch
from deccal.data.calendar import Calendar
from deccal.data.keyed import Keyed, keyed
from deccal.data.keys import Hashes, Keys, blank_if_missing, joined_keys
from deccal.deciding.outlook import totals_of
from deccal.forecasts.calibrated import Calibrated
from deccal.forecasts.inner import outlooks
from deccal.forecasts.piece import Mixture
from deccal.models.contents import Contents
from deccal.models.history.recording import Arrival
from deccal.models.serving import Served
from deccal.report.moves import SERVICE, Cause, Move

_NAMED = 5
_SERVED_ROWS = 250
_FEWEST_SERVED = 40  # series, however many rows they have
_SLIGHTEST = 5e-4  # a move by less than this share would be shown as none
_OF_LARGEST = 0.05  # a move below this share of the largest only distracts from it
_OWN_SHARE = 0.5  # of a move in level, which a series' own surprise must reach to be called its cause
_COUNTS = 4  # the columns before a series' figures: its weight, and its rows, corrected rows and censored rows


def surprises_of(issued: Batch) -> Keyed:
    """By series, of rows with the forecasts that they were given: their count, and the sums of their spread and errors.

    With classes or labels there is an error for each.
    """
    if not _can_move(issued.forecast.domain):
        figures = np.zeros((len(issued), 0))
    elif _events(issued.forecast.domain):
        chances = issued.forecast.probabilities()
        figures = np.c_[(chances * (1 - chances)).max(axis=1), _happened(issued) - chances]
    else:
        atoms = cast(Mixture, issued.forecast).atoms
        totals = totals_of(atoms)
        mean = np.vecdot(atoms.weights, totals)
        spread = np.sqrt(np.abs(np.vecdot(atoms.weights, (totals - mean[:, None]) ** 2)))
        figures = np.c_[spread, _happened(issued)[:, 0] - mean]
    return Keyed.of([issued.tracked], np.c_[np.ones(len(issued)), figures])


def moves_of(before: Contents, later: Contents, arrival: Arrival, surprises: Keyed) -> tuple[Move, ...]:
    """The largest first. Outcomes that are neither amounts, classes nor label sets have none."""
    domain = before.domain
    if not _can_move(domain):
        return ()
    rows = arrival.rows.update(partial(_of_series, _shortlist(surprises)))
    # A task is sent the two models, and needs nothing of their rows or monitors.
    models = [evolve(each, history=None, monitor=None, earlier_monitor=None) for each in (before, later)]
    by_series = keyed(rows, partial(_sums, models[0], models[1], arrival.replacing))
    counts = by_series.sums[:, :_COUNTS]
    columns = len(_events(domain)) or 1
    figures = (by_series.sums[:, _COUNTS:] / counts[:, :1]).reshape(len(counts), -1, columns)

    old, new = figures[:, :2].swapaxes(0, 1)
    sizes = np.abs(new - old)
    is_largest = np.isclose(sizes, sizes.max(axis=1, keepdims=True), rtol=1e-6, atol=0)
    column = np.where(is_largest, old, np.inf).argmin(axis=1)  # two classes move alike, and the rarer is told of
    figures = figures[np.arange(len(figures)), :, column]
    size = sizes.max(axis=1)
    moved = np.flatnonzero(size > np.maximum(_SLIGHTEST * np.abs(figures[:, 0]), _OF_LARGEST * size.max()))
    is_refitted = later.fit.summary is not before.fit.summary
    return tuple(
        _move(
            None if by_series.labels is None else by_series.labels[place],
            str(_events(domain)[column[place]]) if _events(domain) else None,
            counts[place],
            figures[place],
            is_refitted,
        )
        for place in moved[np.argsort(-size[moved], kind="stable")[:_NAMED]]
    )


def _can_move(domain: Domain) -> bool:
    return domain.outcome_kind.has_size or bool(_events(domain))


def _events(domain: Domain) -> tuple[Label, ...]:
    """The classes or the labels, each of which has a probability."""
    return domain.classes or domain.labels


def _shortlist(surprises: Keyed) -> Hashes:
    """The series that rank highest by their spread or by their error."""
    rows = surprises.sums[:, 0]
    means = np.abs(surprises.sums[:, 1:]) / rows[:, None]
    ranks = np.argsort(np.argsort(-np.c_[means[:, 0], means[:, 1:].max(axis=1)], axis=0, kind="stable"), axis=0)
    count = max(_FEWEST_SERVED, int(_SERVED_ROWS / rows.mean()))
    return surprises.keys[0][np.argsort(ranks.min(axis=1), kind="stable")[:count]]


def _of_series(series: Hashes, batch: Batch) -> Batch:
    return batch.take(np.isin(batch.tracked, series))


def _happened(batch: Batch) -> Array:
    """Each row's total, (n, 1), or 1 for its class or each of its labels, (n, K)."""
    if batch.forecast.domain.labels:
        return batch.outcomes
    classes = len(batch.forecast.domain.classes)
    if classes:
        return np.asarray(batch.outcomes == np.arange(classes), np.float64)
    return np.asarray(batch.outcomes.sum(axis=1, keepdims=True))


def _sums(before: Contents, later: Contents, corrected: Indices, batch: Batch) -> Keyed:
    """By series: the counts, and then the weighted sums of the figures that `_move` takes."""
    calendar = cast(Calendar, later.calendar)
    origin = np.full(len(batch), calendar.last)
    coming = evolve(batch, time=origin + calendar.period, origin=origin)
    old_order, old_mean, usual_error = _served(before, coming)
    new_order, new_mean, _ = _served(later, coming)
    happened = _happened(batch)
    figures = np.hstack([old_order, new_order, old_mean, new_mean, happened, np.abs(happened - old_mean) - usual_error])
    is_censored = np.zeros(len(batch)) if batch.censored is None else ~np.isnan(batch.censored)
    counts = np.column_stack([batch.weights, np.ones(len(batch)), np.isin(batch.row, corrected), is_censored])
    return Keyed.of([batch.tracked], np.hstack([counts, figures * batch.weights[:, None]]), labels=_names(batch))


def _served(contents: Contents, batch: Batch) -> Array:
    """Each row's order, mean, and mean distance from that: (3, n, 1). For classes (3, n, K), with no order."""
    with holding():  # the update has warned of these rows
        forecast = Calibrated(batch.forecast, Served.of(contents, batch))
        if _events(forecast.domain):
            chances = forecast.probabilities()
            return np.stack([chances, chances, np.zeros_like(chances)])
        found = np.empty((3, len(batch)))
        for rows, outlook in outlooks(forecast):
            weights = outlook.atoms.weights
            mean = np.vecdot(weights, outlook.totals)
            order = outlook.total_quantiles(np.array([[SERVICE]]))[:, 0]
            found[:, rows] = order, mean, np.vecdot(weights, np.abs(outlook.totals - mean[:, None]))
        return found[..., None]


def _names(batch: Batch) -> Keys | None:
    columns = [blank_if_missing(each) for each in (batch.series, batch.by) if each is not None]
    return joined_keys(columns, "series") if len(columns) > 1 else next(iter(columns), None)


def _move(series: str | None, label: str | None, counts: Array, figures: Array, is_refitted: bool) -> Move:
    _, rows, corrected, censored = map(int, counts)
    before, after, expected, now_expected, happened, excess_error = figures.tolist()
    level = now_expected - expected
    safety = after - before - level
    cause: Cause
    if corrected:
        cause = "corrections"
    elif is_refitted:
        cause = "refit"
    elif abs(level) >= abs(safety):
        cause = "level" if (happened - expected) / level >= _OWN_SHARE else "others"
    else:
        cause = "spread" if excess_error * safety > 0 else "others"
    return Move(
        series=series,
        label=label,
        before=before,
        after=after,
        from_correction=level,
        from_safety_stock=safety,
        expected=expected,
        happened=happened,
        rows=rows,
        corrected=corrected,
        censored=censored,
        cause=cause,
    )
