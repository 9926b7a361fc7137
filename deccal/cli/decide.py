"""deccal decide."""

from typing import Annotated

from typer import Option

from deccal.assembly.registry import Registry
from deccal.cli.extending import write_results
from deccal.cli.flags import LOSS_HELP, ApplyFlags, ForecastFlags, ModelPath, ReadFlags, TablePaths
from deccal.cli.limits import LimitFlags, Total, by_path_of
from deccal.models.model import load
from deccal.tables.jobs.results import Decisions


def decide(
    model_path: ModelPath,
    tables: TablePaths,
    *,
    loss: Annotated[list[str] | None, Option("--loss", metavar="SPEC", help=LOSS_HELP)] = None,
    all_actions: Annotated[
        bool, Option("--all-actions", metavar="", help="Also add every action's expected loss.")
    ] = False,
    explain: Annotated[
        bool, Option("--explain", metavar="", help="Also add how each order comes about, and its risk of a shortage.")
    ] = False,
    total: Total = None,
    paths: Annotated[
        int | None, Option("--paths", metavar="K", min=1, help="A row for each path: the loss gets K draws of it.")
    ] = None,
    limits: LimitFlags,
    applying: ApplyFlags,
    forecast: ForecastFlags,
    reading: ReadFlags,
) -> None:
    """Add each row's best action and its expected loss to a table.

    The model remembers its columns. Name them only if they differ, or if it was made in Python.
    """
    registry = Registry()
    by_path = by_path_of(total, paths)
    spec = limits.spec(loss, registry, reading.side_options(), "decide")
    model = load(model_path, registry=registry)
    wanted = Decisions(spec, all_actions, explain=explain)
    write_results(model, tables, wanted, [model_path, spec.file], applying, forecast, reading, by_path)
