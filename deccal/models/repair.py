"""Which fit serves each row of a forecast, and with what."""

from collections.abc import Callable, Iterable, Sequence
from typing import Self, cast

import numpy as np
from attrs import evolve, frozen

from deccal.base.arrays import Array, Indices, Selection
from deccal.base.errors import BY, InputError, listed
from deccal.data import context as contexts
from deccal.data.context import Context
from deccal.data.keys import Keys, places_of
from deccal.deciding.losses import Loss
from deccal.fitting.fitted import Fitted
from deccal.forecasts.calibrated import Calibrated
from deccal.forecasts.forecast import Forecast
from deccal.forecasts.inner import atoms_of, selected
from deccal.models.contents import Contents
from deccal.models.holding import warn_unless_held
from deccal.values.atoms import Atoms
from deccal.values.distribution import probabilities
from deccal.values.domain import Domain, label_key
from deccal.values.support import Support

_CHECKED_ROWS = 32


@frozen(eq=False)
class RowFits:
    """A `Repair` by a model's fits."""

    fits: Sequence[Fitted]  # the pooled fit comes first
    which: Indices  # (n,): each row's fit
    context: Context
    order: Indices | None = None  # the raw forecast's column for each of the model's classes
    odds: Array | None = None  # how a changed class mix multiplies each of the model's classes

    @classmethod
    def of(cls, contents: Contents, forecast: Forecast, context: Context, by: Keys | None) -> Self:
        order = _column_order(contents.pooled.domain, forecast.domain)
        if (by is None) != (contents.by is None):
            how, remedy = ("with", f"Pass each row's value as {BY}") if by is None else ("without", "Leave it out")
            raise InputError(f"The model was calibrated {how} {BY}. {remedy}.", role="by")
        fits = [contents.pooled, *(contents.by or {}).values()]
        for column in {each.name: each for fit in fits for each in fit.extra.numeric}.values():
            column.numbers(context[column.name])
        which = np.zeros(len(forecast), np.intp) if by is None else places_of(by, contents.by or ()) + 1
        return cls(fits, which, context, order)

    @property
    def changes(self) -> bool:
        return any(fit.started is not None for fit in self.fits)

    def take(self, rows: Selection) -> Self:
        return evolve(self, which=self.which[rows], context=contexts.take(self.context, rows))

    def alike(self) -> Iterable[Indices]:
        return (np.flatnonzero(self.which == index) for index in np.unique(self.which))

    def apply(self, raw: Callable[[], Atoms]) -> Atoms | Support | None:
        fit = self.fits[int(self.which[0])]
        if self.order is None:
            return fit.support if fit.started is None else fit.predict(raw(), self.context)
        atoms = raw()
        weights = fit.predict(evolve(atoms, weights=atoms.weights[:, self.order]), self.context).weights
        if self.odds is not None:
            weights = (probabilities(weights) + 1e-300) * self.odds
            weights /= weights.sum(axis=1, keepdims=True)
        return evolve(atoms, weights=weights[:, np.argsort(self.order)])

    def check(self, raw: Forecast, loss: Loss) -> None:
        embedded = np.array([bool(fit.stages) for fit in self.fits])[self.which] & ~raw.missing
        if self.order is None and embedded.any():
            own = np.flatnonzero(embedded & (self.which == self.which[embedded.argmax()]))
            rows = own[:: -(-len(own) // _CHECKED_ROWS)]
            warn_unless_held(self.fits[self.which[rows[0]]], atoms_of(selected(raw, rows)), loss.take(rows))


def repair_of(calibrated: Forecast) -> RowFits:
    """Of a forecast that `Model.predict` gave."""
    return cast(RowFits, cast(Calibrated, calibrated).repair)


def _column_order(own: Domain, given: Domain) -> Indices | None:
    if (own.kind, own.dimensions) != (given.kind, given.dimensions):
        raise InputError(f"The model is for {own}, and this forecast is of {given}. Use the matching model.")
    places = {label_key(label): place for place, label in enumerate(given.classes)}
    if set(places) != set(map(label_key, own.classes)):
        raise InputError(
            f"The model's classes are {listed(own.classes)}, and the forecast's are {listed(given.classes)}. "
            "Name the forecast's columns with `classes`."
        )
    return np.array([places[label_key(label)] for label in own.classes]) if places else None
