"""Warnings of rows that are unlike any that their fit saw."""

from collections.abc import Iterable, Mapping
from typing import cast

import numpy as np

from deccal.core.arrays import Array, first
from deccal.core.errors import BY, COUNT, NAMES, PLURAL, ROW, ROWS, TOTAL, warn
from deccal.data.coding import Coding, Vocabulary, as_keys, lookalikes
from deccal.data.keys import Keys
from deccal.forecasts.forecast import Forecast
from deccal.forecasts.inner import means_of
from deccal.models.fitting.fitted import Fitted
from deccal.models.repair import RowFits

_REACH_SLACK = 0.05  # of the calibration range: a new extreme is bound to come up now and then


def warn_of_strangers(raw: Forecast, repair: RowFits, by: Keys | None) -> None:
    present = ~raw.missing
    if by is not None and (pooled := (repair.which == 0) & present).any():
        message = f"The pooled fit serves {ROWS} whose value of {BY} has no fit of its own: {NAMES}."
        warn(message, code="pooled-fit", role="by", count=int(pooled.sum()), names=tuple(dict.fromkeys(by[pooled])))
    pool, known = repair.fits[0], repair.known
    for name, vocabulary in _vocabularies(pool).items():
        words = (
            f"The context column {name!r} has a category that calibration never saw in {ROWS}, where it has no effect"
        )
        _warn_of_new(as_keys(name, known.context[name])[present], vocabulary, words, "context")
    if pool.coding.series is not None and known.series is not None:
        untracked = present if repair.following is None else present & (repair.following.place < 0)
        words = f"A series that calibration never saw gets the pool's centre, spread and shape in {ROWS}"
        _warn_of_new(known.series[untracked], pool.coding.series, words, "series")
        if (blank := untracked & np.equal(known.series, np.array(None))).any():
            message = f"The pool's centre, spread and shape serve {ROWS} whose series is missing, the first in {ROW}."
            warn(message, first(blank), code="no-series", role="series", count=int(blank.sum()))
    if repair.order is None and len(raw):
        _warn_beyond_reach(means_of(raw), repair, by)


def warn_of_lookalikes(coding: Coding, by: Iterable[str]) -> None:
    """At calibration."""
    columns = [(f"the context column {name!r}", "context", each.keys) for name, each in coding.categorical.items()]
    for what, role, keys in [
        *columns,
        ("the series", "series", coding.series.keys if coding.series else ()),
        (BY, "by", by),
    ]:
        if alike := lookalikes(keys):
            message = f"Labels of {what} that differ only in case or padding are kept apart."
            warn(
                f"{message} Spell them alike if they are one: {NAMES}.",
                code="lookalikes",
                role=role,
                names=tuple(alike),
            )


def _vocabularies(fit: Fitted) -> Mapping[str, Vocabulary]:
    """A fit of format 1 has only the commonest categories, which are all that have an effect there."""
    common = {each.name: Vocabulary(tuple(filter(None, each.categories))) for each in fit.extra.categorical}
    return fit.coding.categorical or common


def _warn_of_new(keys: Keys, vocabulary: Vocabulary, words: str, role: str) -> None:
    if new := [key for key in keys[vocabulary.codes(keys) < 0].tolist() if key is not None]:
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


def _warn_beyond_reach(means: Array, repair: RowFits, by: Keys | None) -> None:
    low, high = np.array([cast(Array, fit.reach) for fit in repair.fits])[repair.which].swapaxes(0, 1)
    slack = _REACH_SLACK * (high - low) + 1e-9 * np.abs(high)
    lowest = np.where(low >= 0, np.maximum(low - slack, 0), low - slack)  # a first negative one is news
    if (outside := ((means < lowest) | (means > high + slack)).any(axis=1)).any():
        row = first(outside)
        ranges = ", ".join(f"{a:.6g} to {b:.6g}" for a, b in zip(low[row][:4], high[row][:4], strict=True))
        keys = by if by is not None else repair.known.series
        names = () if keys is None else tuple(dict.fromkeys(keys[outside]))
        message = (
            f"{COUNT} forecast{PLURAL} of {TOTAL} fell outside the calibration range ({ranges}), the first in {ROW}. "
            "The result moves with the forecast there, but nothing was measured."
        )
        if names:
            message += f" The series are {NAMES}."
        warn(
            message, row, code="beyond-range", role="forecast", count=int(outside.sum()), total=len(means), names=names
        )
