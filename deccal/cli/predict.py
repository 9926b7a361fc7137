"""deccal predict."""

from collections.abc import Sequence
from typing import Annotated

from attrs import frozen
from typer import Option

from deccal.base.errors import InputError, listed
from deccal.cli.cluster import Scheduler, cluster_for
from deccal.cli.flags import ForecastFlags, ModelPath, Prevalence, ReadFlags, TableOutput, TablePath
from deccal.cli.outputs import require_table_output
from deccal.cli.roles import roles_of
from deccal.cli.settings import mix_of
from deccal.cli.streaming import Results, streamed
from deccal.cli.values import numbers
from deccal.forecasts.forecast import Forecast
from deccal.models.model import Model, contents_of, load
from deccal.tables import Dataset
from deccal.tables.added import LEVELS, class_columns, number_columns, quantile_figures, spelt


def predict(
    model_path: ModelPath,
    table: TablePath,
    *,
    output: TableOutput = "-",
    levels: Annotated[
        list[str] | None,
        Option("--levels", metavar="LIST", help="Quantiles to add. With nothing else asked for, 0.1,0.5,0.9."),
    ] = None,
    mean: Annotated[bool, Option("--mean", help="Add the mean.")] = False,
    exceed: Annotated[
        list[str] | None, Option("--exceed", metavar="X", help="Add the probability of more than X. Repeatable.")
    ] = None,
    prevalence: Prevalence = None,
    scheduler: Scheduler = None,
    forecast: ForecastFlags,
    reading: ReadFlags,
) -> None:
    """Add calibrated quantiles or class probabilities to a table.

    The model remembers its columns. Name them only if they differ, or if it was made in Python.
    """
    model = load(model_path)
    wanted = wanted_of(model, levels, mean, exceed)
    columns, mix = roles_of(forecast, model=model), mix_of(prevalence, model)
    if cluster := cluster_for(table, scheduler):
        cluster.write(model, columns, mix, output, lambda *_: (wanted.results, None))
        return
    require_table_output(output, [model_path, table])
    with streamed(table, reading, columns, model, output) as stream:
        stream.with_mix(mix).write(output, wanted.results, wanted.width)


@frozen
class Wanted:
    """Which columns to add. A forecast of classes always gets its probabilities."""

    levels: Sequence[float]
    mean: bool
    thresholds: Sequence[float]
    width: int

    def results(self, data: Dataset, forecast: Forecast) -> Results:
        if forecast.classes:
            return class_columns(forecast)
        figures = quantile_figures(forecast, self.levels) if self.levels else {}
        if self.mean:
            figures["mean"] = forecast.mean()
        for x in self.thresholds:
            figures[f"p_above_{spelt(x)}"] = (1 - forecast.cdf(x)).clip(0, 1)
        return number_columns(data, forecast, figures)


def wanted_of(model: Model, levels: Sequence[str] | None, mean: bool, exceed: Sequence[str] | None) -> Wanted:
    shares, thresholds = numbers(levels, "--levels", "0.1,0.5,0.9"), numbers(exceed, "--exceed", "100")
    if model.classes:
        if shares or mean or thresholds:
            raise InputError("--levels, --mean and --exceed are for numbers, and this model is for classes. Omit them.")
        return Wanted((), False, (), len(model.classes))
    if not all(0 <= level <= 1 for level in shares):
        raise InputError(f"--levels must lie from 0 to 1, not {listed(shares)}. Write 90% as 0.9.")
    shares = shares if shares or mean or thresholds else LEVELS
    dimensions = contents_of(model).pooled.domain.dimensions
    return Wanted(shares, mean, thresholds, (len(shares) + mean + len(thresholds)) * dimensions)
