"""Where the files of a history are: still in memory, in a temporary folder, or beside a model."""

import hashlib
import io
import shutil
import stat
import tempfile
import weakref
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import starmap
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from attrs import evolve, field, frozen

from deccal.core.errors import InputError, warn
from deccal.core.files import replacing
from deccal.data.batch import Batch
from deccal.data.rows import Remote, Rows
from deccal.models.history.frames import frame_of
from deccal.models.history.index import Index

if TYPE_CHECKING:
    import polars as pl

SUFFIX = ".history"
_ASIDE = ".old"
_READABLE = stat.S_IRUSR | stat.S_IRGRP | stat.S_IROTH


class _Staging:
    """A temporary folder, which lasts as long as some model needs it."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="deccal-history-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)

    def write(self, name: str, content: bytes) -> str:
        try:
            (self.path / name).write_bytes(content)
        except OSError as error:
            raise InputError(
                f"Cannot write the model's history to {self.path}: {error.strerror}. "
                "Set TMPDIR to a folder that has room, or lower history.rows."
            ) from error
        return name


@frozen(eq=False)
class Files:
    folder: Path | None = None
    """The history from which the model was loaded."""
    unsaved: Mapping[str, Sequence[Batch] | _Staging | bytes] = field(factory=dict)
    expired: frozenset[str] = frozenset()
    """Those that the bound on the rows has let go."""

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """A model that is sent to a worker goes without its rows."""
        return Files, ()

    def with_rows(self, rows: Rows[Batch], prefix: str) -> tuple[Self, tuple[str, ...]]:
        """With new files for these rows, and their names.

        A cluster's workers make the files of their own rows. They are fetched now, since the cluster may be gone by
        the time that the model is saved.
        """
        source: Sequence[Batch] | _Staging
        if isinstance(rows, Remote):
            source = _Staging()
            names = tuple(starmap(source.write, rows.fetch(partial(_file, prefix))))
        else:
            source = rows.fold(lambda block: [block], _flattened) or []
            names = (_name(prefix, source),)
        return evolve(self, unsaved={**self.unsaved, **dict.fromkeys(names, source)}), names

    def with_frame(self, frame: "pl.DataFrame", prefix: str) -> tuple[Self, str]:
        """With a new file for some rows of another, and its name."""
        content = _bytes_of(frame)
        name = f"{prefix}-{hashlib.sha256(content).hexdigest()[:16]}.parquet"
        return evolve(self, unsaved={**self.unsaved, name: content}), name

    @property
    def are_lost(self) -> bool:
        """Whether there is nowhere to look for any, which is known without opening one."""
        return not self.unsaved and (self.folder is None or not self.folder.is_dir())

    def has(self, name: str) -> bool:
        source = self.unsaved.get(name)
        return not isinstance(source, _Staging | None) or self._path(name) is not None

    def frame(self, name: str) -> "pl.DataFrame":
        import polars as pl

        source = self.unsaved.get(name)
        if not isinstance(source, bytes | _Staging | None):
            return pl.concat(map(frame_of, source))
        path = self._path(name)
        try:
            return pl.read_parquet(io.BytesIO(self.content(name)))
        except (OSError, pl.exceptions.PolarsError) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(
                f"Cannot read {path}, a file of the model's history: {cause}. Restore it from a backup, or move it "
                "away to go on without the rows up to its time.",
                code="damaged-history",
            ) from error

    def content(self, name: str) -> bytes:
        source = self.unsaved.get(name)
        if isinstance(source, bytes):
            return source
        if not isinstance(source, _Staging | None):
            return _parquet(source)
        path = self._path(name)
        if path is None:
            raise FileNotFoundError(name)
        return path.read_bytes()

    def _path(self, name: str) -> Path | None:
        source = self.unsaved.get(name)
        folders = [source.path] if isinstance(source, _Staging) else []
        if self.folder is not None:
            folders += [self.folder, aside_of(self.folder)]
        return next((folder / name for folder in folders if (folder / name).is_file()), None)


def folder_of(model: Path) -> Path:
    target = model.resolve()
    return target.with_name(target.name + SUFFIX)


def aside_of(folder: Path) -> Path:
    return folder.with_name(folder.name + _ASIDE)


def write_missing(files: Files, names: Collection[str], model: Path) -> None:
    """Put each file that is at hand into the history beside `model`, with that one's permissions."""
    folder = folder_of(model)
    mode = stat.S_IMODE(model.stat().st_mode) if model.exists() else None
    there = _listed(folder)
    for name in names:
        if name not in there and files.has(name):
            _make_folder(folder, mode)
            # Its temporary file lies outside the folder, so that a crash leaves nothing there but whole files.
            with replacing(folder / name, staging=folder.parent, mode=mode) as file:
                file.write(files.content(name))
    if there:
        _make_folder(folder, mode)


def put_aside_others(files: Files, names: Collection[str], lineage: str, model: Path) -> None:
    """Leave the history with just the model's own files. No other is destroyed, unless the model has let it expire."""
    folder = folder_of(model)
    others = _listed(folder) - set(names)
    aside = aside_of(folder)
    for name in others:
        with suppress(OSError):  # a file that stays is not read, since the model does not name it
            if name in files.expired:
                (folder / name).unlink()
            else:
                _make_folder(aside, stat.S_IMODE(model.stat().st_mode))
                (folder / name).replace(aside / name)
    if any(not name.startswith(f"{lineage}-") for name in others):
        warn(f"Moved the history of the earlier model to {aside}.", code="history-moved")


def _listed(folder: Path) -> set[str]:
    return {each.name for each in folder.glob("*.parquet")}


def _make_folder(folder: Path, file_mode: int | None) -> None:
    """Whoever may read the model may enter it."""
    mode = 0o777 if file_mode is None else file_mode | (file_mode & _READABLE) >> 2 | stat.S_IRWXU
    try:
        folder.mkdir(mode, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot write {folder}: {error.strerror}. Any earlier model there is unchanged. "
            "Choose a file in a folder that exists, is writable and has room."
        ) from error
    if file_mode is not None:
        with suppress(OSError):  # it may be a colleague's
            folder.chmod(mode)


def _file(prefix: str, blocks: Sequence[Batch]) -> tuple[str, bytes]:
    return _name(prefix, blocks), _parquet(blocks)


def _name(prefix: str, blocks: Sequence[Batch]) -> str:
    """Other rows get another name, so a file is written once and never changes."""
    indexes = map(Index.of, blocks)
    digest = sum(int((each.contents ^ each.place ^ each.id ^ each.row.astype(np.uint64)).sum()) for each in indexes)
    return f"{prefix}-{digest % 2**64:016x}.parquet"


def _parquet(blocks: Sequence[Batch]) -> bytes:
    import polars as pl

    return _bytes_of(pl.concat(map(frame_of, blocks)))


def _bytes_of(frame: "pl.DataFrame") -> bytes:
    content = io.BytesIO()
    frame.write_parquet(content)
    return content.getvalue()


def _flattened(parts: Sequence[list[Batch]]) -> list[Batch]:
    return [block for each in parts for block in each]
