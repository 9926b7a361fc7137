"""History in order: fit, forecast, learn what has become known, forecast again."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from attrs import frozen

from deccal.assembly.config import ConfigLike
from deccal.assembly.registry import Registry
from deccal.base.arrays import Array, Indices, Mask
from deccal.base.errors import DeccalWarning, InputError, warn
from deccal.base.gathering import handling
from deccal.base.progress import Progress
from deccal.data.cases import Cases
from deccal.forecasts.forecast import Forecast
from deccal.forecasts.inner import selected
from deccal.models.calibrate import calibrate


@frozen(eq=False)
class Turn:
    """The rows that were forecast from one origin, and those whose outcomes had come since the turn before."""

    known: Indices
    asked: Indices


@frozen(eq=False)
class History:
    cases: Cases
    turns: list[Turn]

    @classmethod
    def of(cls, cases: Cases, asked: Mask) -> Self:
        """Without an origin, a row is forecast knowing every earlier time."""
        assert cases.time is not None
        origin = np.nextafter(cases.time, -np.inf) if cases.origin is None else cases.origin
        learnable, wanted = np.flatnonzero(~cases.incomplete() & (cases.weights > 0)), np.flatnonzero(asked)
        learnable = learnable[np.argsort(cases.time[learnable], kind="stable")]
        wanted = wanted[np.argsort(origin[wanted], kind="stable")]
        origins, firsts = np.unique(origin[wanted], return_index=True)
        known = np.split(learnable, np.searchsorted(cases.time[learnable], origins, side="right"))
        if not len(known[0]):
            raise InputError(
                "No outcome was known when the first scored row was forecast, so there is nothing to fit. Start later.",
                code="no-history",
                role="start",
            )
        return cls(cases, [Turn(*each) for each in zip(known, np.split(wanted, firsts[1:]), strict=False)])

    def issued(self, config: ConfigLike, registry: Registry | None, tell: Progress) -> Iterator[tuple[Turn, Forecast]]:
        """Each turn with its calibrated forecast, by the calls that a user's own job would make."""
        cases, model = self.cases, None
        for count, turn in enumerate(self.turns, 1):
            with among(turn.known):
                if model is None:
                    past = self._past(turn.known, "groups")
                    model = calibrate(**past, config=config, registry=registry, progress=tell)
                elif len(turn.known):
                    model = model.update(**self._past(turn.known))
            tell(f"replaying origin {count:,} of {len(self.turns):,}")
            with among(turn.asked):
                forecast = model.predict(selected(cases.forecast, turn.asked), **self._roles(turn.asked))
            yield turn, forecast

    def _past(self, rows: Indices, *others: str) -> dict[str, Any]:
        forecast = selected(self.cases.forecast, rows)
        outcomes = forecast.domain.present(self.cases.outcomes[rows])
        censored = None if self.cases.censored is None else np.isfinite(self.cases.censored[rows])
        return {
            "forecast": forecast,
            "outcomes": outcomes,
            "censored": censored,
            **self._roles(rows, "weights", *others),
        }

    def _roles(self, rows: Indices, *others: str) -> dict[str, Any]:
        """What is known of rows when they are forecast, and the `others`, as keywords."""
        columns = {name: getattr(self.cases, name) for name in ("time", "origin", "series", "by", *others)}
        roles = {name: each[rows] for name, each in columns.items() if each is not None}
        if self.cases.dated:
            roles |= {name: as_dates(roles[name]) for name in ("time", "origin") if name in roles}
        return {**roles, "context": {name: each[rows] for name, each in self.cases.context.items()} or None}


def as_dates(seconds: Array) -> np.ndarray:
    return np.rint(seconds * 1e6).astype(np.int64).astype("datetime64[us]")


@contextmanager
def among(rows: Indices) -> Iterator[None]:
    """An error or a warning about one of these rows names its place in the whole."""
    held: list[DeccalWarning] = []
    try:
        with handling(held.append):
            yield
    except InputError as error:
        raise error if error.row is None else error.changed(row=int(rows[error.row])) from None
    for each in held:
        warn(each if each.row is None else each.changed(row=int(rows[each.row])))
