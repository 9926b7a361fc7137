"""From a file's bytes to its text."""

import codecs
import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from deccal.base.errors import InputError, warn

# UTF-32 comes first: its little-endian mark begins with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)


@contextmanager
def open_bytes(path: Path, name: str) -> Iterator[IO[bytes]]:
    """The file's content, unpacked if it is gzipped, whatever its name."""
    try:
        with path.open("rb") as file:
            if file.peek(2)[:2] != b"\x1f\x8b":
                yield file
                return
            with gzip.GzipFile(fileobj=file) as unpacked:
                yield cast(IO[bytes], unpacked)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{name} is a damaged or cut-off gzip file ({error}). Copy it again.") from error
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}. Check the path.") from error


def find_encoding(path: Path, name: str) -> str:
    """Reads to the end, since the only accented letter may be on the last line."""
    with open_bytes(path, name) as file:
        chunk = file.read(1 << 20)
        for mark, encoding in _MARKS:
            if chunk.startswith(mark):
                return encoding
        if b"\0" in chunk[:4096]:
            return _wide(chunk[:4096], name)
        decoder, accented = codecs.getincrementaldecoder("utf-8")(), False
        try:
            while chunk:
                accented |= not decoder.decode(chunk).isascii()
                chunk = file.read(1 << 20)
            decoder.decode(b"", final=True)
        except UnicodeDecodeError as error:
            if accented or not error.object.decode("utf-8", "ignore").isascii():
                raise InputError(
                    f"{name} is only partly UTF-8. Save it again as UTF-8, or pass the right --encoding."
                ) from error
            warn(f"{name} is not UTF-8 and was read as Windows-1252. If that is wrong, pass --encoding.")
            return "cp1252"
    return "utf-8"


def _wide(start: bytes, name: str) -> str:
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 4 and min(even, odd) < len(start) / 40:
        return "utf-16-le" if odd > even else "utf-16-be"
    raise InputError(
        f"{name} holds NUL bytes, so it is not a table that can be read. Save it as CSV, TSV, Parquet or xlsx."
    )
