"""deccal.dask, against the same work in memory."""

import os
import subprocess
import sys

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import psutil
import pyarrow as pa
import pytest
from attrs import frozen
from scipy.special import ndtri, softmax

import dask
import deccal
import deccal.dask
from deccal.dask import connection
from deccal.dask.partitions import table_of
from deccal.dask.rows import OnCluster

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore:.*outside the calibration range:deccal.DeccalWarning"),
]

MEMBERS = ["m1", "m2", "m3", "m4"]
COLUMNS = deccal.dask.columns(samples="m*", outcome="y")
CHEAP = {"start": "as-given", "feature_map": {"knots": 24}, "rounds": {"max": 3}}
LEVELS = np.linspace(0.025, 0.975, 20)


def ensemble(n, seed=0):
    rng = np.random.default_rng(seed)
    mean, spread = rng.normal(50, 5, n), rng.uniform(1, 4, n)
    table = pd.DataFrame(mean[:, None] + spread[:, None] * ndtri([0.125, 0.375, 0.625, 0.875]), columns=MEMBERS)
    return table.assign(y=mean + 2 + 3 * np.cos(2 * spread) + spread * rng.normal(size=n))


def animals(n, seed=0):
    rng = np.random.default_rng(seed)
    logits = rng.normal(size=(n, 3))
    table = pd.DataFrame(softmax(3 * logits, axis=1), columns=["p_cat", "p_dog", "p_emu"])
    return table.assign(y=np.array(["cat", "dog", "emu"])[(logits + rng.gumbel(size=(n, 3))).argmax(axis=1)])


def samples(table):
    return deccal.Samples(table[MEMBERS].to_numpy())


def cut(table, *ends):
    pieces = [table.iloc[start:end] for start, end in zip((0, *ends), (*ends, None), strict=True)]
    return dd.from_map(lambda place: pieces[place], range(len(pieces)), meta=table.iloc[:0])


NEW = ensemble(5000, 1)


def pinball(forecast):
    errors = NEW["y"].to_numpy()[:, None] - forecast.quantiles(LEVELS)
    return np.maximum(LEVELS * errors, (LEVELS - 1) * errors).mean()


def score(model):
    return pinball(model.predict(samples(NEW)))


@pytest.fixture(scope="module")
def large():
    """More rows than the engine samples, and their model from memory."""
    table = ensemble(70_000)
    model = deccal.calibrate(samples(table), table["y"], config=CHEAP)
    assert model.summary.rounds and score(model) < 0.95 * pinball(samples(NEW))
    return table, model


@pytest.fixture(scope="module")
def small(client):
    table = ensemble(3000)
    return table, deccal.dask.calibrate(cut(table, 1000, 2000), COLUMNS, client=client, config=CHEAP)


def test_a_folder_gives_the_model_from_memory_and_the_driver_gets_few_rows(client, large, tmp_path, monkeypatch):
    table, expected = large
    cut(table, 40_000).to_parquet(tmp_path)
    draws, blocks, draw = [], [], OnCluster.draw

    def watched(rows, n, rng):
        blocks.extend(rows.total(lambda block: {str(len(block)): np.ones(1)}))
        draws.append(found := draw(rows, n, rng))
        return found

    monkeypatch.setattr(OnCluster, "draw", watched)
    model = deccal.dask.calibrate(tmp_path, COLUMNS, client=client, config=CHEAP)
    assert model.summary.rows == 70_000
    assert score(model) == pytest.approx(score(expected), rel=1e-4)
    assert max(len(each) for each in draws if each is not None) == 30_000
    assert max(map(int, blocks)) <= 4096


def test_a_slice_of_an_unaligned_column_is_read_from_its_own_rows():
    unaligned = pa.py_buffer(b"x" + np.arange(8.0).tobytes()).slice(1)
    column = pd.arrays.ArrowExtensionArray(pa.Array.from_buffers(pa.float64(), 8, [None, unaligned]))
    assert table_of(pd.DataFrame({"y": column}, copy=False)[5:], "table", 5).frame.to_series().to_list() == [5, 6, 7]


def test_partitions_may_be_sorted_by_outcome_or_empty(client, large):
    """Another order gives other samples, so the model to match is that of the same order."""
    table = large[0].sort_values("y")
    model = deccal.dask.calibrate(cut(table, 0, 10_000, 10_000, 45_000), COLUMNS, client=client, config=CHEAP)
    assert score(model) == pytest.approx(score(deccal.calibrate(samples(table), table["y"], config=CHEAP)), rel=1e-4)
    assert score(model) < 1.005 * score(large[1])


