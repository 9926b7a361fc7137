"""Where a model places new rows on their paths."""

from collections.abc import Sequence

import numpy as np
from attrs import evolve

from deccal.core.arrays import Indices, first
from deccal.core.breaches import widened
from deccal.core.errors import ROW_FIRST, InputError
from deccal.core.support import Support
from deccal.data.calendar import Calendar
from deccal.data.keys import Keys
from deccal.data.known import Known
from deccal.forecasts.paths.layout import Places, Source
from deccal.models.fitting.fitted import Fitted


def places_on_paths(
    fits: Sequence[Fitted],
    supports: Sequence[Support | None],
    which: Indices,
    known: Known,
    by: Keys | None,
    calendar: Calendar | None,
) -> Places:
    """`which` is each row's fit; the pooled one comes first. Without series, each value of `by` is a series."""
    if fits[0].paths is None:
        is_number = fits[0].domain.kind == "number"
        raise InputError(
            "The model has learnt no paths. Fit it with a time and an origin, on forecasts of several horizons."
            if is_number
            else f"Paths are of numbers, and this model is for {fits[0].domain}. Fit one on a row for each period.",
            code="no-paths",
        )
    if known.horizon is None or calendar is None:
        raise InputError("Paths need each row's time, to put the rows in order. Give the time.", code="no-paths")
    if (gaps := np.isnan(known.horizon)).any():
        message = f"{ROW_FIRST} has no time, and so no place on a path. Fill it in, or leave the row out."
        raise InputError(message, first(gaps), code="missing-value", role="time")
    series = next((each for each in (known.series, by) if each is not None), np.full(len(which), None))
    period = (known.horizon - fits[0].paths.first).clip(max=2**31).astype(np.intp)
    sources = [Source(each.paths or fits[0].paths, own) for each, own in zip(fits, supports, strict=True)]
    origin = np.full(len(which), np.nan) if known.origin is None else known.origin
    places = Places(
        series, np.nan_to_num(origin, nan=calendar.last), period, which, np.zeros(len(which)), sources, calendar.dated
    )
    # A path gets the pooled dependence if its rows have several fits, or if its own fit saw other horizons.
    path, heads = places.paths()
    spans = np.array([(each.paths.first, each.paths.periods) if each.paths else (0, 0) for each in fits])
    is_own = (np.bincount(path, which != which[heads][path])[path] == 0) & (spans == spans[0]).all(axis=1)[which]
    source, strength = np.where(is_own, which, 0), np.zeros(len(which))
    for index in np.unique(source):
        if (vocabulary := fits[index].coding.series) is not None:
            strength[source == index] = sources[index].dependence.strength(vocabulary.codes(series[source == index]))
    return evolve(places, source=source, strength=strength)


def with_breaches(places: Places, flags: Indices) -> Places:
    """A path's support gives way to the breaches, (n,), of any of its rows."""
    path, heads = places.paths()
    of_paths = np.zeros(len(heads), np.intp)
    np.bitwise_or.at(of_paths, path, flags)
    pairs, source = np.unique(np.c_[places.source, of_paths[path]], axis=0, return_inverse=True)
    own = [places.sources[place] for place in pairs[:, 0]]
    sources = [evolve(each, support=widened(each.support, pair[1:])) for each, pair in zip(own, pairs, strict=True)]
    return evolve(places, source=source.ravel(), sources=sources)
