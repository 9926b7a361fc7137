"""Refusing an output before the work that would fill it."""

import os
from collections.abc import Iterable
from pathlib import Path

from deccal.core.errors import InputError
from deccal.core.files import beside, refuse_overwrite

_TABLES = (".csv", ".tsv", ".tab", ".txt", ".parquet", ".parq", ".pq", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_SORTS = {"table": _TABLES, "model": (".deccal",)}


def require_writable(path: str, sort: str, inputs: Iterable[str | None] = ()) -> None:
    """`sort` is what will be written: a table, a model or a report."""
    if path == "-":
        raise InputError(f"A {sort} cannot go to standard output. Name a file.")
    refuse_overwrite(path, inputs)
    file, name = Path(path), path.lower().removesuffix(".gz")
    try:
        if file.is_dir() or path.endswith(("/", os.sep)):
            raise InputError(f"The output {path!r} is a folder. Name a file.")
        for other, suffixes in _SORTS.items():
            if other != sort and name.endswith(suffixes) and file.is_file() and file.stat().st_size:
                raise InputError(f"{path} is a {other}, which the {sort} would replace. Give the output another name.")
        if file.is_file() or not file.exists():  # a device or a pipe is written as it is
            (trial := beside(file.resolve())).touch(exist_ok=False)
            trial.unlink()
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Choose a file in a folder that exists and is writable."
        ) from error
