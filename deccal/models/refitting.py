"""Keeping a model's rows while they are few, and fitting it anew on them."""

import warnings
from typing import cast

import numpy as np
from attrs import evolve

from deccal.core.arrays import Array
from deccal.core.errors import DeccalWarning
from deccal.data.batch import Batch, in_memory
from deccal.data.censoring import as_seen
from deccal.data.rows import Rows, drawn
from deccal.data.timeline import origins_of
from deccal.models.contents import Contents
from deccal.models.learning import learn
from deccal.models.stages.censoring.sightings import Sightings
from deccal.models.stages.tracking.kept import Kept
from deccal.models.stages.tracking.live import Live

_REFITTED_ROWS = 200_000  # of one update, at most


def with_rows_kept(contents: Contents, rows: Rows[Batch]) -> Contents:
    live = cast(Live, contents.live)
    if live.kept is None:
        return contents
    return contents.with_state("tracking", evolve(live, kept=Kept.of(_all_rows(contents, rows), live.kept.fitted_rows)))


def refitted(contents: Contents, rows: Rows[Batch]) -> Contents:
    """On the rows that are kept, and these."""
    with warnings.catch_warnings(action="ignore", category=DeccalWarning):  # they would be of rows given long ago
        fresh = learn(in_memory(as_seen(_all_rows(contents, rows))), contents.assembly, None)
    warmed = cast(Live, fresh.live)
    live = evolve(cast(Live, contents.live), track=warmed.track, kept=warmed.kept)
    fit = fresh.fit.with_state("tracking", live).with_state("censoring", contents.fit.find(Sightings))
    return evolve(contents, fit=fit, mix=fresh.mix, fingerprint=fresh.fingerprint)


def _all_rows(contents: Contents, rows: Rows[Batch]) -> Batch:
    old = cast(Kept, cast(Live, contents.live).kept).batch(contents.domain)
    new = drawn(rows, _REFITTED_ROWS, np.random.default_rng(0))
    if old.censored is not None or new.censored is not None:
        old = _with_censoring(old)
        new = _with_censoring(new)
    return evolve(Batch.join([old, _like(old, new)]), row=np.arange(len(old) + len(new)), dated=new.dated)


def _with_censoring(batch: Batch) -> Batch:
    return batch if batch.censored is not None else evolve(batch, censored=np.full(len(batch), np.nan))


def _like(old: Batch, new: Batch) -> Batch:
    """The new rows, with just the roles that the old have. Each new time is a group."""
    origin = None if old.origin is None else origins_of(new, float(cast(Array, old.time).max()))
    return evolve(new, origin=origin, groups=None if old.groups is None else cast(Array, new.time).view(np.uint64))
