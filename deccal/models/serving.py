"""New rows on their way through a model's stages."""

from collections.abc import Callable, Iterable, Sequence
from typing import Self, cast

import numpy as np
from attrs import evolve, frozen

from deccal.core.arrays import Array, Indices, Selection
from deccal.core.atoms import Atoms
from deccal.core.averaged import Averaged
from deccal.core.distribution import probabilities
from deccal.core.domain import Domain, label_key
from deccal.core.errors import BY, ROWS, InputError, listed, warn
from deccal.data.batch import Batch
from deccal.data.coding import as_numbers
from deccal.data.dating import as_learnt, horizons_of
from deccal.data.reading import read_new
from deccal.data.roles import KnownRoles
from deccal.deciding.losses import Loss
from deccal.forecasts.calibrated import AsGiven, Calibrated
from deccal.forecasts.forecast import Forecast
from deccal.forecasts.inner import atoms_of, selected
from deccal.forecasts.ordering import in_order
from deccal.forecasts.paths.layout import Places
from deccal.models.contents import Contents
from deccal.models.stages.by import fit_of_each, fits_in
from deccal.models.stages.censoring.sightings import Sightings, warn_of_assumed_tail
from deccal.models.stages.paths.placing import places_on_paths
from deccal.models.stages.rounds.chains import Chains
from deccal.models.stages.rounds.holding import warn_unless_held
from deccal.models.stages.start.training import is_certain
from deccal.models.stages.support import Bounds, stated_support
from deccal.models.stages.tracking import stage as tracking
from deccal.protocols import Fit

_CHECKED_ROWS = 32


@frozen(eq=False)
class Served:
    """A `Repair` by a model's stages."""

    contents: Contents
    batch: Batch
    """The rows with their raw forecast, and the stages' marks."""
    order: Indices | None = None
    """The raw forecast's column for each of the model's classes."""
    odds: Array | None = None
    """How a changed class mix multiplies each of the model's classes."""

    @classmethod
    def of(cls, contents: Contents, batch: Batch) -> Self:
        """The rows must have the model's own context. A `by` that the model lacks is not used."""
        order = column_order(contents.domain, batch.forecast.domain)
        require_by(contents, batch)
        for name in contents.coding.numeric:
            as_numbers(name, batch.context[name])
        calendar = contents.calendar
        batch = as_learnt(calendar, batch)
        horizon = None if batch.time is None or calendar is None else horizons_of(calendar, batch)
        by = None if contents.by is None else batch.by
        batch = evolve(batch, calendar=calendar, horizon=horizon, by=by, ids=None, before=None)
        return cls(contents, contents.fit.marked(batch), order)

    @property
    def fits(self) -> Sequence[Fit]:
        return fits_in(self.contents.fit)

    @property
    def changes(self) -> bool:
        return tracking.is_at_work(self.batch) or any(map(_is_active, self.fits))

    @property
    def is_signed(self) -> bool:
        chains = (fit.find(Chains) for fit in self.fits)
        return any(each is not None and each.may_be_negative for each in chains)

    def take(self, rows: Selection) -> Self:
        return evolve(self, batch=self.batch.take(rows))

    def alike(self) -> Iterable[Indices]:
        return self.batch.alike()

    def apply(self, raw: Callable[[], Atoms]) -> Averaged | AsGiven:
        if self.order is not None:
            return Averaged.of(self._of_classes(raw(), self.order))
        own = self.fits[fit_of_each(self.batch)[0]]
        if tracking.is_followed(self.batch) or _is_active(own) or self._has_later_stage:
            return self.contents.fit.averaged(raw(), self.batch)
        bounds = own.find(Bounds)
        stated = stated_support(self.contents.assembly.outcome, self.contents.domain)
        return AsGiven(None if bounds is None else bounds.of_row(self.batch), stated)

    def check(self, raw: Forecast, loss: Loss) -> None:
        if self.order is not None:
            return
        which = fit_of_each(self.batch)
        is_embedded = np.array([_has_rounds(fit) for fit in self.fits])[which] & ~raw.missing
        if is_embedded.any():
            rows = _spread_out(np.flatnonzero(is_embedded & (which == which[is_embedded.argmax()])))
            some = atoms_of(selected(raw, rows))
            warn_unless_held(self.fits[which[rows[0]]], some, self.batch.take(rows), loss.take(rows))

    def places(self) -> Places:
        return places_on_paths(self.fits, fit_of_each(self.batch), self.batch, tracking.is_at_work(self.batch))

    def check_orders(self, raw: Forecast, orders: Array) -> None:
        sightings = self.contents.fit.find(Sightings)
        if sightings is not None:
            warn_of_assumed_tail(sightings, self.batch, orders)

    def check_spread(self, raw: Forecast) -> None:
        if self.order is not None or tracking.is_at_work(self.batch):
            return
        is_bare = np.array([not fit.summary.changed and fit.summary.raw_score != 0 for fit in self.fits])
        rows = np.flatnonzero(is_bare[fit_of_each(self.batch)] & ~raw.missing)
        if len(rows) and is_certain(atoms_of(selected(raw, _spread_out(rows))).scenarios()):
            warn(
                f"The model returns a point forecast as given in {ROWS}, so the decisions there take it for "
                "certain and promise too little loss. Calibrate on more rows, with the default start.",
                code="no-spread",
                role="forecast",
                count=len(rows),
            )

    @property
    def _has_later_stage(self) -> bool:
        """Whether a stage that wraps `by` changes the forecasts of all values."""
        return self.contents.by is not None and _is_active(self.contents.fit, after=len(self.fits[-1].steps))

    def _of_classes(self, raw: Atoms, order: Indices) -> Atoms:
        atoms = self.contents.fit.predict(evolve(raw, weights=raw.weights[:, order]), self.batch)
        weights = atoms.weights
        if self.odds is not None:
            weights = (probabilities(weights) + 1e-300) * self.odds
            weights /= weights.sum(axis=1, keepdims=True)
        return evolve(atoms, weights=weights[:, order.argsort()])


