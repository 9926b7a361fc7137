"""deccal update."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from attrs import evolve
from typer import Argument, Option

from deccal.cli import console
from deccal.cli.endings import CheckFailed
from deccal.cli.flags import (
    TABLES_HELP,
    FailOnAlarm,
    ForecastFlags,
    HistoryFlags,
    Json,
    ModelPath,
    ReadFlags,
    Scheduler,
    Without,
)
from deccal.cli.locking import locked
from deccal.cli.outputs import require_writable
from deccal.cli.roles import require_fitted_with, require_time, roles_of
from deccal.cli.sources import open_source, paths_of
from deccal.core.errors import InputError
from deccal.evaluation.monitoring.monitor import document_of
from deccal.models.model import Model, load
from deccal.report.terminal import Rendered
from deccal.report.update import Update
from deccal.tables.jobs.update import update as run_update


def update(
    model_path: ModelPath,
    tables: Annotated[list[str] | None, Argument(metavar="TABLE...", help=TABLES_HELP, show_default=False)] = None,
    *,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="MODEL", help="Save here, and leave the old model as it is.")
    ] = None,
    fail_on_alarm: FailOnAlarm = False,
    clear_alarm: Annotated[
        bool, Option("--clear-alarm", metavar="", help="First start the monitor afresh. This needs no table.")
    ] = False,
    undo: Annotated[
        bool, Option("--undo", metavar="", help="First take back the last update. This needs no table.")
    ] = False,
    as_json: Json = False,
    scheduler: Scheduler = None,
    forecast: ForecastFlags,
    history: Annotated[HistoryFlags, Without(("group",))],
    reading: ReadFlags,
) -> None:
    """Learn from new outcomes, and replace the model. Repeated rows are skipped, and corrected ones replaced.

    It names the series whose orders moved most, and why.
    The model remembers its columns. An output of predict or decide will do, once it has the outcomes.
    """
    if not (tables or clear_alarm or undo):
        raise InputError("Name the table of new outcomes, as in deccal update MODEL TABLE.")
    paths = paths_of(tables or ())
    output = model_path if output is None else output
    require_writable(output, "model", [*paths, history.outcomes_from])
    if not Path(model_path).is_file():
        load(model_path)  # which says what is wrong, before a lock is left beside a mistyped name
    with locked(output):
        model = load(model_path)
        lines = []
        if undo:
            model = model.undo()
            lines.append(str(model.last_update or "Took back the last update."))
        if clear_alarm:
            model = model.clear_alarm()
            lines.append("Started the monitor afresh.")
        if paths:
            model = _updated(model, paths, forecast, history, reading, scheduler)
            lines += str(model.last_update).splitlines()
        model.save(output)
    if as_json:
        told = model.last_update if paths or undo else None
        figures = {**(told or Update(rows=0)).to_dict(), "monitor": model.monitor.to_dict()}
        console.write(json.dumps(figures, indent=2, allow_nan=False))
    else:
        for line in lines:
            console.show(console.text(line))
        document = document_of(model.monitor)
        console.show(Rendered(document if document.alarm else evolve(document, details=())))
    console.say(f"Saved the model to {output}.")
    if fail_on_alarm and model.monitor.alarm:
        raise CheckFailed("The monitor has raised an alarm. Once it is dealt with, pass --clear-alarm.")


def _updated(
    model: Model,
    paths: Sequence[str],
    forecast: ForecastFlags,
    history: HistoryFlags,
    reading: ReadFlags,
    scheduler: str | None,
) -> Model:
    columns = require_time(roles_of(forecast, history, model))
    require_fitted_with(columns, model)
    # A table that was made for predict or decide need not have these.
    optional = [role for role, flag in (("origin", forecast.origin), ("weight", history.weight)) if flag is None]
    with open_source(paths, reading, history, scheduler) as source:
        return run_update(source, columns, model, optional)
