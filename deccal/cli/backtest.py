"""deccal backtest."""

import os
from functools import partial
from typing import Annotated

import numpy as np
import polars as pl
from attrs import evolve
from typer import Option

from deccal.assembly.registry import Registry
from deccal.cli import console
from deccal.cli.flags import (
    LOSS_HELP,
    ConfigFlags,
    ForecastFlags,
    HistoryFlags,
    Json,
    Page,
    ReadFlags,
    Scheduler,
    TablePaths,
)
from deccal.cli.limits import LimitFlags, Total, by_path_of
from deccal.cli.outputs import present, require_writable
from deccal.cli.roles import require_time, roles_of
from deccal.cli.settings import config_of, require_sound
from deccal.cli.sources import open_source, paths_of
from deccal.core.errors import InputError
from deccal.report.terminal import render_backtest
from deccal.tables.dataset import Dataset
from deccal.tables.jobs.backtest import backtest as run_backtest
from deccal.tables.names import Names
from deccal.tables.times import read_times


def backtest(
    tables: TablePaths,
    *,
    start: Annotated[str, Option("--from", metavar="TIME", help="The first time that is scored.", show_default=False)],
    loss: Annotated[list[str] | None, Option("--loss", metavar="SPEC", help=LOSS_HELP, show_default=False)] = None,
    against: Annotated[
        str | None,
        Option("--against", metavar="COL", help="Today's decisions. Else: the forecast plus each series' past errors."),
    ] = None,
    carry_over: Annotated[
        bool, Option("--carry-over", metavar="", help="What is left over is the series' stock in its next period.")
    ] = False,
    as_json: Json = False,
    page: Page = None,
    output: Annotated[str | None, Option("--output", "-o", metavar="FILE", help="Write each row's decision.")] = None,
    scheduler: Scheduler = None,
    total: Total = None,
    limits: LimitFlags,
    forecast: ForecastFlags,
    history: HistoryFlags,
    configuration: ConfigFlags,
    reading: ReadFlags,
) -> None:
    """Replay history with no look ahead, and say what deccal's decisions would have saved or cost."""
    paths = paths_of(tables)
    columns = require_time(roles_of(forecast, history))
    registry = Registry()
    config = config_of(configuration)
    require_sound(config, columns, registry, patching=True)
    spec = limits.spec(loss, registry, reading.side_options(), "backtest")
    by_path = by_path_of(total)
    inputs = [configuration.config, spec.file]
    if page is not None:
        require_writable(page, "report", [*paths, history.outcomes_from, *inputs])
        if output is not None and os.path.realpath(output) == os.path.realpath(page):
            raise InputError(f"-o and --report both name {page}. Give each a file of its own.")
    with open_source(paths, reading, history, scheduler, output=output, inputs=inputs) as source:
        found, written = run_backtest(
            source,
            columns,
            spec,
            start=partial(_time, start),
            against=against,
            by_path=by_path,
            carry_over=carry_over,
            output=output,
            config=config,
            registry=registry,
        )
    present(found, render_backtest, as_json=as_json, page=page)
    if written is not None:
        console.say(f"Wrote {written.description} to {output}.")


def _time(text: str, data: Dataset) -> object:
    """Read as if it were a cell of the time column."""
    table = data.table.take(np.zeros(1, np.int64))
    name = table.cells(Names.of(table).find(str(data.columns.time), "--time")).name
    conventions = evolve(table.conventions, scan=lambda: iter(()))
    conventions.day_first = table.conventions.day_first_by_column.get(name, conventions.day_first)
    try:
        (time,) = read_times(evolve(table, frame=pl.DataFrame({name: [text]}), conventions=conventions), 0)
    except InputError:
        return text  # which the backtest refuses, saying what the times are like
    if np.isnan(time):
        return text
    return time if isinstance(time, np.datetime64) else float(time)
