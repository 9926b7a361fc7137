"""Refusing an output before the work that would fill it."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from deccal.base.errors import InputError
from deccal.tables.writer import refuse_overwrite


def require_writable(path: str, inputs: Iterable[str | None] = ()) -> None:
    if path == "-":
        raise InputError("A model or a report cannot go to standard output. Name a file.")
    refuse_overwrite(path, inputs)
    try:
        if Path(path).is_dir() or path.endswith(("/", os.sep)):
            raise InputError(f"The output {path!r} is a folder. Name a file.")
        if Path(path).is_file() or not Path(path).exists():  # a device or a pipe is written as it is
            tempfile.TemporaryFile(dir=Path(path).resolve().parent).close()
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Choose a file in a folder that exists and is writable."
        ) from error