def test_each_partition_may_hold_one_class(client):
    table, new, names = animals(3000).sort_values("y"), animals(3000, 1), ["cat", "dog", "emu"]
    frame, config = cut(table, *np.searchsorted(table["y"], names[1:])), {"rounds": {"max": 2}}
    columns = deccal.dask.columns(probabilities="p_*", outcome="y")
    model = deccal.dask.calibrate(frame, columns, client=client, config=config)
    expected = deccal.calibrate(deccal.Probabilities(table.iloc[:, :3], names), table["y"], config=config)
    found = deccal.dask.predict(model, cut(new, 100), client=client).compute(scheduler=client)
    wanted = expected.predict(deccal.Probabilities(new.iloc[:, :3], names)).probabilities()
    np.testing.assert_allclose(found[[f"calibrated_p_{name}" for name in names]], wanted, atol=1e-6)

    mix = {"cat": 0.8, "dog": 0.1, "emu": 0.1}
    loss = deccal.Loss(["pet", "run"], lambda y: np.c_[5.0 * (y == "emu"), np.ones(len(y))])
    found = deccal.dask.decide(model, cut(new, 100), loss, prevalence=mix, client=client)
    shifted = model.predict(deccal.Probabilities(new.iloc[:, :3], names), prevalence=mix)
    assert found.compute(scheduler=client)["action"].tolist() == shifted.decide(loss).tolist()


def test_a_class_in_one_row_is_found(client):
    table = pd.DataFrame({"p_fraud": np.full(5000, 0.01), "y": "fine"})
    table.loc[3333, "y"] = "fraud"
    columns = deccal.dask.columns(probabilities="p_fraud", outcome="y")
    model = deccal.dask.calibrate(cut(table, 2500), columns, client=client, config={"rounds": {"max": 0}})
    assert model.classes == ("fine", "fraud")


def test_a_third_party_kernel(client):
    @frozen
    class Cauchy(deccal.Kernel):  # the workers cannot import it
        def gram(self, a, b):
            return 1 / (1 + ((a - b.T) / 10) ** 2)

    registry = deccal.Registry()
    registry.feature_maps.add("cauchy", Cauchy)
    table = ensemble(3000)
    options = {"config": {**CHEAP, "feature_map": {"name": "cauchy", "rank": 16}}, "registry": registry}
    model = deccal.dask.calibrate(cut(table, 1000), COLUMNS, client=client, **options)
    expected = deccal.calibrate(samples(table), table["y"], **options)
    assert model.summary.rounds
    means = [each.predict(samples(NEW)).mean() for each in (model, expected)]
    np.testing.assert_allclose(*means, rtol=1e-4)


def test_context_weights_times_and_by(client):
    rng = np.random.default_rng(2)
    table = ensemble(1200).assign(
        shop=pd.Categorical(rng.choice(["north", "south"], 1200)),
        rain=rng.random(1200),
        w=rng.uniform(1, 2, 1200),
    )
    table["y"] += 6 * table["rain"]
    table.index = pd.date_range("2024-01-01", periods=1200, freq="h", name="hour")
    columns = deccal.dask.columns(samples=MEMBERS, outcome="y", context="rain", weight="w", time="hour", by="shop")
    model = deccal.dask.calibrate(cut(table, 500), columns, client=client, config=CHEAP)
    given = {"context": table[["rain"]], "by": table["shop"]}
    expected = deccal.calibrate(samples(table), table["y"], weights=table["w"], time=table.index, config=CHEAP, **given)
    assert list(model.summaries) == ["north", "south"]
    found = deccal.dask.predict(model, cut(table, 700), levels=[0.5], client=client).compute(scheduler=client)
    wanted = expected.predict(samples(table), time=table.index, **given).quantiles([0.5])[:, 0]
    np.testing.assert_allclose(found["calibrated_q0.5"], wanted, rtol=1e-4)
    assert found.index.equals(table.index)


def test_audits_match_those_in_memory(client, small):
    table, model = ensemble(2000, 3), small[1]
    table.loc[5, "y"] = np.nan
    # Only the right row numbers pair each row with its own cost.
    loss = deccal.loss("newsvendor", under=np.linspace(1, 9, 2000), over=1)
    with pytest.warns(deccal.DeccalWarning, match="Left out 1 row"):
        pairs = [
            (
                deccal.dask.audit(cut(table, 300, 1500), COLUMNS, loss, client=client),
                deccal.audit(samples(table), table["y"], loss),
            ),
            (
                deccal.dask.audit(cut(table, 300, 1500), losses=loss, model=model, client=client),
                model.audit(samples(table), table["y"], loss),
            ),
        ]
    for found, wanted in pairs:
        assert (found.rows, found.left_out) == (1999, 1)
        assert found.gap == pytest.approx(wanted.gap, rel=1e-6)
        assert found.losses[0].realised == pytest.approx(wanted.losses[0].realised)
    assert pairs[1][0].before.gap == pytest.approx(pairs[1][1].before.gap, rel=1e-6)


