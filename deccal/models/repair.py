"""Which fit serves each row of a forecast, and with what."""

from collections.abc import Callable, Iterable, Sequence
from typing import Self, cast

import numpy as np
from attrs import evolve, frozen

from deccal.core.arrays import Array, Indices, Selection, first
from deccal.core.atoms import Atoms
from deccal.core.averaged import Averaged
from deccal.core.breaches import alike_in, widened
from deccal.core.distribution import probabilities
from deccal.core.domain import Domain, label_key
from deccal.core.errors import BY, ROW, ROWS, TOTAL, InputError, listed, warn
from deccal.core.kinds import KINDS
from deccal.core.support import Support
from deccal.data.batch import read_key
from deccal.data.calendar import Calendar
from deccal.data.coding import as_numbers
from deccal.data.context import read_context
from deccal.data.keys import Keys, places_of, series_ids
from deccal.data.known import Known, read_times
from deccal.deciding.losses import Loss
from deccal.forecasts.calibrated import AsGiven, Calibrated
from deccal.forecasts.forecast import Forecast
from deccal.forecasts.inner import atoms_of, means_of, selected
from deccal.forecasts.paths.layout import Places
from deccal.models.along_paths import places_on_paths, with_breaches
from deccal.models.contents import Contents
from deccal.models.fitting.bounds import allowed_breaches, stated_support
from deccal.models.fitting.fitted import Fitted
from deccal.models.fitting.training import is_certain
from deccal.models.holding import warn_unless_held
from deccal.models.sightings import Sightings
from deccal.models.tracking import breaches
from deccal.models.tracking.track import Following

_CHECKED_ROWS = 32


