"""The source for a table whose rows stay on a cluster's workers."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property

import dask.dataframe as dd
from attrs import frozen
from distributed import Client

from deccal.dask.connection import connected
from deccal.dask.extending import ForecastsOnCluster
from deccal.dask.partitions import header_of, opened, surveyed
from deccal.dask.reading import PastOnCluster
from deccal.tables.columns import Columns
from deccal.tables.dataset import extract, extract_forecasts
from deccal.tables.jobs.protocols import SILENT, Forecasts, Listener, Past, TableSource
from deccal.tables.jobs.reading import report_inferred


@contextmanager
def on_cluster(table: object, client: object, listener: Listener = SILENT) -> Iterator[TableSource]:
    """Open a Dask data frame, or a folder of Parquet files. `client` is as for `deccal.dask.calibrate`."""
    name, frame = opened(table)
    with ExitStack() as stack:
        yield _ClusterSource(name, frame, listener, client, stack)


@frozen(eq=False)
class _ClusterSource:
    name: str
    frame: dd.DataFrame
    listener: Listener
    _given_client: object
    _stack: ExitStack

    @cached_property
    def _client(self) -> Client:
        """Connected on first use, so that a job can refuse its arguments before a cluster is started."""
        return self._stack.enter_context(connected(self._given_client))

    @property
    def header(self) -> Sequence[str]:
        return header_of(self.frame._meta)

    @property
    def is_local(self) -> bool:
        return False

    def past(self, columns: Columns, ignored: Collection[str] = ()) -> Past:
        parts = surveyed(self.name, self.frame, columns, self._client, outcomes=True)
        sample = extract(parts.sample, columns)
        report_inferred(columns, sample, self.listener)
        return PastOnCluster.of(self._client, parts, sample, ignored)

    def forecasts(self, columns: Columns, classes: Sequence[str]) -> Forecasts:
        parts = surveyed(self.name, self.frame, columns, self._client, outcomes=False)
        sample = extract_forecasts(parts.sample, columns, classes)
        report_inferred(columns, sample, self.listener)
        self.listener.step("working on the cluster")
        return ForecastsOnCluster(self._client, parts, sample)