def test_a_saved_model_predicts_and_decides(client, small, tmp_path):
    small[1].save(tmp_path / "model")
    model, table = deccal.load(tmp_path / "model"), ensemble(500, 4).drop(columns="y")
    table.loc[7, MEMBERS] = np.nan
    frame, forecast = cut(table, 0, 200), model.predict(samples(table))
    address, output = client.scheduler.address, tmp_path / "out"
    deccal.dask.predict(model, frame, levels=[0.1, 0.9], output=output, client=address)
    found = pd.read_parquet(output)
    assert list(found) == [*MEMBERS, "calibrated_q0.1", "calibrated_q0.9"]
    np.testing.assert_allclose(found.iloc[:, 4:], forecast.quantiles([0.1, 0.9]))
    with pytest.raises(deccal.InputError, match="is not empty"):
        deccal.dask.predict(model, frame, output=output, client=client)

    orders = deccal.Loss([40, 50, 60], lambda y: np.abs(y[:, None] - [40, 50, 60]))
    for loss in (orders, deccal.loss("newsvendor", under=np.linspace(1, 9, 500), over=1)):
        found = deccal.dask.decide(model, frame, loss, client=client).compute(scheduler=client)
        np.testing.assert_allclose(found[["action", "expected_loss"]].astype(float).T, forecast.decisions(loss))


def test_a_files_own_columns_come_through(client, small, tmp_path):
    table = ensemble(3).assign(id=pd.array([2**60 + 1, None, 3], "Int64"), tags=[["a"], [], ["b", "c"]])
    table.to_parquet(tmp_path / "in.parquet")
    deccal.dask.predict(small[1], tmp_path / "in.parquet", output=tmp_path / "out", client=client)
    assert pl.read_parquet(tmp_path / "out")[:, :7].equals(pl.read_parquet(tmp_path / "in.parquet"))


def test_a_vector_gets_quantiles_for_each_outcome(client):
    table = ensemble(300).assign(z=lambda each: each["y"] * 2)
    columns = deccal.dask.columns(point=["m1", "m4"], outcome=["y", "z"])
    model = deccal.dask.calibrate(cut(table, 100), columns, client=client, config={"rounds": {"max": 0}})
    found = deccal.dask.predict(model, cut(table, 100), client=client).compute(scheduler=client)
    wanted = model.predict(deccal.Point(table[["m1", "m4"]])).quantiles([0.1])
    np.testing.assert_allclose(found["calibrated_z_q0.1"], wanted[:, 0, 1])


def test_a_warning_from_the_sample_says_so(client, small):
    table = ensemble(4000, 5)
    table.loc[3999, MEMBERS] = 500.0
    with pytest.warns(deccal.DeccalWarning, match="In a sample of the 4,000 rows.*outside") as caught:
        deccal.dask.predict(small[1], cut(table, 2000), client=client)
    assert f"row {caught[0].message.row + 1}." in str(caught[0].message)


def test_columns_in_folder_names(client, small, tmp_path):
    table = ensemble(200).assign(year=np.repeat([2023, 2024], 100), shop=np.tile(["a", "b"], 100))
    table.to_parquet(tmp_path, partition_cols=["year", "shop"])
    columns = deccal.dask.columns(samples="m*", outcome="y", by=["year", "shop"])
    report = deccal.dask.audit(tmp_path, columns, client=client, config={"feature_map": {"knots": 8}})
    assert list(report.by) == ["2023 / a", "2023 / b", "2024 / a", "2024 / b"]


def test_a_bad_cell_is_named_by_its_row_in_the_whole_table(client):
    table = ensemble(6000).assign(w=1.0)
    table.loc[4322, "w"] = -1
    columns = deccal.dask.columns(samples="m*", outcome="y", weight="w")
    with pytest.raises(deccal.InputError, match="row 4323, column 'w'"):
        deccal.dask.calibrate(cut(table, 3000), columns, client=client)
    table.loc[4322, "m2"] = np.inf
    with pytest.raises(deccal.InputError, match="ow 4323"):
        deccal.dask.calibrate(cut(table, 3000), COLUMNS, client=client)


