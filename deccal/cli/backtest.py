"""deccal backtest."""

import os
from functools import partial
from typing import Annotated, Any

import numpy as np
import polars as pl
from attrs import asdict, evolve
from typer import Option

from deccal.assembly.registry import Registry
from deccal.cli import console
from deccal.cli.cluster import needs_cluster, require_folder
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
from deccal.cli.outputs import require_writable
from deccal.cli.reading import paths_of, read_history
from deccal.cli.roles import require_time, roles_of
from deccal.cli.settings import config_of, require_sound
from deccal.core.errors import InputError, counted
from deccal.models.backtesting.backtest import backtest as replayed
from deccal.report.backtest import Backtest
from deccal.report.backtest_terminal import Rendered
from deccal.tables.bridge import forecast_of, outcomes_of
from deccal.tables.dataset import Dataset
from deccal.tables.history import decisions_in, has_named_actions
from deccal.tables.names import Names
from deccal.tables.notices import placing, placing_errors
from deccal.tables.times import read_times
from deccal.tables.writer import require_table_name, write_table


def backtest(
    tables: TablePaths,
    *,
    start: Annotated[str, Option("--from", metavar="TIME", help="The first time that is scored.", show_default=False)],
    loss: Annotated[list[str] | None, Option("--loss", metavar="SPEC", help=LOSS_HELP, show_default=False)] = None,
    against: Annotated[
        str | None,
        Option("--against", metavar="COL", help="Today's decisions. Else: the forecast plus each series' past errors."),
    ] = None,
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
    tables, columns = paths_of(tables), require_time(roles_of(forecast, history))
    registry, config = Registry(), config_of(configuration)
    require_sound(config, columns, registry, patching=True)
    spec, by_path = limits.spec(loss, registry, reading.side_options(), "backtest"), by_path_of(total)
    on_cluster = needs_cluster(tables, columns, scheduler, reading.where, history.outcomes_from)
    _require_outputs(output, page, [*tables, history.outcomes_from, configuration.config, spec.file], on_cluster)
    with console.progress("reading the table") as step:
        options: dict[str, Any] = {"config": config, "registry": registry, "progress": step}
        if on_cluster:
            from deccal.dask import live

            moment = partial(_time, start)
            found = live.replayed(tables[0], columns, spec, moment, against, by_path, output, scheduler, **options)
        else:
            data = read_history(tables, evolve(columns, insisted=tuple(filter(None, [against]))), history, reading)
            with placing_errors(data, spec.costs):
                own = spec.bound(data)
            with placing(data, spec.costs):
                options |= {
                    "start": _time(start, data),
                    "total": by_path and by_path.periods(data),
                    "against": None if against is None else decisions_in(data, against, has_named_actions(data, own)),
                }
                found = replayed(forecast_of(data), outcomes_of(data), own, **data.keywords, **options)
            if output is not None:  # files first, so that a closed pipe does not lose them
                _write(output, data, found)
        if page is not None:
            step("drawing the report")
            found.to_html(page)
    if as_json:
        console.write(found.to_json())
    else:
        console.show(Rendered(found))
    if output is not None:
        console.say(f"Wrote {'Parquet files' if on_cluster else counted(len(found.decisions.row), 'row')} to {output}.")
    if page is not None:
        console.say(f"Wrote the report to {page}.")


def _require_outputs(output: str | None, page: str | None, inputs: list[str | None], on_cluster: bool) -> None:
    if output is not None and on_cluster:
        require_folder(output)
    elif output is not None:
        require_writable(output, "table", inputs)
        require_table_name(output)
    if page is not None:
        require_writable(page, "report", inputs)
        if output is not None and os.path.realpath(output) == os.path.realpath(page):
            raise InputError(f"-o and --report both name {page}. Give each a file of its own.")


def _time(text: str, data: Dataset) -> object:
    """Read as if it were a cell of the time column."""
    table = data.table.take(np.zeros(1, np.int64))
    name = table.cells(Names(table.name, table.header).find(str(data.columns.time), "--time")).name
    conventions = evolve(table.conventions, scan=lambda: iter(()))
    conventions.day_first = table.conventions.day_first_by_column.get(name, conventions.day_first)
    try:
        (time,) = read_times(evolve(table, frame=pl.DataFrame({name: [text]}), conventions=conventions), 0)
    except InputError:
        return text  # which the backtest refuses, saying what the times are like
    return text if np.isnan(time) else time if isinstance(time, np.datetime64) else float(time)


def _write(output: str, data: Dataset, found: Backtest) -> None:
    """The table may hold today's decisions under the usual names, and then the new columns make way."""
    added, names = asdict(found.decisions, recurse=False), Names(data.table.name, data.table.header)
    table, prefix = data.table.take(added.pop("row")), "backtest_" * any(name in names for name in added)
    for name in ("action", "against_action"):
        if added[name].dtype.kind == "f" and not np.any((known := np.nan_to_num(added[name])) % 1):
            added[name] = np.where(np.isnan(added[name]), np.array(None), known.astype(np.int64).astype(object))
    write_table(output, [(table, {prefix + name: values for name, values in added.items()})])
