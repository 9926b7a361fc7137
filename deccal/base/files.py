"""Writing a file so that the old one is whole until the new one is."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from deccal.base.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Yield a temporary file beside `path`, and rename it over `path` if the block ends well."""
    given = Path(path)
    try:
        if given.exists() and not given.is_file():
            # A device or a pipe has no old content to keep, and a rename would destroy it.
            with given.open("wb") as file:
                yield file
            return
        target = given.resolve()
        temporary = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.tmp")
        try:
            with temporary.open("xb") as file:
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
