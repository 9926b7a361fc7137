"""Keeping the linear algebra of a fit or an audit on one thread.

Their matrix products are small. More threads do not shorten the wait, and spin between one product and the next.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


class _SharedLimit:
    """The limit is the whole process's, so it is lifted only when the last of the jobs that run side by side ends."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._jobs = 0
        self._limits = ExitStack()

    def join(self) -> None:
        import scipy.linalg  # noqa: F401 (it brings a BLAS of its own, which must be loaded to be found)
        from threadpoolctl import threadpool_limits

        with self._lock:
            if not self._jobs:
                self._limits.enter_context(threadpool_limits(1, user_api="blas"))
            self._jobs += 1

    def leave(self) -> None:
        with self._lock:
            self._jobs -= 1
            if not self._jobs:
                self._limits.close()


_LIMIT = _SharedLimit()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Afterwards the user's own setting is back."""
    _LIMIT.join()
    try:
        yield
    finally:
        _LIMIT.leave()