def test_bad_input_is_refused(client, tmp_path):
    table = ensemble(50)
    (tmp_path / "empty").mkdir()
    cut(table, 20).to_parquet(tmp_path / "damaged")
    (tmp_path / "damaged" / "part.1.parquet").write_bytes(b"PAR1 and no more")
    cut(table, 20).to_parquet(tmp_path / "uneven")
    table[MEMBERS].to_parquet(tmp_path / "uneven" / "part.2.parquet")
    long = pd.DataFrame({"quantile_level": [0.1, 0.9], "predicted": [1, 2], "observed": [1, 1]})
    for given, columns, message in [
        (table, COLUMNS, "must be a Dask data frame"),
        (tmp_path / "absent", COLUMNS, "nothing there"),
        (tmp_path / "empty", COLUMNS, "Parquet file"),
        (tmp_path / "damaged", COLUMNS, "files"),
        (tmp_path / "uneven", COLUMNS, "lacks a column"),
        (cut(table), deccal.dask.columns(point="m1"), "Name the outcome"),
        (cut(table[:0]), COLUMNS, "no rows"),
        (cut(table), deccal.dask.columns(point="m1", outcome="yy"), "no column 'yy'"),
        (cut(table), {"point": "m1"}, "deccal.dask.columns"),
        (cut(long), deccal.dask.columns(quantiles="predicted", outcome="observed"), "long table"),
    ]:
        with pytest.raises(deccal.InputError, match=message):
            deccal.dask.calibrate(given, columns, client=client)
    with pytest.raises(deccal.InputError, match="exactly one of"):
        deccal.dask.columns(point="m1", samples="m*")
    with pytest.raises(deccal.InputError, match="does not know its columns"):
        deccal.dask.predict(deccal.calibrate(samples(table), table["y"], config=CHEAP), cut(table), client=client)
    with pytest.raises(deccal.InputError, match="No Dask scheduler"):
        deccal.dask.calibrate(cut(table), COLUMNS, client="nonsense://127.0.0.1:1")


def test_a_killed_worker_changes_nothing(client, small):
    table, expected = small
    killed = []

    def kill(step):
        if step.startswith("final round 2"):
            holding = client.run(lambda dask_worker: (sum("update" in str(k) for k in dask_worker.data), os.getpid()))
            parts, pid = max(holding.values())
            assert parts
            psutil.Process(pid).kill()
            killed.append(pid)

    model = deccal.dask.calibrate(cut(table, 1000, 2000), COLUMNS, client=client, config=CHEAP, progress=kill)
    client.wait_for_workers(2, timeout=120)
    assert killed and killed[0] not in client.run(os.getpid).values()
    np.testing.assert_array_equal(*(each.predict(samples(NEW)).quantiles(LEVELS) for each in (model, expected)))


def test_the_default_cluster_listens_on_loopback_alone_and_is_closed(monkeypatch):
    monkeypatch.setattr("distributed.deploy.local.CPU_COUNT", 1)
    with connection.connected(None) as own:
        processes = [psutil.Process(), *map(psutil.Process, own.run(os.getpid).values())]
        sockets = [each for process in processes for each in process.net_connections()]
        assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
    assert own.status == "closed"
    assert not psutil.wait_procs(processes[1:], timeout=30)[1]


def test_the_default_cluster_keeps_a_worker_that_is_slow_to_restart(monkeypatch, tmp_path):
    monkeypatch.setattr("distributed.deploy.local.CPU_COUNT", 1)
    patience, killed = "distributed.deploy.lost-worker-timeout", tmp_path / "killed"

    def die_once():
        if not killed.exists():
            killed.touch()
            psutil.Process().kill()
        return "done"

    with dask.config.set({patience: "1ms"}):  # every restart is slower than this
        with connection.connected(None) as own:
            assert own.submit(die_once).result(timeout=120) == "done"
            assert killed.exists() and len(own.cluster.workers) == 1
        assert dask.config.get(patience) == "1ms"


def test_without_dask_the_error_names_the_extra():
    code = "import sys; sys.modules['distributed'] = None; import deccal.dask"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install ".[dask]"' in run.stderr.splitlines()[-1]


def test_beyond_some_size_the_rounds_patch_on_a_share_of_the_rows(client, small, monkeypatch):
    table, of_all = small
    monkeypatch.setattr("deccal.models.stages.rounds.stage._PATCHED_ROWS", 2000)
    there = deccal.dask.calibrate(cut(table, 700), COLUMNS, client=client, config=CHEAP)
    assert score(there) == pytest.approx(score(deccal.calibrate(samples(table), table["y"], config=CHEAP)), rel=1e-6)
    assert 1e-6 < abs(score(there) / score(of_all) - 1) < 0.05


def test_a_fit_on_a_cluster_is_told_its_losses_as_one_in_memory_is(client):
    table = ensemble(1500)
    loss = deccal.loss("newsvendor", under=np.resize([4.0, 19.0], 1500), over=1, name="mine")
    here = deccal.calibrate(samples(table), table.y, losses=[loss], config=CHEAP)
    there = deccal.dask.calibrate(
        dd.from_pandas(table, npartitions=3), COLUMNS, losses=[loss], config=CHEAP, client=client
    )
    (mine,), (theirs,) = here.summary.promises, there.summary.promises
    assert theirs.name == "mine" and theirs.before.realised == pytest.approx(mine.before.realised)
