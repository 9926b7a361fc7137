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
from deccal.cli.outputs import require_writable
from deccal.cli.reading import paths_of, read_history
from deccal.cli.roles import require_time, roles_of
from deccal.data.batch import read_batch
from deccal.evaluation.monitoring.monitor import monitor_cases
from deccal.evaluation.monitoring.stepping import TOLERANCE, require_tolerance
from deccal.tables.bridge import forecast_of, outcomes_of
from deccal.tables.notices import placing, placing_errors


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
    tables, columns = paths_of(tables), require_time(roles_of(forecast, history))
    specs = [parse_loss(each, Registry(), reading.side_options()) for each in loss or ()]
    if page is not None:
        require_writable(page, "report", [*tables, history.outcomes_from, *(each.file for each in specs)])
    with console.progress("reading the table") as step:
        data, losses = read_history(tables, columns, history, reading), []
        for each in specs:
            with placing_errors(data, each.columns):
                losses.append(each.bound(data))
        step("testing each period")
        with placing(data, {column: column for each in specs for column in each.columns.values()}):
            cases = read_batch(forecast_of(data), outcomes_of(data), **data.keywords)
            found = monitor_cases(cases, losses, tolerance, "text" if cases.dated else "number")
        if page is not None:  # first, so that a closed pipe does not lose it
            step("drawing the report")
            found.to_html(page)
    if as_json:
        console.write(found.to_json())
    else:
        console.show(console.text(found.sentence))
    if page is not None:
        console.say(f"Wrote the report to {page}.")
    if fail_on_alarm and found.alarm:
        raise CheckFailed("The monitor has raised an alarm.")
