"""Commands that replace one model take turns."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from deccal.cli import console


@contextmanager
def locked(path: str) -> Iterator[None]:
    """Keep others that would write this model waiting. The system lets go of the lock if the process dies."""
    target = Path(path).resolve()
    with ExitStack() as stack:
        if target.is_file() or not target.exists():  # a device or a pipe is written as it is
            lock = target.with_name(f".{target.name[:100]}.lock")
            stack.enter_context(_on_windows(lock) if os.name == "nt" else _on_posix(lock, path))
        yield


@contextmanager
def _on_posix(lock: Path, path: str) -> Iterator[None]:
    """filelock opens its file for writing, which a colleague's lock file does not allow. flock has no need of that."""
    import fcntl

    try:
        descriptor = os.open(lock, os.O_RDWR | os.O_CREAT, 0o666)  # which a network's file system wants
    except PermissionError:
        descriptor = os.open(lock if lock.exists() and os.access(lock, os.R_OK) else lock.parent, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            console.say(f"Waiting for another update of {path} to finish.")
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def _on_windows(lock: Path) -> Iterator[None]:
    from filelock import FileLock

    with FileLock(lock):
        yield
