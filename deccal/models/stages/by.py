"""The stage that makes a fit of its own for each value of `by`."""

from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import ClassVar, Literal, cast

import numpy as np
from attrs import evolve, frozen

from deccal.core.arrays import Array, Indices, unit_of
from deccal.core.atoms import Atoms
from deccal.core.averaged import Averaged
from deccal.core.breaches import alike_in
from deccal.core.errors import BY, NAMES, warn
from deccal.core.progress import Progress
from deccal.core.summary import FEWEST_ROWS
from deccal.data.batch import Batch, in_memory, sample_of
from deccal.data.by_value import by_counts, rows_by
from deccal.data.coding import warn_of_lookalikes
from deccal.data.keys import Keys, places_of
from deccal.data.rows import Rows
from deccal.evaluation.evidence.folds import Fold
from deccal.evaluation.evidence.heldout import HeldOut
from deccal.forecasts.inner import atoms_of
from deccal.protocols import Fit, Inner, Task

_WHOLE_ROWS = 200_000  # a value with more is not brought into one block
_FIT = "fit"  # the mark of each row's fit: 0 for the pooled one, and from 1 for those of the values
_Verdict = Fit | Literal["few", "unclear"]


@frozen(eq=False, slots=False)
class OwnFits:
    by_key: Mapping[str, Fit]

    @cached_property
    def fits(self) -> tuple[Fit, ...]:
        return tuple(self.by_key.values())


@frozen
class ByStage:
    """A value that has too few rows, or whose own fit gains less clearly than the pooled one, gets the pooled fit."""

    state_class: ClassVar = OwnFits
    is_passive: ClassVar = True

    def fit(self, task: Task, inner: Inner, /) -> tuple[Fit, OwnFits | None]:
        pooled = inner(task)
        if task.sample.by is None:
            return pooled, None
        counts = by_counts(task.rows)
        warn_of_lookalikes(counts, BY, "by")
        fitted = partial(_verdict, inner, pooled, task.seed, task.notes, _OnDriver(task.progress))
        found = _verdicts(task.rows, counts, fitted)
        _warn_of_pooled(counts, found)
        own = ((key, found.get(key)) for key in counts)
        return pooled, OwnFits({key: fit for key, fit in own if isinstance(fit, Fit)})

    def mark(self, state: OwnFits, batch: Batch, inner: Fit, /) -> Batch:
        which = places_of(cast(Keys, batch.by), state.by_key) + 1
        fits = (inner, *state.fits)
        marks = {name: values.copy() for name, values in batch.marks.items()}
        for rows in alike_in(which[:, None]) if len(batch) else ():
            for name, values in fits[which[rows[0]]].marked(batch.take(rows)).marks.items():
                if name not in marks:
                    marks[name] = np.zeros((len(batch), *values.shape[1:]), np.intp)
                marks[name][rows] = values
        return evolve(batch, marks=marks | {_FIT: which})

    def apply(self, state: OwnFits, raw: Atoms, batch: Batch, inner: Fit, /) -> Averaged:
        which = batch.marks[_FIT][0]
        return (state.fits[which - 1] if which else inner).averaged(raw, batch)


def fits_in(fit: Fit) -> Sequence[Fit]:
    """The whole fit, whose other states are those of the pooled one; and then each value's own."""
    own = fit.find(OwnFits)
    return (fit,) if own is None else (fit, *own.fits)


def fit_of_each(batch: Batch) -> Indices:
    """Each marked row's place among `fits_in`: (n,)."""
    return batch.marks[_FIT] if _FIT in batch.marks else np.zeros(len(batch), np.intp)


def _verdicts(
    rows: Rows[Batch], counts: Mapping[str, int], fitted: Callable[[str, Rows[Batch]], _Verdict]
) -> dict[str, _Verdict]:
    """Each value's rows are brought together and fitted where they then lie, so that a cluster fits many at once.

    Large values come in turn, since each keeps all the workers busy.
    """
    places = {key: place for place, key in enumerate(counts) if FEWEST_ROWS <= counts[key] <= _WHOLE_ROWS}
    place = partial(_places, places)

    def fit_each(block: Batch) -> dict[str, _Verdict]:
        keys = dict.fromkeys(cast(Keys, block.by).tolist())
        return {key: fitted(key, rows_by(in_memory(block), key)) for key in keys}

    small = rows.update(lambda block: block.take(place(block) >= 0)).sort(place, Batch.stack, together=True)
    found = small.fold(fit_each, lambda parts: dict(ChainMap(*parts))) or {}
    return found | {key: fitted(key, rows_by(rows, key)) for key, size in counts.items() if size > _WHOLE_ROWS}


def _warn_of_pooled(counts: Mapping[str, int], found: Mapping[str, _Verdict]) -> None:
    few = tuple(key for key in counts if found.get(key, "few") == "few")
    if few:
        message = f"These values of {BY} have too few rows for a fit of their own, and get the pooled fit: {NAMES}."
        warn(message, code="too-few-rows", role="by", names=few)
    unclear = tuple(key for key in counts if found.get(key) == "unclear")
    if unclear:
        message = (
            f"These values of {BY} get the pooled fit, which clearly gains there where their own did not: {NAMES}."
        )
        warn(message, code="pooled-fit", role="by", names=unclear)


class _OnDriver:
    """Progress that is silent in any copy, since a worker cannot reach the user."""

    def __init__(self, tell: Progress | None = None) -> None:
        self.tell = tell or (lambda _: None)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _OnDriver, ()


def _places(places: Mapping[str, int], block: Batch) -> Array:
    return np.array([places.get(key, -1) for key in cast(Keys, block.by).tolist()], np.float64)


def _verdict(
    inner: Inner, pooled: Fit, seed: int, notes: tuple[object, ...], progress: _OnDriver, key: str, rows: Rows[Batch]
) -> _Verdict:
    fit = inner(Task.of(rows, seed, lambda step: progress.tell(f"{key}: {step}"), notes))
    if fit.summary.stop == "too-few-rows":
        return "few"
    return "unclear" if fit.summary.stop == "no-gain" and _helps(pooled, rows) else fit


def _helps(pooled: Fit, rows: Rows[Batch]) -> bool:
    """Whether the pooled fit clearly improves rows that could not show a gain by themselves."""
    if not pooled.summary.changed:
        return False
    sample = sample_of(rows, np.random.default_rng(0))
    raw = atoms_of(sample.forecast)
    unit = unit_of(sample.outcomes, sample.weights)
    before = sample.kind.score(raw, sample.outcomes, unit)
    after = sample.kind.score(pooled.predict(raw, sample), sample.outcomes, unit)
    everything = Fold(np.zeros(0, np.intp), np.arange(len(sample)))
    return HeldOut(sample, [everything], unit).clearly_better(before, after)
