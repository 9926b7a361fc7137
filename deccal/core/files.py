"""Writing a file so that the old one is whole until the new one is."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from deccal.core.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike, staging: Path | None = None, mode: int | None = None) -> Iterator[BinaryIO]:
    """Yield a temporary file beside `path`, and rename it over `path` if the block ends well.

    Args:
        path: The file to write.
        staging: Another folder for the temporary file, on the same disk.
        mode: The permissions of a new file. One that is replaced keeps its own.
    """
    given = Path(path)
    try:
        if given.exists() and not given.is_file():
            # A device or a pipe has no old content to keep, and a rename would destroy it.
            with given.open("wb") as file:
                yield file
            return
        target = given.resolve()
        temporary = beside(target if staging is None else staging / target.name)
        try:
            with temporary.open("xb") as file:
                if mode is not None:
                    temporary.chmod(mode)
                yield file
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, temporary)
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(
            f"Cannot write {given}: {error.strerror or error}. Any earlier file there is unchanged. "
            "Choose a file in a folder that exists, is writable and has room."
        ) from error


def refuse_overwrite(output: PathLike, inputs: Iterable[PathLike | None]) -> None:
    """Refuse an output that is one of the inputs, under whatever name or link."""
    if os.fspath(output) == "-" or not os.path.isfile(output):  # noqa: PTH113 (this one never raises)
        return
    for each in inputs:
        if each is not None and _is_same_file(each, Path(output)):
            raise InputError(f"The output {output} is also the input {each}. Give the output another name.")


def _is_same_file(given: PathLike, output: Path) -> bool:
    try:
        status = os.fstat(sys.stdin.fileno()) if os.fspath(given) == "-" else Path(given).stat()
        return os.path.samestat(status, output.stat())
    except (OSError, ValueError):  # an input that is not a file cannot be overwritten
        return False


def beside(path: Path) -> Path:
    """A hidden name in the same folder. On Windows, `tempfile` all but hangs in a folder that cannot be written."""
    return path.with_name(f".{path.name[:100]}.{secrets.token_hex(4)}.tmp")
