"""Real forecasts of flight delays, and what they promise a traveller who chooses a buffer.

The flights left New York City in 2013. They come from the CC0 data set nycflights13.
"""

import gzip
from collections.abc import Callable
from importlib import resources

import numpy as np
import polars as pl
from attrs import frozen

import deccal
from deccal.core.arrays import Array

_PARTS = {"past.csv": "calibration", "new.csv": "test"}  # which share no day
_BUFFERS = np.arange(0.0, 301.0, 5.0)
_LATENESS = (3, 9, 49)  # what a minute late costs, in minutes of waiting


@frozen
class Experience:
    """Means over the new flights, for a traveller who trusts a forecast."""

    buffer: float
    promised_late: float
    late: float
    promised_cost: float
    cost: float


@frozen
class Traveller:
    lateness: int
    before: Experience
    after: Experience


@frozen
class Findings:
    audit: deccal.Report  # of the past flights
    report: deccal.Report  # of the new flights, before and after
    travellers: tuple[Traveller, ...]


def unpacked(name: str) -> bytes:
    """A table that comes with the package, as CSV."""
    return gzip.decompress(resources.files(__package__).joinpath(name).read_bytes())


def tables() -> dict[str, bytes]:
    """The past and the new flights as CSV, by file name."""
    flights = pl.read_csv(unpacked("flights.csv.gz"), infer_schema=False)
    return {name: flights.filter(part=part).drop("part").write_csv().encode() for name, part in _PARTS.items()}


def run(progress: Callable[[str], None]) -> Findings:
    files = tables()
    past, past_delays, past_days = _read(files["past.csv"])
    raw, delays, days = _read(files["new.csv"])
    audit = deccal.audit(past, past_delays, groups=past_days, progress=progress)
    model = deccal.calibrate(past, past_delays, groups=past_days, progress=progress)
    losses = [_loss(lateness) for lateness in _LATENESS]
    report = model.audit(raw, delays, losses, groups=days, progress=progress)
    forecasts = (raw, model.predict(raw))
    travellers = (
        Traveller(lateness, *(_experience(forecast, loss, delays.to_numpy()) for forecast in forecasts))
        for lateness, loss in zip(_LATENESS, losses, strict=True)
    )
    return Findings(audit, report, tuple(travellers))


def _read(content: bytes) -> tuple[deccal.Forecast, pl.Series, pl.Series]:
    from scipy.stats import norm  # takes most of a second

    flights = pl.read_csv(content, infer_schema_length=None)
    forecast = deccal.Parametric(norm(flights["mean"].to_numpy(), flights["sd"].to_numpy()))
    return forecast, flights["delay"].alias("the delay"), flights["date"]


def _loss(lateness: int) -> deccal.Loss:
    def cost(delays: Array) -> Array:
        overrun = delays[:, None] - _BUFFERS
        return np.asarray(np.maximum(lateness * overrun, -overrun))

    return deccal.Loss(_BUFFERS, cost, name=f"a minute late costs {lateness}")


def _experience(forecast: deccal.Forecast, loss: deccal.Loss, delays: Array) -> Experience:
    buffers, promised = forecast.decisions(loss)
    paid = np.asarray(loss.function(delays))[np.arange(len(delays)), np.searchsorted(_BUFFERS, buffers)]
    figures = (buffers, 1 - forecast.cdf(buffers), delays > buffers, promised, paid)
    return Experience(*(float(np.mean(each)) for each in figures))
