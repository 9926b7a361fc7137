"""When a command runs on a Dask cluster. Dask is imported only then."""

import importlib
import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from deccal.cli.reading import tell_matches
from deccal.core.errors import InputError
from deccal.tables.columns import Columns
from deccal.tables.dataset import extract_forecasts


def needs_cluster(paths: Sequence[str], columns: Columns, scheduler: str | None, *flags: object) -> bool:
    """`flags` are --where and --outcomes-from, which a cluster cannot follow."""
    folders = filter(os.path.isdir, paths)
    if scheduler is None and not any(_is_parquet(each) for folder in folders for each in Path(folder).rglob("*")):
        return False
    if len(paths) > 1 or any(flags):
        raise InputError(
            "A cluster reads one folder, and takes no --where or --outcomes-from. Join and filter the rows first, "
            "or name the files themselves, as in folder/*.parquet, without --scheduler."
        )
    try:
        importlib.import_module("deccal.dask")
    except ModuleNotFoundError as error:
        raise InputError(f"--scheduler and folders of Parquet files use Dask. {error}") from error
    for name in ("distributed", "distributed.client"):  # which would print a traceback beside our own message
        logging.getLogger(name).setLevel(logging.CRITICAL)
    if columns.form == "quantiles":
        from deccal.dask.partitions import opened, table_of

        with suppress(InputError):  # the run itself says what is wrong
            tell_matches(columns, extract_forecasts(table_of(opened(paths[0])[1]._meta, paths[0], 0), columns))
    return True


def require_folder(output: str) -> None:
    if output == "-" or output.lower().endswith((".csv", ".tsv", ".gz")):
        raise InputError("On a cluster the workers write Parquet files. Name a new folder for them with -o.")


def _is_parquet(path: Path) -> bool:
    return path.suffix in (".parquet", ".parq", ".pq")
