"""Warnings of rows that are unlike any that their fit saw."""

from typing import cast

import numpy as np

from deccal.core.arrays import Mask, first
from deccal.core.errors import BY, COUNT, NAMES, PLURAL, ROW, ROWS, TOTAL, warn
from deccal.data.coding import Vocabulary, as_keys, lookalikes
from deccal.data.dating import series_of
from deccal.data.keys import Keys, are_missing
from deccal.forecasts.inner import selected
from deccal.forecasts.reach import outside_reach
from deccal.models.serving import Served
from deccal.models.stages.by import fit_of_each
from deccal.models.stages.support import Bounds
from deccal.models.stages.tracking.stage import knows_series


def warn_of_unseen_values(served: Served) -> None:
    """Of values of `by`, categories, series and forecasts that are unlike any that the rows' fit saw."""
    batch = served.batch
    coding = served.contents.coding
    present = ~batch.forecast.missing
    if batch.by is not None:
        _warn_of_pooled(batch.by[present & (fit_of_each(batch) == 0)])
    for name, vocabulary in coding.categorical.items():
        words = (
            f"The context column {name!r} has a category that calibration never saw in {ROWS}, where it has no effect"
        )
        _warn_of_new(as_keys(name, batch.context[name])[present], vocabulary, words, "context")
    if coding.series is not None and batch.series is not None:
        _warn_of_new_series(batch.series, coding.series, present & ~knows_series(batch))
    if len(batch):
        _warn_beyond_reach(served)


def _warn_of_pooled(keys: Keys) -> None:
    if len(keys):
        message = f"The pooled fit serves {ROWS} whose value of {BY} has no fit of its own: {NAMES}."
        warn(message, code="pooled-fit", role="by", count=len(keys), names=tuple(dict.fromkeys(keys)))


def _warn_of_new_series(series: Keys, vocabulary: Vocabulary, untracked: Mask) -> None:
    words = f"A series that calibration never saw gets the pool's centre, spread and shape in {ROWS}"
    _warn_of_new(series[untracked], vocabulary, words, "series")
    blank = untracked & are_missing(series)
    if blank.any():
        message = f"The pool's centre, spread and shape serve {ROWS} whose series is missing, the first in {ROW}."
        warn(message, first(blank), code="no-series", role="series", count=int(blank.sum()))


def _warn_of_new(keys: Keys, vocabulary: Vocabulary, words: str, role: str) -> None:
    new = [key for key in keys[vocabulary.codes(keys) < 0].tolist() if key is not None]
    if new:
        names = tuple(dict.fromkeys(new))
        respelt = set(names) & set(lookalikes([*vocabulary.keys, *names]))
        hint = " (a known one differs only in case or padding)" if respelt else ""
        warn(
            f"{words}{hint}: {NAMES}.",
            code=f"new-{'series' if role == 'series' else 'category'}",
            role=role,
            count=len(new),
            names=names,
        )


def _warn_beyond_reach(served: Served) -> None:
    batch = served.batch
    bounds = [fit.find(Bounds) for fit in served.fits]
    if bounds[0] is None or bounds[0].reach is None:
        return
    reaches = np.array([cast(Bounds, each).reach for each in bounds])
    fits = fit_of_each(batch)
    beyond = np.full(len(batch), -1)
    if len(bounds) == 1:
        beyond = outside_reach(batch.forecast, reaches[0], served.order)
    else:
        for fit in np.unique(fits):
            rows = np.flatnonzero(fits == fit)
            beyond[rows] = outside_reach(selected(batch.forecast, rows), reaches[fit], served.order)
    outside = beyond >= 0
    if outside.any():
        row = first(outside)
        spans = [f"{low:.6g} to {high:.6g}" for low, high in reaches[fits[row]].T]
        classes = served.contents.domain.classes
        ranges = f"{spans[beyond[row]]} for the class {classes[beyond[row]]!r}" if classes else ", ".join(spans[:4])
        keys = series_of(batch)
        names = () if keys is None else tuple(dict.fromkeys(keys[outside]))
        message = (
            f"{COUNT} forecast{PLURAL} of {TOTAL} fell outside the calibration range ({ranges}), the first in {ROW}. "
            "Results follow the forecast there, and no past row shows that they are right. Check its unit and scale."
        )
        if names:
            message += f" The series are {NAMES}."
        warn(
            message, row, code="beyond-range", role="forecast", count=int(outside.sum()), total=len(batch), names=names
        )
