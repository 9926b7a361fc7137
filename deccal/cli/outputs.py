"""A command's outputs: refused before the work that would fill them, and presented after it."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Protocol, TypeVar

from rich.console import RenderableType

from deccal.cli import console
from deccal.core.errors import InputError
from deccal.core.files import beside, refuse_overwrite
from deccal.tables.writer import PARQUET_SUFFIXES

_TABLES = (".csv", ".tsv", ".tab", ".txt", *PARQUET_SUFFIXES, ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_SORTS = {"table": _TABLES, "model": (".deccal",)}


class _Result(Protocol):
    def to_json(self) -> str: ...
    def to_html(self, path: str, /) -> object: ...


_R = TypeVar("_R", bound=_Result)


def present(result: _R, render: Callable[[_R], RenderableType], *, as_json: bool, page: str | None) -> None:
    """Print a result, as JSON or for a terminal, and write its HTML report to any `page`."""
    if page is not None:  # first, so that a closed pipe does not lose it
        with console.progress("drawing the report"):
            result.to_html(page)
    if as_json:
        console.write(result.to_json())
    else:
        console.show(render(result))
    if page is not None:
        console.say(f"Wrote the report to {page}.")


def require_writable(path: str, sort: str, inputs: Iterable[str | None] = ()) -> None:
    """`sort` is what will be written: a table, a model or a report."""
    if path == "-":
        raise InputError(f"A {sort} cannot go to standard output. Name a file.")
    refuse_overwrite(path, inputs)
    file = Path(path)
    name = path.lower().removesuffix(".gz")
    try:
        if file.is_dir() or path.endswith(("/", os.sep)):
            raise InputError(f"The output {path!r} is a folder. Name a file.")
        for other, suffixes in _SORTS.items():
            if other != sort and name.endswith(suffixes) and file.is_file() and file.stat().st_size:
                raise InputError(f"{path} is a {other}, which the {sort} would replace. Give the output another name.")
        if file.is_file() or not file.exists():  # a device or a pipe is written as it is
            trial = beside(file.resolve())
            trial.touch(exist_ok=False)
            trial.unlink()
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Choose a file in a folder that exists and is writable."
        ) from error
