"""When a command runs on a Dask cluster. Dask is imported only then."""

import importlib
import os
from pathlib import Path

from deccal.base.errors import InputError


def needs_cluster(table: str, scheduler: str | None, outcomes_from: str | None = None) -> bool:
    is_folder = os.path.isdir(table)  # noqa: PTH112 (this one never raises)
    if scheduler is None and not (is_folder and any(map(_is_parquet, Path(table).rglob("*")))):
        return False
    if outcomes_from is not None:
        raise InputError("On a cluster the outcomes must be in the table. Join them first, and omit --outcomes-from.")
    try:
        importlib.import_module("deccal.dask")
    except ModuleNotFoundError as error:
        raise InputError(f"--scheduler and folders of Parquet files use Dask. {error}") from error
    return True


def _is_parquet(path: Path) -> bool:
    return path.suffix in (".parquet", ".parq", ".pq")
