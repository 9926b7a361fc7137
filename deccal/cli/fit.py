"""deccal fit."""

from typing import Annotated

from typer import Option

from deccal.assembly.registry import Registry
from deccal.cli import console
from deccal.cli.cluster import Scheduler, cluster_for
from deccal.cli.flags import ConfigFlags, ForecastFlags, HistoryFlags, ReadFlags, TablePath
from deccal.cli.notices import located
from deccal.cli.outputs import require_writable
from deccal.cli.roles import read_history, roles_of
from deccal.cli.settings import config_of, require_sound
from deccal.models.calibrate import calibrate
from deccal.report.terminal import render_summary
from deccal.tables.bridge import forecast_of, keywords_of, outcomes_of, with_columns


def fit(
    table: TablePath,
    *,
    output: Annotated[str, Option("--output", "-o", metavar="MODEL", help="Where to save the model.")],
    scheduler: Scheduler = None,
    forecast: ForecastFlags,
    history: HistoryFlags,
    configuration: ConfigFlags,
    reading: ReadFlags,
) -> None:
    """Learn to repair a forecast, from past forecasts and outcomes."""
    registry, config, columns = Registry(), config_of(configuration), roles_of(forecast, history)
    require_sound(config, columns, registry, patching=True)
    require_writable(output, [table, history.outcomes_from, configuration.config])
    if cluster := cluster_for(table, scheduler, history):
        model = cluster.fit(columns, config, registry)
    else:
        with console.progress("reading the table") as step:
            data = read_history(table, columns, history, reading)
            with located(data):
                model = calibrate(
                    forecast_of(data),
                    outcomes_of(data),
                    **keywords_of(data),
                    config=config,
                    registry=registry,
                    progress=step,
                )
            model = with_columns(model, data.columns)
    model.save(output)
    console.show(render_summary(model.summary, model.summaries))
    console.say(f"Saved the model to {output}.")
