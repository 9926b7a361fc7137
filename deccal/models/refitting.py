"""Fitting a model anew from its history."""

import warnings
from functools import partial
from typing import cast

import numpy as np
from attrs import evolve

from deccal.assembly.registry import Registry
from deccal.core.arrays import Array
from deccal.core.errors import DeccalWarning, InputError, warn
from deccal.data.batch import Batch, in_memory, usable
from deccal.data.calendar import Calendar
from deccal.models.contents import Contents
from deccal.models.history.frames import ARRIVAL
from deccal.models.history.history import History
from deccal.models.history.index import Index
from deccal.models.history.recording import with_own_keys
from deccal.models.learning import fitted
from deccal.models.stages.censoring.sightings import Sightings
from deccal.models.stages.promises.stated import DecisionMakers, Naming
from deccal.models.stages.tracking.live import Live
from deccal.models.stages.tracking.schedule import Refit


def past_rows(contents: Contents, after: float, until: float) -> Batch | None:
    """The history's rows between those times, with just the roles that the model has, and each with an origin."""
    calendar = cast(Calendar, contents.calendar)
    batch = cast(History, contents.history).read(contents.domain, calendar.dated, after, until)
    if batch is None:
        return None
    origin = cast(Array, batch.origin)
    implied = implied_origins(contents, cast(Array, batch.time), cast(Array, batch.beside[ARRIVAL]))
    is_censored = contents.fit.find(Sightings) is not None
    return evolve(
        with_own_keys(contents, batch),
        origin=np.where(np.isnan(origin), implied, origin),
        censored=batch.censored if is_censored else None,
        id=None,
        beside={},
    )


def implied_origins(contents: Contents, time: Array, last_learnt: Array | float) -> Array:
    """For rows that come without one. A model that was fitted with origins took them to be the last time learnt."""
    if contents.coding.horizons is None:
        return np.asarray(np.nextafter(time, -np.inf))
    return np.where(last_learnt < time, last_learnt, time - cast(Calendar, contents.calendar).period)


def refitted(contents: Contents, refit: Refit, least_rows: float = 1) -> Contents | None:
    """With a new fit and a tracker that it has warmed. None if the history has too few rows, or bad ones."""
    batch = past_rows(contents, refit.after, refit.until)
    if batch is None or len(batch) < least_rows:
        return None
    live = cast(Live, contents.live)
    spelling = cast(Calendar, contents.calendar).spelling
    try:
        with warnings.catch_warnings(action="ignore", category=DeccalWarning):  # they would be of rows given long ago
            fresh = fitted(
                usable(in_memory(_for_a_fit(contents, batch)))[0], contents.assembly, _naming(contents), None, spelling
            )
    except InputError as error:  # as for too many series, which must not stop every later update
        warn(f"The model keeps its fit, since its history cannot be fitted anew. {error}", code="no-refit")
        return None
    track = evolve(cast(Live, fresh.live).track, lateness=live.track.lateness)
    refits = (*(each for each in live.schedule.refits if each.until < refit.until), refit)
    live = evolve(live, track=track, schedule=evolve(live.schedule, refits=refits, last_fitted=track.learnt_until))
    fit = fresh.fit.with_state("tracking", live).with_state("censoring", contents.fit.find(Sightings))
    return evolve(contents, fit=fit, mix=fresh.mix, fingerprint=fresh.fingerprint)


def _naming(contents: Contents) -> Naming:
    stand_ins = contents.decision_makers
    if stand_ins is None:
        return partial(DecisionMakers.of, (), Registry())
    return lambda _: DecisionMakers(stand_ins, contents.are_makers_named)


def _for_a_fit(contents: Contents, batch: Batch) -> Batch:
    """The first fit's rows keep their order, and the others get one that does not depend on how they came.

    The rows of an update have their time as their group.
    """
    time = cast(Array, batch.time)
    given = cast(np.ndarray, batch.groups)
    groups = np.where(given > 0, given, time.view(np.uint64)) if given.any() else None
    origin = None if contents.coding.horizons is None else batch.origin
    batch = evolve(batch, groups=groups, origin=origin)
    places = cast(History, contents.history).places_in_fit(batch.row)
    index = Index.of(batch)
    order = np.lexsort((index.contents, index.place, np.nan_to_num(index.origin), time, places))
    return evolve(batch.take(order), row=np.arange(len(batch)))
