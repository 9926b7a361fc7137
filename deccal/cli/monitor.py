"""deccal monitor."""

from typing import Annotated

from typer import Option

from deccal.assembly.registry import Registry
from deccal.cli import console
from deccal.cli.endings import CheckFailed
from deccal.cli.flags import (
    LOSS_HELP,
    FailOnAlarm,
    ForecastFlags,
    HistoryFlags,
    Json,
    Page,
    ReadFlags,
    TablePaths,
    Without,
)
from deccal.cli.losses import parse_loss
from deccal.cli.outputs import present, require_writable
from deccal.cli.roles import require_time, roles_of
from deccal.cli.sources import open_files, paths_of
from deccal.evaluation.monitoring.monitor import document_of
from deccal.evaluation.monitoring.stepping import TOLERANCE, require_tolerance
from deccal.report.terminal import Rendered
from deccal.tables.jobs.monitor import monitor as run_monitor


def monitor(
    tables: TablePaths,
    *,
    loss: Annotated[list[str] | None, Option("--loss", metavar="SPEC", help=f"{LOSS_HELP} Repeatable.")] = None,
    tolerance: Annotated[
        float, Option("--tolerance", metavar="SHARE", help="How far off its promise a forecast may be.")
    ] = TOLERANCE,
    fail_on_alarm: FailOnAlarm = False,
    as_json: Json = False,
    page: Page = None,
    forecast: Annotated[ForecastFlags, Without(("context", "categorical", "by"))],
    history: Annotated[HistoryFlags, Without(("group",))],
    reading: ReadFlags,
) -> None:
    """Test any forecaster's stream period by period, and say when it first broke its promise."""
    require_tolerance(tolerance)
    paths = paths_of(tables)
    columns = require_time(roles_of(forecast, history))
    specs = [parse_loss(each, Registry(), reading.side_options()) for each in loss or ()]
    if page is not None:
        require_writable(page, "report", [*paths, history.outcomes_from, *(each.file for each in specs)])
    with console.listening() as listener, open_files(paths, reading, history, listener) as source:
        found = run_monitor(source, columns, specs, tolerance)
    present(found, lambda result: Rendered(document_of(result)), as_json=as_json, page=page)
    if fail_on_alarm and found.alarm:
        raise CheckFailed("The monitor has raised an alarm.")