@frozen(eq=False)
class RowFits:
    """A `Repair` by a model's fits."""

    fits: Sequence[Fitted]  # the pooled fit comes first
    which: Indices  # (n,): each row's fit
    known: Known
    flags: Indices  # (n, d), or (n, 0) if all would be zero: the breaches to which each row's support gives way
    order: Indices | None = None  # the raw forecast's column for each of the model's classes
    odds: Array | None = None  # how a changed class mix multiplies each of the model's classes
    following: Following | None = None  # if the model has a tracker at work
    by: Keys | None = None
    calendar: Calendar | None = None
    sightings: Sightings | None = None

    @classmethod
    def of(cls, contents: Contents, forecast: Forecast, known: Known, by: Keys | None) -> Self:
        order = _column_order(contents.pooled.domain, forecast.domain)
        if (by is None) != (contents.by is None):
            how, remedy = ("with", f"Pass each row's value as {BY}") if by is None else ("without", "Leave it out")
            raise InputError(f"The model was calibrated {how} {BY}. {remedy}.", role="by")
        fits = [contents.pooled, *(contents.by or {}).values()]
        for name in contents.numeric:
            as_numbers(name, known.context[name])
        which = np.zeros(len(forecast), np.intp) if by is None else places_of(by, contents.by or ()) + 1
        following = _following(contents, known, by, len(forecast))
        flags = _flags(fits, which, forecast, known, following)
        return cls(fits, which, known, flags, order, None, following, by, contents.calendar, contents.sightings)

    @property
    def changes(self) -> bool:
        return self.following is not None or any(fit.started is not None for fit in self.fits)

    @property
    def is_signed(self) -> bool:
        return any(fit.may_be_negative for fit in self.fits)

    def take(self, rows: Selection) -> Self:
        return evolve(
            self,
            which=self.which[rows],
            known=self.known.take(rows),
            flags=self.flags[rows],
            following=self.following and self.following.take(rows),
            by=None if self.by is None else self.by[rows],
        )

    def alike(self) -> Iterable[Indices]:
        sets = self.which if self.following is None else self.which + len(self.fits) * (self.following.version + 1)
        return alike_in(np.column_stack([sets, self.flags]))

    def support(self, row: int = 0) -> Support | None:
        return widened(self.fits[int(self.which[row])].support, self.flags[row])

    def fitted(self, raw: Atoms) -> tuple[Atoms, Atoms]:
        """For rows of one fit: its forecast, and the raw one, both with the model's own order of classes."""
        fit = self.fits[int(self.which[0])]
        raw = raw if self.order is None else evolve(raw, weights=raw.weights[:, self.order])
        return KINDS[raw.kind].possible(fit.predict(raw, self.known), self.support()), raw

    def apply(self, raw: Callable[[], Atoms]) -> Averaged | AsGiven:
        fit = self.fits[int(self.which[0])]
        following = self.following if self.following and self.following.version[0] >= 0 else None
        if self.order is None and following is None:
            if fit.started is not None:
                return fit.averaged(raw(), self.known, self.flags[0])
            return AsGiven(self.support(), stated_support(fit.assembly.outcome, fit.domain))
        atoms, given = self.fitted(raw())
        if following is not None:
            atoms = KINDS[atoms.kind].possible(following.apply(atoms, given), self.support())
        if self.order is None:
            return Averaged.of(atoms)
        weights = atoms.weights
        if self.odds is not None:
            weights = (probabilities(weights) + 1e-300) * self.odds
            weights /= weights.sum(axis=1, keepdims=True)
        return Averaged.of(evolve(atoms, weights=weights[:, np.argsort(self.order)]))

    def check(self, raw: Forecast, loss: Loss) -> None:
        embedded = np.array([bool(fit.stages) for fit in self.fits])[self.which] & ~raw.missing
        if self.order is None and embedded.any():
            own = np.flatnonzero(embedded & (self.which == self.which[embedded.argmax()]))
            rows = own[:: -(-len(own) // _CHECKED_ROWS)]
            some = atoms_of(selected(raw, rows))
            warn_unless_held(self.fits[self.which[rows[0]]], some, self.known.take(rows), loss.take(rows))

    def places(self) -> Places:
        supports = [fit.support if fit.started or self.following else None for fit in self.fits]
        places = places_on_paths(self.fits, supports, self.which, self.known, self.by, self.calendar)
        return with_breaches(places, self.flags[:, 0]) if self.flags.any() else places

    def check_orders(self, raw: Forecast, orders: Array) -> None:
        if self.sightings is None:
            return
        series = series_ids(self.known.series, self.by, len(raw))
        if (unseen := self.sightings.unseen(series, orders, means_of(raw)[:, 0])).any():
            warn(
                f"The order lies beyond all that was ever seen uncensored in {ROWS} of {TOTAL}, the first in {ROW}. "
                "Those rest on an assumed tail; stocking more now and then would show the true one.",
                first(unseen),
                code="assumed-tail",
                count=int(unseen.sum()),
                total=len(raw),
            )

    def check_spread(self, raw: Forecast) -> None:
        bare = np.array([fit.started is None and fit.summary.raw_score != 0 for fit in self.fits])
        is_fixed = self.order is None and self.following is None
        rows = np.flatnonzero(bare[self.which] & ~raw.missing) if is_fixed else np.zeros(0, np.intp)
        if len(rows) and is_certain(atoms_of(selected(raw, rows[:: -(-len(rows) // _CHECKED_ROWS)]))):
            warn(
                f"The model returns a point forecast as given in {ROWS}, so the decisions there take it for "
                "certain and promise too little loss. Calibrate on more rows, with the default start.",
                code="no-spread",
                role="forecast",
                count=len(rows),
            )


def _following(contents: Contents, known: Known, by: Keys | None, count: int) -> Following | None:
    """Each row is forecast from the latest state that its origin allows, and that knew nothing of its own time.

    Without a time, a model that is being updated forecasts the next period. A fresh fit may be meant for any later one,
    so its rows are taken to lie as far ahead as its history is long.
    """
    live, calendar, tracker = contents.live, contents.calendar, contents.pooled.assembly.tracker
    if live is None or live.tracked_from is None or calendar is None or tracker is None:
        return None
    unknown = calendar.last + calendar.period * (1 if live.last else live.fitted_periods)
    time = np.full(count, unknown) if known.time is None else np.nan_to_num(known.time, nan=unknown)
    just_before = np.nextafter(time, -np.inf)
    origins = just_before if known.origin is None else np.fmin(known.origin, just_before)
    version = np.where(time > live.tracked_from, live.track.as_of(origins), -1)
    if count and (version < 0).all():
        return None
    ahead = np.rint((time - live.track.times[version]) / calendar.period).clip(1)
    places = live.track.places(series_ids(known.series, by, count))
    return Following(tracker, live.track, version, places, ahead if calendar.longest_gap else np.ones(count))


def _flags(
    fits: Sequence[Fitted], which: Indices, forecast: Forecast, known: Known, following: Following | None
) -> Indices:
    """By the outcomes that the tracker has seen, by each series' own in the fit, and by forecasts far above a cap."""
    flags = np.zeros((len(which), forecast.domain.dimensions), np.intp)
    if following is not None:
        flags |= breaches.flags(following.track.breaches, following.place)
    for place, fit in enumerate(fits):
        if (fit.has_cap or fit.negative is not None) and (rows := which == place).any():
            flags[rows] |= fit.breaches(known.take(rows), means_of(selected(forecast, rows)))
    flags &= allowed_breaches(fits[0].assembly.outcome)
    return flags if flags.any() else flags[:, :0]


def read_known(contents: Contents, count: int, context: object, series: object, time: object, origin: object) -> Known:
    """Check what the user says of `count` new rows against what the model was calibrated with."""
    has_series = contents.pooled.coding.series is not None
    for role, given, used in (("context", context, contents.context), ("series", series, has_series)):
        if given is not None and not used:
            warn(f"The model was calibrated without {role}, so the {role} is not used.", code="unused", role=role)
    if has_series and series is None:
        raise InputError("The model was calibrated with series. Give each row's series.", role="series")
    times, origins, dated = read_times(time, origin, count)
    if contents.calendar is not None:
        contents.calendar.require_alike(dated)
    keys = read_key(series, count, "series") if has_series else None
    return contents.known(read_context(context, count, contents.context), keys, times, origins)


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
