"""A year of weekly forecasts for many routes, and the orders of a planner who follows them as they drift.

The flights left New York City in 2013. They come from the CC0 data set nycflights13.
"""

import warnings
from collections.abc import Callable
from datetime import date
from typing import Any

import numpy as np
import polars as pl
from attrs import frozen

import deccal
from deccal.cli.demos import unpacked
from deccal.core.gathering import Tally, handling

# What a pack of vouchers costs.
SHORT = 9
LEFT_OVER = 1
_FIRST_ORDER = date(2013, 4, 29)  # after twelve weeks of forecasts


@frozen(eq=False)
class Season:
    fit: deccal.Summary
    first_week: pl.DataFrame  # each route's forecast, order, promised cost and outcome
    first_update: deccal.Update
    raw_monitor: deccal.Monitor
    monitor: deccal.Monitor  # the model's own, after its last update
    backtest: deccal.Backtest
    never_updated: float  # the mean cost of the first fit's orders, over the same weeks


def tables() -> dict[str, bytes]:
    """As CSV, by file name: every week but the last, and the last before and after its outcomes came."""
    routes = _routes()
    is_last = pl.col("week") == pl.col("week").max()
    last = routes.filter(is_last)
    parts = {"history.csv": routes.filter(~is_last), "next.csv": last.drop("late"), "closed.csv": last}
    return {name: part.write_csv().encode() for name, part in parts.items()}


def run(progress: Callable[[str], None]) -> Season:
    routes = _routes()
    tally = Tally()
    with handling(tally.add):
        season = _season(routes, progress)
    for warning in tally.values():
        if warning.code != "beyond-range":  # summer's forecasts leave winter's range: that is the story
            warnings.warn(warning, stacklevel=2)
    return season


def _routes() -> pl.DataFrame:
    return pl.read_csv(unpacked("routes.csv.gz"), try_parse_dates=True)


def _season(routes: pl.DataFrame, progress: Callable[[str], None]) -> Season:
    planner = deccal.loss("newsvendor", under=SHORT, over=LEFT_OVER)
    past = routes.filter(pl.col("week") < _FIRST_ORDER)
    later = routes.filter(pl.col("week") >= _FIRST_ORDER)
    first, *others = later.partition_by("week")
    fitted = deccal.calibrate(**_closed(past), progress=progress)
    orders, promised = fitted.predict(**_open(first)).decisions(planner)
    model = fitted.update(**_closed(first))
    first_update = model.last_update
    assert first_update is not None
    for week in others:
        progress(f"learning from the week of {week['week'][0]}")
        model = model.update(**_closed(week))
    unmet = later["late"].to_numpy() - fitted.predict(**_open(later)).decide(planner)
    return Season(
        fitted.summary,
        first.with_columns(order=orders, promised=promised),
        first_update,
        deccal.monitor(**_closed(later), losses=planner),
        model.monitor,
        deccal.backtest(**_closed(routes), loss=planner, start=_FIRST_ORDER, progress=progress),
        float(np.mean(np.maximum(SHORT * unmet, -LEFT_OVER * unmet))),
    )


def _open(rows: pl.DataFrame) -> dict[str, Any]:
    """What is known when the orders are placed, as keywords."""
    return {"forecast": deccal.Point(rows["forecast"]), "time": rows["week"], "series": rows["route"]}


def _closed(rows: pl.DataFrame) -> dict[str, Any]:
    return {**_open(rows), "outcomes": rows["late"].alias("the count")}