def _is_active(fit: Fit, after: int = 0) -> bool:
    """Whether any of its steps, from the place `after` on, changes forecasts."""
    return any(step.state is not None and not getattr(step.stage, "is_passive", False) for step in fit.steps[after:])


def _has_rounds(fit: Fit) -> bool:
    chains = fit.find(Chains)
    return chains is not None and bool(chains.passes)


def _spread_out(rows: Indices) -> Indices:
    """A few of them."""
    return rows[:: -(-len(rows) // _CHECKED_ROWS)]


def read_for(contents: Contents, forecast: Forecast, roles: KnownRoles) -> Batch:
    """Check what the user says of new rows against what the model was calibrated with."""
    has_series = contents.coding.series is not None
    for role, is_used in (("context", contents.context), ("series", has_series)):
        if roles.get(role) is not None and not is_used:
            warn(f"The model was calibrated without {role}, so the {role} is not used.", code="unused", role=role)
    if has_series and roles.get("series") is None:
        raise InputError("The model was calibrated with series. Give each row's series.", role="series")
    batch = read_new(forecast, roles if has_series else {**roles, "series": None}, contents.context)
    if contents.calendar is not None:
        batch = as_learnt(contents.calendar, batch)
        contents.calendar.require_alike(batch.dated)
    require_by(contents, batch, only=True)
    return batch


def require_by(contents: Contents, batch: Batch, only: bool = False) -> None:
    """The rows must have `by` if the model does; and if `only`, not otherwise."""
    if contents.by is not None and batch.by is None:
        raise InputError(f"The model was calibrated with {BY}. Pass each row's value as {BY}.", role="by")
    if only and contents.by is None and batch.by is not None:
        raise InputError(f"The model was calibrated without {BY}. Leave it out.", role="by")


def repair_of(calibrated: Forecast) -> Served:
    """Of a forecast that `Model.predict` gave."""
    return cast(Served, cast(Calibrated, calibrated).repair)


def column_order(own: Domain, given: Domain) -> Indices | None:
    """The given forecast's column for each of the model's own classes; None if it has no classes."""
    if (own.kind, own.dimensions) != (given.kind, given.dimensions):
        raise InputError(f"The model is for {own}, and this forecast is of {given}. Use the matching model.")
    if own.has_named_labels and list(map(label_key, own.labels)) != list(map(label_key, given.labels)):
        raise InputError(
            f"The model's labels are {listed(own.labels)}, and the forecast's are {listed(given.labels)}. "
            "Give the forecast's columns in the model's order, and name them with `labels`.",
            code="other-labels",
        )
    if own.classes and own.classes == given.classes:
        return np.arange(len(own.classes))
    places = {label_key(label): place for place, label in enumerate(given.classes)}
    if set(places) != set(map(label_key, own.classes)):
        raise InputError(
            f"The model's classes are {listed(own.classes)}, and the forecast's are {listed(given.classes)}. "
            "Name the forecast's columns with `classes`."
        )
    if own.is_ordered and given.is_ordered and list(places) != list(map(label_key, own.classes)):
        raise InputError(
            f"The model's classes are in the order {listed(own.classes)}, and the forecast's in the order "
            f"{listed(given.classes)}. List them as the model does, or give the forecast no order: the model has it."
        )
    return np.array([places[label_key(label)] for label in own.classes]) if places else None


def with_order(own: Domain, forecast: Forecast) -> Forecast:
    """A model of ordered classes lends its order to a forecast that has none."""
    if not own.is_ordered or forecast.domain.is_ordered:
        return forecast
    return in_order(forecast, own, cast(Indices, column_order(own, forecast.domain)))


def rows_with_order(own: Domain, batch: Batch) -> Batch:
    """Likewise for complete rows, whose outcomes are codes of their forecast's classes."""
    forecast = with_order(own, batch.forecast)
    if forecast is batch.forecast:
        return batch
    codes = np.argsort(cast(Indices, column_order(own, batch.forecast.domain)))
    return evolve(batch, forecast=forecast, outcomes=codes[batch.outcomes.astype(np.intp)].astype(np.float64))
