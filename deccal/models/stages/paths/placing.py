"""Where a model places new rows on their paths."""

from collections.abc import Sequence
from typing import cast

import numpy as np
from attrs import evolve

from deccal.core.arrays import Indices, first
from deccal.core.breaches import widened
from deccal.core.errors import ROW_FIRST, InputError
from deccal.data.batch import Batch
from deccal.data.calendar import Calendar
from deccal.data.coding import Coding
from deccal.data.path_steps import steps_along_paths
from deccal.forecasts.paths.dependence import Dependence
from deccal.forecasts.paths.layout import Places, Source
from deccal.models.stages.support import BREACHES, support_in
from deccal.protocols import Fit


def places_on_paths(fits: Sequence[Fit], which: Indices, batch: Batch, is_tracked: bool) -> Places:
    """`which` is each row's fit; the pooled one comes first. Without series, each value of `by` is a series."""
    learnt = [fit.find(Dependence) for fit in fits]
    pooled = _require_paths(learnt[0], batch)
    calendar = cast(Calendar, batch.calendar)
    horizon = steps_along_paths(calendar, batch)
    series = next((each for each in (batch.series, batch.by) if each is not None), np.full(len(which), None))
    period = (horizon - pooled.first).clip(max=2**31).astype(np.intp)
    sources = [
        Source(own or pooled, support_in(fit) if fit.summary.changed or is_tracked else None)
        for fit, own in zip(fits, learnt, strict=True)
    ]
    origin = np.full(len(which), np.nan) if batch.origin is None else batch.origin
    origin = np.nan_to_num(origin, nan=calendar.last)
    places = Places(series, origin, period, which, np.zeros(len(which)), sources, calendar.dated)

    # A path gets the pooled dependence if its rows have several fits, or if its own fit saw other horizons.
    path, heads = places.paths()
    spans = np.array([(each.first, each.periods) if each else (0, 0) for each in learnt])
    is_own = (np.bincount(path, which != which[heads][path])[path] == 0) & (spans == spans[0]).all(axis=1)[which]
    source = np.where(is_own, which, 0)
    strength = np.zeros(len(which))
    for index in np.unique(source):
        vocabulary = cast(Coding, fits[index].find(Coding)).series
        if vocabulary is not None:
            strength[source == index] = sources[index].dependence.strength(vocabulary.codes(series[source == index]))
    places = evolve(places, source=source, strength=strength)
    flags = batch.marks.get(BREACHES)
    return places if flags is None or not flags.any() else _with_breaches(places, flags[:, 0])


def _require_paths(learnt: Dependence | None, batch: Batch) -> Dependence:
    domain = batch.forecast.domain
    if not domain.is_number:
        message = f"Paths are of numbers, and this model is for {domain}. Fit one on a row for each period."
        raise InputError(message, code="no-paths")
    if learnt is None:
        message = "The model has learnt no paths. Fit it with a time and an origin, on forecasts of several horizons."
        raise InputError(message, code="no-paths")
    if batch.horizon is None:
        raise InputError("Paths need each row's time, to put the rows in order. Give the time.", code="no-paths")
    gaps = np.isnan(batch.horizon)
    if gaps.any():
        message = f"{ROW_FIRST} has no time, and so no place on a path. Fill it in, or leave the row out."
        raise InputError(message, first(gaps), code="missing-value", role="time")
    return learnt


def _with_breaches(places: Places, flags: Indices) -> Places:
    """A path's support gives way to the breaches, (n,), of any of its rows."""
    path, heads = places.paths()
    of_paths = np.zeros(len(heads), np.intp)
    np.bitwise_or.at(of_paths, path, flags)
    pairs, source = np.unique(np.c_[places.source, of_paths[path]], axis=0, return_inverse=True)
    own = [places.sources[place] for place in pairs[:, 0]]
    sources = [evolve(each, support=widened(each.support, pair[1:])) for each, pair in zip(own, pairs, strict=True)]
    return evolve(places, source=source.ravel(), sources=sources)
