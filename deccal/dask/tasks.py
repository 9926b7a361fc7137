"""What tasks are given, and how their results are joined."""

import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Generic, TypeVar, cast

import attrs
import cloudpickle  # type: ignore[import-untyped]
import numpy as np
import pandas as pd
from dask.delayed import Delayed
from distributed import Client, Future

import dask
from deccal.core.arrays import spans
from deccal.core.errors import InputError
from deccal.data.rows import FAN_IN, B
from deccal.forecasts.given import Given
from deccal.forecasts.inner import bytes_of

TASK_ROWS = 2**15
_T = TypeVar("_T")


@attrs.frozen(eq=False)
class TaskBlocks(Generic[B]):
    """The blocks that one task works through. None is empty."""

    blocks: Sequence[B]

    def __len__(self) -> int:
        return sum(map(len, self.blocks))

    def __sizeof__(self) -> int:
        """Dask places tasks and spills to disk by this figure."""
        return sum(map(bytes_in, self.blocks))


@contextmanager
def large_graphs() -> Iterator[None]:
    """Dask advises scattering a large value, such as a model of many series. But then it could not be remade."""
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
        yield


class Work(Generic[_T]):
    """A value that tasks need. It goes from worker to worker as the driver's bytes, and each opens it once.

    The value itself cannot be pickled safely while a task is using it, since that may fill its caches.
    """

    def __init__(self, content: bytes) -> None:
        self._content = content

    @staticmethod
    def of(value: _T) -> "Work[_T]":
        try:
            return Work(cloudpickle.dumps(value))
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(
                f"A component or loss cannot be sent to the workers: {error}. "
                "Keep open files, locks and connections out of it."
            ) from error

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return Work, (self._content,)

    def __sizeof__(self) -> int:
        return len(self._content)

    @cached_property
    def value(self) -> _T:
        return cast(_T, pickle.loads(self._content))

    def delayed(self) -> Delayed:
        """As a task of its own, it travels once to each worker, and not once for each part."""
        return cast(Delayed, dask.delayed(Work)(self._content))


def sent(client: Client, value: object) -> Future:
    """The future of a `Work` that holds the value."""
    with large_graphs():
        return cast(Future, client.compute(Work.of(value).delayed()))


def folded(client: Client, join: Callable[[Sequence[_T]], _T], futures: Sequence[Future], key: str) -> Future:
    """Join on the workers, in a fixed order, so that rounding does not depend on which finishes first."""
    while len(futures) > 1:
        groups = [list(futures[span]) for span in spans(len(futures), FAN_IN)]
        futures = client.map(join, groups, key=key, pure=False, priority=1)  # at once, which frees what they join
    return futures[0]


def bytes_in(value: object) -> int:
    """The size of the arrays that a value holds."""
    if isinstance(value, np.ndarray):
        return value.nbytes
    if isinstance(value, Given):
        return bytes_of(value)
    if isinstance(value, pd.DataFrame):
        return int(value.memory_usage().sum())
    if isinstance(value, Mapping):
        return sum(map(bytes_in, value.values()))
    kind = type(value)
    if attrs.has(kind):
        return sum(bytes_in(getattr(value, name)) for name in attrs.fields_dict(kind))
    return 0
