"""One job gives the same on a cluster as on local files, and tells the same."""

import polars as pl
import pytest

import deccal
import deccal.dask
from deccal.dask.source import on_cluster
from deccal.tables.jobs.fit import fit
from deccal.tables.jobs.local import LocalSource
from deccal.tables.jobs.protocols import Listener
from deccal.tables.jobs.update import update
from deccal.tables.source import open_table

pytestmark = pytest.mark.slow

COLUMNS = deccal.dask.columns(point="fore*", outcome="y", time="day", weight="w")
CHEAP = {"start": {"name": "local", "frame": "shift"}, "rounds": {"max": 0}}


@pytest.fixture
def tables(tmp_path, rng):
    forecast = rng.uniform(20, 80, 400)
    rows = pl.DataFrame({"forecast": forecast, "y": rng.normal(forecast + 5), "day": sorted([*range(40)] * 10), "w": 1})
    rows.head(380).write_parquet(tmp_path / "past.parquet")
    rows.tail(20).drop("w").write_parquet(tmp_path / "new.parquet")
    return tmp_path / "past.parquet", tmp_path / "new.parquet"


def test_both_sources_give_the_same_model_notes_and_warnings(client, tables):
    past, new = tables
    notes = []
    listener = Listener(note=notes.append)
    with open_table(past) as first, open_table(new) as second:
        model = fit(LocalSource(first, listener=listener), COLUMNS, config=CHEAP)
        with pytest.warns(deccal.DeccalWarning, match="has no column 'w', so its rows have no weight"):
            here = update(LocalSource(second), COLUMNS, model, optional=["weight"])
    with on_cluster(past, client, listener) as first, on_cluster(new, client) as second:
        model = fit(first, COLUMNS, config=CHEAP)
        with pytest.warns(deccal.DeccalWarning, match="has no column 'w', so its rows have no weight"):
            there = update(second, COLUMNS, model, optional=["weight"])
    assert notes == ["--point fore* matches 1 column: 'forecast'."] * 2
    assert there.last_update.rows == 20
    assert there.predict(deccal.Point([50])).mean() == pytest.approx(here.predict(deccal.Point([50])).mean())


def test_a_job_refuses_its_arguments_before_it_connects(tables):
    with open_table(tables[0]) as table:
        model = fit(LocalSource(table), COLUMNS, config=CHEAP)
    no_client = object()
    with pytest.raises(deccal.InputError, match="cannot be estimated"):
        deccal.dask.predict(model, tables[1], prevalence="estimate", client=no_client)
    with pytest.raises(deccal.InputError, match="client must be"):
        deccal.dask.predict(model, tables[1], client=no_client)
