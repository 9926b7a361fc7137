"""Finding or starting the cluster."""

import logging
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager

from distributed import Client, KilledWorker, LocalCluster, default_client
from distributed.comm import CommClosedError
from pyarrow import ArrowException

import dask
from deccal.core.errors import DeccalError, InputError

_LOOPBACK = "127.0.0.1"
_LOST = (CancelledError, CommClosedError)
# 15 s after a worker dies, a LocalCluster closes its nanny for good unless a worker of that name is up just then.
# A slow restart, or a second death at that moment, would lose the worker, and work waits for ever once all are lost.
KEEP_NANNIES = {"distributed.deploy.lost-worker-timeout": "365 days"}


@contextmanager
def connected(given: object) -> Iterator[Client]:
    """A client, which is closed afterwards only if it was opened here."""
    with ExitStack() as stack:
        client = _client(given, stack)
        try:
            yield client
        except KilledWorker as error:
            raise DeccalError(
                f"Workers kept dying on the task {error.task}, most likely for lack of memory. "
                "Give them more, or cut the table into smaller partitions."
            ) from error
        except (ArrowException, FileNotFoundError) as error:
            raise InputError(
                f"A worker failed on the table's files: {error} Check that they are whole, that they have "
                "the same columns, and that every worker sees them at the same path."
            ) from error
        except Exception as error:
            if isinstance(error, DeccalError) or not (isinstance(error, _LOST) or client.status != "running"):
                raise
            raise DeccalError(
                "The connection to the Dask scheduler was lost. Check that it still runs, and try again.",
                code="lost-scheduler",
            ) from error


def _client(given: object, stack: ExitStack) -> Client:
    if isinstance(given, Client):
        return given
    if isinstance(given, str):
        try:
            return stack.enter_context(Client(given, set_as_default=False))
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {given!r}: {error}. Start one, or give its address as tcp://HOST:PORT."
            ) from error
    if given is not None:
        raise InputError(f"client must be a distributed.Client or a scheduler's address, not {given!r:.60}.")
    try:
        return default_client()
    except ValueError:
        pass
    stack.enter_context(dask.config.set(KEEP_NANNIES))  # read at each death, not at the start
    cluster = LocalCluster(
        host=_LOOPBACK,
        threads_per_worker=1,
        silence_logs=logging.CRITICAL,  # a task's error is raised here; its worker need not print it too
        dashboard_address=None,
        # Even without a dashboard the scheduler serves HTTP, on a fixed port unless told otherwise.
        scheduler_kwargs={"dashboard": False, "dashboard_address": f"{_LOOPBACK}:0"},
    )
    return stack.enter_context(Client(stack.enter_context(cluster), set_as_default=False))
