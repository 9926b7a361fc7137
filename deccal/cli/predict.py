"""deccal predict."""

from typing import Annotated

from attrs import evolve
from typer import Option

from deccal.cli.extending import write_results
from deccal.cli.flags import ApplyFlags, ForecastFlags, ModelPath, ReadFlags, TablePaths
from deccal.cli.limits import Total, by_path_of
from deccal.cli.values import names, numbers
from deccal.core.errors import InputError, listed
from deccal.models.model import load
from deccal.tables.jobs.results import Predictions


def predict(
    model_path: ModelPath,
    tables: TablePaths,
    *,
    levels: Annotated[
        list[str] | None,
        Option("--levels", metavar="LIST", help="Quantiles to add. With nothing else asked for, 0.1,0.5,0.9."),
    ] = None,
    mean: Annotated[bool, Option("--mean", metavar="", help="Add the mean.")] = False,
    exceed: Annotated[
        list[str] | None,
        Option("--exceed", metavar="X", help="Add the probability of more than X, a number or a grade. Repeatable."),
    ] = None,
    total: Total = None,
    paths: Annotated[
        int | None, Option("--paths", metavar="K", min=1, help="Add K joint draws of each path, as columns.")
    ] = None,
    applying: ApplyFlags,
    forecast: ForecastFlags,
    reading: ReadFlags,
) -> None:
    """Add calibrated quantiles or class probabilities to a table.

    The model remembers its columns. Name them only if they differ, or if it was made in Python.
    """
    by_path = by_path_of(total, paths) if total is not None else None
    model = load(model_path)
    is_ordered = model.ordered or bool(model.classes and forecast.ordered)
    thresholds = names(exceed or []) if is_ordered else numbers(exceed, "--exceed", "100")
    wanted = Predictions(numbers(levels, "--levels", "0.1,0.5,0.9"), mean, thresholds)
    if is_ordered and mean:
        raise InputError("Ordered classes have no mean, since they cannot be added. Use --levels 0.5 for the median.")
    if model.classes and not is_ordered and wanted != Predictions():
        raise InputError(
            "--levels, --mean and --exceed are for numbers, and this model is for classes. Omit them. If the classes "
            "are grades, a fit with --ordered takes --levels and --exceed."
        )
    if model.labels and wanted != Predictions():
        raise InputError("--levels, --mean and --exceed are for numbers, and this model is for label sets. Omit them.")
    if not all(0 <= level <= 1 for level in wanted.levels):
        raise InputError(f"--levels must lie from 0 to 1, not {listed(wanted.levels)}. Write 90% as 0.9.")
    write_results(model, tables, evolve(wanted, draws=paths), [model_path], applying, forecast, reading, by_path)
