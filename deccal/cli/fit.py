"""deccal fit."""

from typing import Annotated, Any

from typer import Option

from deccal.assembly.registry import Registry
from deccal.cli import console
from deccal.cli.cluster import needs_cluster
from deccal.cli.flags import ConfigFlags, ForecastFlags, HistoryFlags, ReadFlags, Scheduler, TablePaths
from deccal.cli.outputs import require_writable
from deccal.cli.reading import paths_of, read_history
from deccal.cli.roles import roles_of
from deccal.cli.settings import config_of, require_sound
from deccal.models.calibrate import calibrate
from deccal.report.terminal import render_summary
from deccal.tables.bridge import forecast_of, outcomes_of, with_columns
from deccal.tables.notices import placing


def fit(
    tables: TablePaths,
    *,
    output: Annotated[str, Option("--output", "-o", metavar="MODEL", help="Where to save the model.")],
    scheduler: Scheduler = None,
    forecast: ForecastFlags,
    history: HistoryFlags,
    configuration: ConfigFlags,
    reading: ReadFlags,
) -> None:
    """Learn to repair a forecast, from past forecasts and outcomes."""
    tables = paths_of(tables)
    registry, config, columns = Registry(), config_of(configuration), roles_of(forecast, history)
    require_sound(config, columns, registry, patching=True)
    require_writable(output, "model", [*tables, history.outcomes_from, configuration.config])
    with console.progress("reading the table") as step:
        options: dict[str, Any] = {"config": config, "registry": registry, "progress": step}
        if needs_cluster(tables, columns, scheduler, reading.where, history.outcomes_from):
            from deccal import dask

            model = dask.calibrate(tables[0], columns, client=scheduler, **options)
        else:
            with placing(data := read_history(tables, columns, history, reading)):
                model = calibrate(forecast_of(data), outcomes_of(data), **data.keywords, **options)
            model = with_columns(model, data.columns)
    model.save(output)
    console.show(render_summary(model.summary, model.summaries))
    console.say(f"Saved the model to {output}.")
