"""deccal fit."""

from pathlib import Path
from typing import Annotated

from typer import Option

from deccal.assembly.registry import Registry
from deccal.cli import console
from deccal.cli.flags import LOSS_HELP, ConfigFlags, ForecastFlags, HistoryFlags, ReadFlags, Scheduler, TablePaths
from deccal.cli.limits import LimitFlags
from deccal.cli.outputs import require_writable
from deccal.cli.roles import roles_of
from deccal.cli.settings import config_of, require_sound
from deccal.cli.sources import open_source, paths_of
from deccal.models.history.files import SUFFIX
from deccal.models.model import contents_of
from deccal.report.terminal import render_summary
from deccal.tables.jobs.fit import fit as run_fit


def fit(
    tables: TablePaths,
    *,
    output: Annotated[str, Option("--output", "-o", metavar="MODEL", help="Where to save the model.")],
    loss: Annotated[
        list[str] | None,
        Option("--loss", metavar="SPEC", help=f"A decision maker whose promise matters. {LOSS_HELP} Repeatable."),
    ] = None,
    scheduler: Scheduler = None,
    limits: LimitFlags,
    forecast: ForecastFlags,
    history: HistoryFlags,
    configuration: ConfigFlags,
    reading: ReadFlags,
) -> None:
    """Learn to repair a forecast, from past forecasts and outcomes."""
    paths = paths_of(tables)
    registry = Registry()
    config = config_of(configuration)
    columns = roles_of(forecast, history)
    require_sound(config, columns, registry, patching=True)
    specs = limits.specs(loss, registry, reading.side_options())
    inputs = [*paths, history.outcomes_from, configuration.config, *(spec.file for spec in specs)]
    require_writable(output, "model", inputs)
    with open_source(paths, reading, history, scheduler) as source:
        model = run_fit(source, columns, specs, config, registry)
    model.save(output)
    console.show(render_summary(model.summary, model.summaries))
    console.say(f"Saved the model to {output}.")
    kept = contents_of(model).history
    if kept is not None and kept.parts and Path(output).is_file():
        console.say(f"Its history, {output}{SUFFIX}, holds the table's rows. Share the model without it.")
