"""Opening a file or standard input, to read it whole or in batches."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import attrs
import numpy as np
import polars as pl

from deccal.core.errors import InputError, nearest
from deccal.core.files import PathLike
from deccal.tables.delimited import open_delimited
from deccal.tables.options import ReadOptions
from deccal.tables.table import Batches, Conventions, Table
from deccal.tables.workbook import open_workbook

_BATCH_ROWS = 50_000
_BATCH_CELLS = 1_000_000
_SCANS = 10  # to a batch: looking ahead usually ends in the first rows, and happens while a batch is in memory
_WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@attrs.frozen
class Source:
    """An open table. It can be read any number of times until its `with` block ends."""

    name: str
    header: tuple[str, ...]
    frames: Batches
    conventions: Conventions

    def batch_rows(self, added: int = 0) -> int:
        """How many rows to read at a time, if each is to get `added` more columns."""
        return _batch_rows(len(self.header) + added)

    def batches(self, rows: int | None = None) -> Iterator[Table]:
        """The rows in order, in at least one batch."""
        for frame, lines in self.frames(rows or self.batch_rows()):
            yield Table(self.name, self.header, frame, lines, self.conventions)

    def read(self) -> Table:
        """All rows, in a table that no longer needs the file."""
        frames, lines = zip(*self.frames(self.batch_rows()), strict=True)
        frame: pl.DataFrame = pl.concat(frames, how="vertical_relaxed", rechunk=True)
        conventions = attrs.evolve(self.conventions, scan=lambda: frame.iter_slices(_batch_rows(frame.width, _SCANS)))
        return Table(self.name, self.header, frame, np.concatenate(lines), conventions)


@contextmanager
def open_table(path: PathLike, options: ReadOptions | None = None) -> Iterator[Source]:
    """Open `path`, or standard input for "-". The format is told from the content, not the name.

    Args:
        path: A CSV, TSV, Parquet or xlsx file. Text may be gzipped.
        options: How to read it, where the file does not show that.

    Example:
        ```python
        with open_table("past.csv.gz") as source:
            rows = sum(len(table) for table in source.batches())
        ```
    """
    name = "standard input" if os.fspath(path) == "-" else os.fspath(path)
    with ExitStack() as stack:
        try:
            source = _open(_rereadable(path, stack), name, options or ReadOptions())
        except OSError as error:
            _, _, neighbours = next(os.walk(Path(path).parent), (None, None, []))
            hint = nearest(Path(path).name, neighbours) if isinstance(error, FileNotFoundError) else ""
            remedy = hint or " Give the path of a CSV, TSV, Parquet or xlsx file."
            raise InputError(f"Cannot read {name}: {error.strerror or error}.{remedy}") from error
        yield source


def read_table(path: PathLike, options: ReadOptions | None = None) -> Table:
    """Read all of `path`, or of standard input for "-"."""
    with open_table(path, options) as source:
        return source.read()


def _batch_rows(width: int, share: int = 1) -> int:
    return max(1, min(_BATCH_ROWS, _BATCH_CELLS // max(1, width)) // share)


def _rereadable(path: PathLike, stack: ExitStack) -> Path:
    """A pipe is copied to disk, because settling a file's conventions can take a second pass."""
    if os.fspath(path) == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("Nothing is piped to standard input. Pipe a table in, or give its path.")
        stream = sys.stdin.buffer
    elif Path(path).is_file():
        return Path(path).absolute()
    else:
        stream = stack.enter_context(Path(path).open("rb"))  # noqa: SIM115
    copy = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="deccal-"))) / "input"
    with copy.open("wb") as file:
        shutil.copyfileobj(stream, file)
    return copy


def _is_parquet(magic: bytes) -> bool:
    """The fifth byte of Parquet opens a Thrift field, which tells it from text whose first column is named PAR1."""
    is_text = b" " <= magic[4:] <= b"~" or magic[4:].isspace()
    return magic[:4] == b"PAR1" and not is_text


def _open(path: Path, name: str, options: ReadOptions) -> Source:
    with path.open("rb") as file:
        magic = file.read(5)
    separator = None
    bom = False
    if _is_parquet(magic):
        from deccal.tables.parquet import open_parquet  # Arrow is slow to import

        header, batches = open_parquet(path, name)
    elif magic[:4] in _WORKBOOK_MAGIC:
        header, batches = open_workbook(path, name, options)
    else:
        text = open_delimited(path, name, options)
        header = text.header
        batches = text.batches
        separator = text.separator
        bom = text.encoding != "utf-8"

    def scan() -> Iterator[pl.DataFrame]:
        return (frame for frame, _ in batches(_batch_rows(len(header), _SCANS)))

    return Source(name, header, batches, Conventions(scan, separator, bom, options.decimal, options.day_first))
