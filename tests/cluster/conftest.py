import pytest
from distributed import Client, LocalCluster


@pytest.fixture(scope="session")
def client():
    """Two worker processes, which a nanny restarts if they die."""
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs=quiet,
            memory_limit=0,
        ) as cluster,
        Client(cluster, set_as_default=False) as connected,
    ):
        yield connected
