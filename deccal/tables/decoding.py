"""From a file's bytes, compressed or not, to lines of text."""

import io
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import chardet
from xopen import xopen

from deccal.core.errors import InputError, warn

# Among all that chardet knows, a table's few accents fit many code pages. Any other must be named by the user.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_SAMPLE_BYTES = 2**24  # chardet holds all that it examines in memory, and a streamed table must not need more


def detect_encoding(path: Path, name: str) -> str:
    """The encoding of the file's first 16 MiB. `read_lines` refuses a file whose later bytes do not fit it.

    Args:
        path: The file.
        name: What messages call it.
    """
    with _unpacked(path, name) as file:
        sample = file.read(_SAMPLE_BYTES) + file.readline()  # whole lines, since half a character is no UTF-8
        examined = max(len(sample), 1)
        sample += file.read(1)  # which tells chardet that the file goes on
    found = chardet.detect(sample, max_bytes=examined, include_encodings=_ENCODINGS, compat_names=False)
    encoding = found["encoding"]
    if encoding == "cp1252":
        warn(f"{name} is not UTF-8 and was read as Windows-1252. If that is wrong, pass --encoding.", code="encoding")
    return "utf-8" if encoding is None or encoding == "ascii" else encoding


def read_lines(path: Path, name: str, encoding: str) -> Generator[str, None, None]:
    """The file's lines, one at a time and with their endings, as the `csv` module needs them."""
    with _unpacked(path, name) as file, io.TextIOWrapper(file, encoding, newline="") as text:
        try:
            yield text.readline().lstrip("\ufeff")  # a codec that the user names, such as utf-8, keeps the mark
            yield from text
        except UnicodeError as error:
            raise InputError(
                f"{name} is not a table of {encoding} text. Save it as CSV in UTF-8, "
                "or pass the right --encoding, such as cp1252 for Windows in Western languages."
            ) from error


@contextmanager
def _unpacked(path: Path, name: str) -> Iterator[IO[bytes]]:
    try:
        # By its descriptor, so that xopen goes by the content and not by the name.
        with path.open("rb") as named, open(named.fileno(), "rb", closefd=False) as file:
            yield xopen(file, "rb", threads=0)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each library that xopen may choose has errors of its own
        raise InputError(
            f"Cannot read {name}: {str(error).rstrip('.')}. "
            "If it is a damaged or cut-off gzip, bzip2, xz or zstd file, copy it again."
        ) from error
