"""deccal decide."""

from typing import Annotated

from typer import Option

from deccal.assembly.registry import Registry
from deccal.base.errors import InputError
from deccal.cli.flags import LOSS_HELP, ApplyFlags, ForecastFlags, ModelPath, ReadFlags, TablePaths
from deccal.cli.losses import parse_loss
from deccal.cli.streaming import write_results
from deccal.models.model import load
from deccal.tables.applying import Decisions


def decide(
    model_path: ModelPath,
    tables: TablePaths,
    *,
    loss: Annotated[list[str], Option("--loss", metavar="SPEC", help=LOSS_HELP, show_default=False)],
    all_actions: Annotated[
        bool, Option("--all-actions", metavar="", help="Also add every action's expected loss.")
    ] = False,
    applying: ApplyFlags,
    forecast: ForecastFlags,
    reading: ReadFlags,
) -> None:
    """Add each row's best action and its expected loss to a table.

    The model remembers its columns. Name them only if they differ, or if it was made in Python.
    """
    if len(loss) > 1:
        raise InputError(f"A decision needs one --loss, not {len(loss)}. Run decide once for each.")
    registry = Registry()
    spec, model = parse_loss(loss[0], registry, reading.side_options()), load(model_path, registry=registry)
    write_results(model, tables, Decisions(spec, all_actions), [model_path, spec.file], applying, forecast, reading)
