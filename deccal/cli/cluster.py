"""The commands on a Dask cluster, for --scheduler or a folder of Parquet files. Dask is imported on use."""

import importlib
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated

from attrs import frozen
from typer import Option

from deccal.assembly.config import ConfigLike
from deccal.assembly.registry import Registry
from deccal.base.errors import InputError
from deccal.cli import console
from deccal.cli.flags import HistoryFlags
from deccal.cli.losses import LossSpec
from deccal.cli.settings import Mix
from deccal.cli.streaming import Results
from deccal.deciding.losses import Loss
from deccal.forecasts.forecast import Forecast
from deccal.models.model import Model
from deccal.report.report import Report
from deccal.tables import Columns, Dataset

Scheduler = Annotated[
    str | None,
    Option(
        "--scheduler",
        metavar="ADDRESS",
        help="Read Parquet on this Dask cluster. Without it, a folder of Parquet files gets a local one.",
    ),
]
_Results = Callable[[Dataset, Forecast], Results]


@frozen
class Cluster:
    """A table that workers read."""

    table: str
    scheduler: str | None

    def fit(self, columns: Columns, config: ConfigLike, registry: Registry) -> Model:
        from deccal.dask import calibrate

        with console.progress("reading the table") as step:
            return calibrate(
                self.table, columns, client=self.scheduler, config=config, registry=registry, progress=step
            )

    def audit(
        self,
        columns: Columns,
        specs: Sequence[LossSpec],
        model: Model | None,
        mix: Mix,
        config: ConfigLike,
        registry: Registry,
    ) -> Report:
        from deccal.dask import audit

        if any(each.columns for each in specs):
            raise InputError("On a cluster, an audit's --loss cannot take a value from @COLUMN. Give one number.")
        losses, shares = [each.build({}) for each in specs], _stated(mix)
        with console.progress("reading the table") as step:
            return audit(
                self.table,
                columns,
                losses,
                model=model,
                prevalence=shares,
                client=self.scheduler,
                config=config,
                registry=registry,
                progress=step,
            )

    def write(
        self,
        model: Model,
        columns: Columns,
        mix: Mix,
        output: str,
        settle: Callable[[Dataset, Forecast], tuple[_Results, Loss | None]],
    ) -> None:
        """`settle` gets a few rows, and gives what makes the new columns and the loss behind any actions."""
        from deccal.dask.extending import Added, extended
        from deccal.dask.results import calibrated, frame_of

        if output == "-" or output.lower().endswith((".csv", ".tsv", ".gz")):
            raise InputError("On a cluster the workers write Parquet files. Name a new folder for them with -o.")
        shares = _stated(mix)

        def settled(specimen: Dataset, _: int) -> Added:
            results, loss = settle(specimen, calibrated(model, specimen, shares))
            return lambda data: frame_of(results(data, calibrated(model, data, shares)), loss)

        with console.progress("working on the cluster"):
            extended(self.table, columns, model, settled, output, self.scheduler)
        console.say(f"Wrote Parquet files to {output}.")


def cluster_for(table: str, scheduler: str | None, history: HistoryFlags | None = None) -> Cluster | None:
    """None if the table is for this process alone."""
    if scheduler is None and not _is_parquet_folder(table):
        return None
    if history is not None and history.outcomes_from is not None:
        raise InputError("On a cluster the outcomes must be in the table. Join them first, and omit --outcomes-from.")
    try:
        importlib.import_module("deccal.dask")
    except ModuleNotFoundError as error:
        raise InputError(f"--scheduler and folders of Parquet files use Dask. {error}") from error
    return Cluster(table, scheduler)


def _is_parquet_folder(table: str) -> bool:
    is_folder = os.path.isdir(table)  # noqa: PTH112 (this one never raises)
    return is_folder and any(each.suffix in (".parquet", ".parq", ".pq") for each in Path(table).rglob("*"))


def _stated(mix: Mix) -> Mapping[str, float] | None:
    if isinstance(mix, str):
        raise InputError("On a cluster the class mix cannot be estimated. State it, as in --prevalence a=0.3,b=0.7.")
    return mix
