"""From the paths and flags on a command line to a source of rows. Only this module chooses whether to use a cluster."""

import glob
import importlib
import logging
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from deccal.cli import console, values
from deccal.cli.flags import HistoryFlags, ReadFlags
from deccal.cli.outputs import require_writable
from deccal.cli.where import condition_of, where
from deccal.core.errors import InputError, listed, nearest
from deccal.tables.jobs.local import LocalSource
from deccal.tables.jobs.protocols import Listener, TableSource
from deccal.tables.names import Names
from deccal.tables.source import open_table
from deccal.tables.writer import PARQUET_SUFFIXES, require_table_name


def paths_of(given: Sequence[str]) -> list[str]:
    """With globs expanded, which the shells of Windows leave to each program."""
    paths = []
    for pattern in given:
        matches = [] if os.path.exists(pattern) else sorted(glob.glob(pattern))  # noqa: PTH110, PTH207
        paths += matches or [pattern]
    distinct = {os.path.normcase(os.path.realpath(path)) for path in paths if "\0" not in path}
    if len(paths) > 1 and len(distinct) < len(paths):
        raise InputError(f"A table is given twice in {listed(paths)}, so its rows would count twice. Give it once.")
    return paths


def needs_cluster(paths: Sequence[str], scheduler: str | None) -> bool:
    """Whether a scheduler is named, or a folder of Parquet files."""
    files = (file for folder in filter(os.path.isdir, paths) for file in Path(folder).rglob("*"))
    return scheduler is not None or any(file.suffix in PARQUET_SUFFIXES for file in files)


@contextmanager
def open_source(
    paths: Sequence[str],
    reading: ReadFlags,
    history: HistoryFlags | None = None,
    scheduler: str | None = None,
    *,
    output: str | None = None,
    inputs: Iterable[str | None] = (),
    may_print: bool = False,
) -> Iterator[TableSource]:
    """Open the table where it belongs, under a progress bar.

    Args:
        paths: The table's files, or one folder.
        reading: How to read them, and which rows to keep.
        history: May name a second table, of outcomes.
        scheduler: The address of a Dask cluster.
        output: The table that the command will write. It is checked first: a file, or on a cluster a folder.
        inputs: The files beside `paths` that the output must not replace.
        may_print: Whether the output may be `-`, for standard output.
    """
    history = history or HistoryFlags()
    is_printed = may_print and output == "-"
    with ExitStack() as stack:
        listener = stack.enter_context(console.listening(wanted=not (is_printed and sys.stdout.isatty())))
        if needs_cluster(paths, scheduler):
            _require_cluster(paths, reading, history, output)
            from deccal.dask.source import on_cluster

            yield stack.enter_context(on_cluster(paths[0], scheduler, listener))
        else:
            if output is not None and not is_printed:
                require_writable(output, "table", [*paths, history.outcomes_from, *inputs])
                require_table_name(output)
            yield stack.enter_context(open_files(paths, reading, history, listener))


@contextmanager
def open_files(
    paths: Sequence[str], reading: ReadFlags, history: HistoryFlags, listener: Listener
) -> Iterator[LocalSource]:
    """The files as one table, with any table of outcomes. Each has only the rows that --where keeps."""
    pairs = values.pairs(",".join(history.on or ()), "--on", "--on target_end_date=date.")
    if pairs and history.outcomes_from is None:
        raise InputError("--on says how to join a table of outcomes. Name that with --outcomes-from.")
    conditions = list(map(condition_of, reading.where or ()))
    if history.outcomes_from == "-" and "-" in paths:
        raise InputError("Only one table can come from standard input. Give the other one's path.")
    with ExitStack() as stack:
        files = [stack.enter_context(open_table(path, reading.options())) for path in paths]
        header = [name for file in files for name in Names.of(file).names]
        outcomes = None
        if history.outcomes_from is not None:
            outcomes = stack.enter_context(open_table(history.outcomes_from, reading.side_options()))
            header += Names.of(outcomes).names
        names = Names("", list(dict.fromkeys(header)))
        for condition in conditions:
            if condition.column not in names:
                known = f"{nearest(condition.column, names.names)} The columns are {listed(names.names)}."
                raise InputError(f"--where names {condition.column!r}, which no table has.{known}")
        yield LocalSource(
            where(files, conditions),
            None if outcomes is None else where([outcomes], conditions),
            {own: values.unquoted(other) for own, other in pairs.items()},
            listener,
        )


def _require_cluster(paths: Sequence[str], reading: ReadFlags, history: HistoryFlags, output: str | None) -> None:
    """Refuse what a cluster cannot follow, and import Dask, which no other run does."""
    if len(paths) > 1 or reading.where or history.outcomes_from:
        raise InputError(
            "A cluster reads one folder, and takes no --where or --outcomes-from. Join and filter the rows first, "
            "or name the files themselves, as in folder/*.parquet, without --scheduler."
        )
    try:
        importlib.import_module("deccal.dask")
    except ModuleNotFoundError as error:
        raise InputError(f"--scheduler and folders of Parquet files use Dask. {error}") from error
    from deccal.dask.folders import new_folder

    for name in ("distributed", "distributed.client"):  # which would print a traceback beside our own message
        logging.getLogger(name).setLevel(logging.CRITICAL)
    if output is not None:
        if output == "-" or output.lower().endswith((".csv", ".tsv", ".gz")):
            raise InputError("On a cluster the workers write Parquet files. Name a new folder for them with -o.")
        new_folder(output)
