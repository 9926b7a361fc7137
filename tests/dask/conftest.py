import pytest
from distributed import Client, LocalCluster

import dask
from deccal.dask.connection import KEEP_NANNIES


@pytest.fixture(scope="session")
def client():
    """Two worker processes, which a nanny restarts whenever they die."""
    with dask.config.set(KEEP_NANNIES):
        cluster = LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            memory_limit=0,
        )
        try:
            with Client(cluster, set_as_default=False) as connected:
                yield connected
        finally:
            cluster.close(timeout=120)  # pytest-timeout does not watch the teardown of a test that failed
