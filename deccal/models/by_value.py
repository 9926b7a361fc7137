"""A fit of its own for each value of `by`."""

from collections import ChainMap
from collections.abc import Mapping
from functools import partial
from typing import Literal, cast

import numpy as np
from attrs import evolve

from deccal.core.arrays import Array, unit_of
from deccal.core.errors import BY, NAMES, warn
from deccal.core.progress import Progress
from deccal.data.batch import Batch, in_memory, rows_by, sample_of
from deccal.data.keys import Keys
from deccal.data.rows import Rows
from deccal.evaluation.evidence.folds import Fold
from deccal.evaluation.evidence.heldout import HeldOut
from deccal.forecasts.inner import atoms_of
from deccal.models.fitting.fit import fit
from deccal.models.fitting.fitted import Fitted
from deccal.report.summary import FEWEST_ROWS

_WHOLE_ROWS = 200_000  # a value with more is not brought into one block
_Verdict = Fitted | Literal["few", "unclear"]


def fits_by(rows: Rows[Batch], counts: Mapping[str, int], pooled: Fitted, tell: Progress) -> dict[str, Fitted]:
    """Each value's rows are brought together and fitted where they then lie, so that a cluster fits many at once.

    Large values come in turn, since each keeps all the workers busy.
    """
    places = {key: place for place, key in enumerate(counts) if FEWEST_ROWS <= counts[key] <= _WHOLE_ROWS}
    place, fitted = partial(_places, places), partial(_verdict, pooled, _OnDriver(tell))

    def fit_each(block: Batch) -> dict[str, _Verdict]:
        keys = dict.fromkeys(cast(Keys, block.by).tolist())
        return {key: fitted(key, rows_by(in_memory(block), key)) for key in keys}

    small = rows.update(lambda block: block.take(place(block) >= 0)).sort(place, Batch.stack, together=True)
    found = small.fold(fit_each, lambda parts: dict(ChainMap(*parts))) or {}
    found |= {key: fitted(key, rows_by(rows, key)) for key, size in counts.items() if size > _WHOLE_ROWS}
    if few := tuple(key for key in counts if found.get(key, "few") == "few"):
        message = f"These values of {BY} have too few rows for a fit of their own, and get the pooled fit: {NAMES}."
        warn(message, code="too-few-rows", role="by", names=few)
    if unclear := tuple(key for key in counts if found.get(key) == "unclear"):
        message = (
            f"These values of {BY} get the pooled fit, which clearly gains there where their own did not: {NAMES}."
        )
        warn(message, code="pooled-fit", role="by", names=unclear)
    return {key: evolve(own, assembly=pooled.assembly) for key in counts if isinstance(own := found.get(key), Fitted)}


class _OnDriver:
    """Progress that is silent in any copy, since a worker cannot reach the user."""

    def __init__(self, tell: Progress | None = None) -> None:
        self.tell = tell or (lambda _: None)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _OnDriver, ()


def _places(places: Mapping[str, int], block: Batch) -> Array:
    return np.array([places.get(key, -1) for key in cast(Keys, block.by).tolist()], np.float64)


def _verdict(pooled: Fitted, progress: _OnDriver, key: str, rows: Rows[Batch]) -> _Verdict:
    fitted = fit(rows, pooled.assembly, lambda step: progress.tell(f"{key}: {step}"))
    if fitted.summary.stop == "too-few-rows":
        return "few"
    return "unclear" if fitted.summary.stop == "no-gain" and _helps(pooled, rows) else fitted


def _helps(pooled: Fitted, rows: Rows[Batch]) -> bool:
    """Whether the pooled fit clearly improves rows that could not show a gain by themselves."""
    if not pooled.summary.changed:
        return False
    sample = sample_of(rows, np.random.default_rng(0))
    raw, unit = atoms_of(sample.forecast), unit_of(sample.outcomes, sample.weights)
    before, after = (
        sample.kind.score(each, sample.outcomes, unit) for each in (raw, pooled.predict(raw, sample.known))
    )
    everything = Fold(np.zeros(0, np.intp), np.arange(len(sample)))
    return HeldOut(sample, [everything], unit).clearly_better(before, after)
