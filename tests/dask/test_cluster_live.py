"""Updates, backtests, totals and budgets on a cluster, against the same in memory."""

import contextlib
import json
import os
import tempfile

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import psutil
import pytest

import deccal
import deccal.dask
from deccal.cli.app import run
from deccal.dask.rows import OnCluster

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::deccal.DeccalWarning")]

CHEAP = {"start": {"name": "local", "frame": "shift"}, "rounds": {"max": 0}}
COLUMNS = deccal.dask.columns(point="f", outcome="y", series="shop", time="day", origin="cutoff", weight="w")
LOSS = deccal.loss("newsvendor", under=4, over=1)


def history():
    """Three horizons from each of 40 origins, in no order. Half of the shops sell more from day 33 on."""
    rng = np.random.default_rng(0)
    cutoff, shop, ahead = (rng.permutation(40 * 8 * 3) // np.array([[24], [3], [1]])) % np.array([[40], [8], [3]])
    day = cutoff + ahead + 1
    table = pd.DataFrame({"shop": shop, "cutoff": cutoff, "day": day, "f": 50 + 5 * shop + rng.normal(size=len(day))})
    table["y"] = table.f + 6 * (day > 32) * (shop < 4) + (1 + shop / 4) * rng.normal(size=(43, 8))[day, shop]
    return table.assign(w=rng.uniform(0.5, 2, len(day)), lead=1 + shop % 3, cost=2.0 + shop, today=table.f + 2)


TABLE = history()
PAST, NEW, LATER = TABLE[TABLE.day < 30], TABLE[TABLE.day.between(29, 38)], TABLE[TABLE.cutoff >= 38]


def spread(table, partitions=3):
    return dd.from_pandas(table.reset_index(drop=True), npartitions=partitions)


def known(rows):
    return {"series": rows[["shop"]], "time": rows.day, "origin": rows.cutoff}


def past(rows):
    return {"forecast": deccal.Point(rows.f), "outcomes": rows.y, "weights": rows.w, **known(rows)}


def issued(model, rows=LATER):
    return model.predict(deccal.Point(rows.f), **known(rows))


def assert_alike(there, here):
    """Of two trees of plain data."""
    if isinstance(here, dict | list):
        assert len(there) == len(here)
        for key in here if isinstance(here, dict) else range(len(here)):
            assert_alike(there[key], here[key])
    else:
        assert there == (pytest.approx(here, rel=1e-6, abs=1e-9) if isinstance(here, float) else here)


@pytest.fixture(scope="module")
def model():
    return deccal.calibrate(**past(PAST), config=CHEAP)


@pytest.fixture
def small_tasks(monkeypatch):
    """So that rows of one period, path or budget lie in several tasks."""
    monkeypatch.setattr("deccal.dask.sorting.TASK_ROWS", 70)
    monkeypatch.setattr("deccal.dask.partitions.Partitions.task_rows", 100)


@pytest.mark.parametrize("order", ["day", "y"])
def test_an_update_is_that_in_memory_whatever_the_order(client, model, small_tasks, order):
    wanted = model.update(**past(NEW))
    with pytest.warns(deccal.DeccalWarning, match="Skipped 24 rows of 240: 24 that the model has had"):
        found = deccal.dask.update(model, spread(NEW.sort_values(order)), COLUMNS, client=client)
    np.testing.assert_allclose(*(issued(each).quantiles([0.1, 0.9]) for each in (found, wanted)), rtol=1e-9)
    assert not np.allclose(*(issued(each).quantiles(0.9) for each in (found, model)), rtol=0.01)
    assert str(found.last_update) == str(wanted.last_update)
    assert_alike(found.monitor.to_dict(), wanted.monitor.to_dict())
    assert deccal.dask.update(found, spread(NEW), client=client).last_update.rows == 0


def test_an_update_brings_no_rows_to_the_driver_and_outlives_a_worker(client, model, monkeypatch):
    large, new = (
        deccal.calibrate(**past(PAST), config=CHEAP),
        NEW[NEW.day.between(30, 33)].assign(out=NEW.y > NEW.f + 2),
    )
    columns, fold, folds = COLUMNS.overridden({"censored": "out"}), OnCluster.fold, []

    def killing(rows, *work):
        folds.append(os.getpid())
        if len(folds) == 8:
            holding = client.run(lambda dask_worker: (sum("sort" in str(key) for key in dask_worker.data), os.getpid()))
            parts, pid = max(holding.values())
            assert parts
            psutil.Process(pid).kill()
        return fold(rows, *work)

    monkeypatch.setattr(OnCluster, "fold", killing)
    monkeypatch.setattr(OnCluster, "draw", None)
    found = deccal.dask.update(large, spread(new), columns, client=client)
    client.wait_for_workers(2, timeout=120)
    wanted = large.update(**past(new), censored=new.out)
    assert len(folds) > 8
    np.testing.assert_allclose(*(issued(each).quantiles([0.1, 0.9]) for each in (found, wanted)), rtol=1e-9)


def test_the_workers_write_the_history_and_a_correction_is_as_in_memory(client, model, tmp_path):
    deccal.dask.calibrate(spread(PAST), COLUMNS, client=client, config=CHEAP).save(tmp_path / "m")
    wrong = NEW.assign(y=NEW.y * np.where(NEW.day == 35, 3, 1))
    for rows in (wrong, NEW):
        deccal.dask.update(deccal.load(tmp_path / "m"), spread(rows), client=client).save(tmp_path / "m")
    found = deccal.load(tmp_path / "m")
    assert found.last_update.restated == 24
    assert len(pd.read_parquet(tmp_path / "m.history")) == (TABLE.day <= 38).sum() + 24
    np.testing.assert_allclose(issued(found).mean(), issued(model.update(**past(NEW))).mean(), rtol=1e-6)


def test_the_history_is_whole_though_the_workers_see_another_temporary_folder(client, tmp_path, monkeypatch):
    """A relative path names another folder in each process, as any path does on separate machines."""
    driver, workers = tmp_path / "driver", tmp_path / "workers"
    (driver / "tmp").mkdir(parents=True)
    workers.mkdir()
    before, *_ = client.run(os.getcwd).values()
    monkeypatch.chdir(driver)
    make = tempfile.mkdtemp
    monkeypatch.setattr(tempfile, "mkdtemp", lambda **options: os.path.relpath(make(**options | {"dir": "tmp"})))
    client.run(os.chdir, workers)
    try:
        fitted = deccal.dask.calibrate(spread(PAST), COLUMNS, client=client, config=CHEAP)
        updated = deccal.dask.update(fitted, spread(NEW), client=client)
    finally:
        client.run(os.chdir, before)
    updated.save(tmp_path / "m")
    assert sorted(pl.read_parquet(tmp_path / "m.history")["outcome"]) == sorted(TABLE.y[TABLE.day <= 38])
    assert not list(workers.iterdir())


def test_a_mistyped_time_is_refused_by_its_row(client, model):
    new = NEW.reset_index(drop=True)
    new.loc[200, "day"] = 30_000
    with pytest.raises(deccal.InputError, match="Row 201 has a time that lies"):
        deccal.dask.update(model, spread(new), COLUMNS, client=client)


@pytest.mark.parametrize("total", [None, "lead"])
def test_a_backtest_is_that_in_memory(client, small_tasks, tmp_path, total):
    table = TABLE.assign(y=TABLE.y.where(np.arange(len(TABLE)) % 50 > 0))
    options = {"start": 39 if total else 41, "config": CHEAP}
    wanted = deccal.backtest(**past(table), loss=LOSS, total=total and table[total], **options)
    found = deccal.dask.backtest(spread(table), COLUMNS, LOSS, total=total, output=tmp_path, client=client, **options)
    assert wanted.updates
    assert_alike(found.to_dict(), wanted.to_dict())
    written = pl.read_parquet(tmp_path).sort("row")
    assert written["row"].to_list() == wanted.decisions.row.tolist()
    assert written["series"].to_list() == table.shop[wanted.decisions.row].astype(str).tolist()
    np.testing.assert_allclose(written["action"], wanted.decisions.action, rtol=1e-6)
    assert not len(found.decisions.row)


@pytest.mark.parametrize("total", [None, 3])
def test_stock_is_carried_over_as_in_memory(client, small_tasks, tmp_path, total):
    table = TABLE[TABLE.cutoff % 3 == 0].reset_index(drop=True)
    options = {"start": 34, "total": total, "carry_over": True, "config": CHEAP}
    loss = deccal.loss("newsvendor").subject_to(service=0.9)
    wanted = deccal.backtest(**past(table), loss=loss, **options)
    found = deccal.dask.backtest(spread(table), COLUMNS, loss, output=tmp_path, client=client, **options)
    assert wanted.equal_service and wanted.decisions.carried.any()
    assert_alike(found.to_dict(), wanted.to_dict())
    np.testing.assert_allclose(pl.read_parquet(tmp_path).sort("row")["carried"], wanted.decisions.carried, atol=1e-6)
    with pytest.raises(deccal.InputError, match="a time that another covers"):
        deccal.dask.backtest(spread(TABLE), COLUMNS, loss, client=client, **options)


def test_totals_and_paths(client, model, small_tasks):
    rows = TABLE[TABLE.cutoff >= 30].reset_index(drop=True)
    options, forecast = {"columns": COLUMNS, "client": client}, issued(model, rows)
    wanted = forecast.total(rows.lead)
    found = deccal.dask.decide(model, spread(rows), LOSS, total="lead", **options).compute(scheduler=client)
    assert list(found) == ["shop", "cutoff", "action", "expected_loss"]
    assert sorted(found.index) == sorted(wanted.rows)
    np.testing.assert_allclose(found.action[wanted.rows], wanted.decide(LOSS), rtol=1e-9)
    found = deccal.dask.decide(model, spread(rows), LOSS, total="lead", explain=True, **options)
    plan = pd.DataFrame(wanted.plan(LOSS, explain=True))
    np.testing.assert_allclose(found.compute(scheduler=client).loc[wanted.rows, list(plan)], plan, atol=1e-7)
    found = deccal.dask.predict(model, spread(rows), paths=2, **options).compute(scheduler=client).sort_index()
    np.testing.assert_allclose(found[["calibrated_path_1", "calibrated_path_2"]], forecast.paths(2).by_row(), rtol=1e-9)
    with pytest.raises(deccal.InputError, match="beyond the horizon of 3"):
        deccal.dask.predict(model, spread(rows), total=4, **options)


@pytest.mark.parametrize("job", ["decide", "backtest"])
def test_a_worker_that_dies_among_totals_changes_nothing(client, model, small_tasks, tmp_path, job):
    driver, orders = os.getpid(), np.arange(40.0, 300, 2)

    def results(armed):
        def costs(demand):
            if os.getpid() != driver and armed:
                with contextlib.suppress(FileExistsError):
                    (tmp_path / "killed").touch(exist_ok=False)
                    psutil.Process().kill()
            return np.maximum(4 * (demand[:, None] - orders), orders - demand[:, None])

        loss, output = deccal.Loss(orders, costs), tmp_path / f"armed-{armed}"
        options = {"total": "lead", "output": output, "client": client}
        if job == "decide":
            deccal.dask.decide(model, spread(TABLE[TABLE.cutoff >= 30]), loss, columns=COLUMNS, **options)
            return pl.read_parquet(output).sort("cutoff", "shop").to_dicts()
        found = deccal.dask.backtest(spread(TABLE), COLUMNS, loss, start=39, config=CHEAP, **options)
        return found.to_dict(), pl.read_parquet(output).sort("row").to_dicts()

    wanted, before = results(armed=False), set(client.run(os.getpid).values())
    assert results(armed=True) == wanted
    client.wait_for_workers(2, timeout=120)
    assert len(before - set(client.run(os.getpid).values())) == 1


def test_an_audit_of_totals(client, model, small_tasks):
    rows = TABLE[TABLE.cutoff >= 20]
    found = deccal.dask.audit(spread(rows), COLUMNS, LOSS, model=model, total=2, client=client)
    wanted = model.audit(**past(rows), losses=LOSS, total=2)
    assert found.rows == 20 * 8
    assert_alike(*([each.gap, each.score, each.losses[0].realised, each.p_value] for each in (found, wanted)))


def test_budgets_need_labels(client, model, small_tasks):
    rows = TABLE[TABLE.cutoff >= 30].reset_index(drop=True)
    loss, options = LOSS.subject_to(budget=1500, per=rows.cutoff), {"columns": COLUMNS, "client": client}
    found = deccal.dask.decide(model, spread(rows), loss, **options).compute(scheduler=client).sort_index()
    np.testing.assert_allclose(found.action, issued(model, rows).decide(loss), rtol=1e-9)
    assert (found.shadow_price > 0).all()
    with pytest.raises(deccal.InputError, match="One budget for all rows"):
        deccal.dask.decide(model, spread(rows), LOSS.subject_to(budget=1500), **options)


def test_capacities_hold_across_partitions(client, model, small_tasks):
    rows = TABLE[TABLE.cutoff >= 30].reset_index(drop=True)
    alert = deccal.loss("threshold", at=65, miss=5, false_alarm=1)
    for per in (None, rows.cutoff):
        loss = alert.subject_to(capacity={"act": 4}, per=per)
        found = deccal.dask.decide(model, spread(rows), loss, columns=COLUMNS, client=client).compute(scheduler=client)
        assert found.action.sort_index().tolist() == issued(model, rows).decide(loss).tolist()
        assert (found.action == "act").sum() == (4 if per is None else 40)
    loss = alert.subject_to(capacity={"act": 4}, per=TABLE.cutoff)
    options = {"loss": loss, "start": 41, "config": CHEAP}
    found = deccal.dask.backtest(spread(TABLE), COLUMNS, client=client, **options)
    assert_alike(found.to_dict(), deccal.backtest(**past(TABLE), **options).to_dict())


def test_the_commands(client, model, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    dates = {name: pd.Timestamp("2024-01-01") + pd.to_timedelta(TABLE[name], "D") for name in ("day", "cutoff")}
    for name, rows in {"all": TABLE, "past": PAST, "new": NEW[NEW.day < 32], "later": LATER}.items():
        rows.assign(**dates).to_parquet(f"{name}.parquet", index=False)
    roles = ["--point", "f", "--outcome", "y", "--series", "shop", "--time", "day", "--origin", "cutoff"]
    roles += ["--set", "start.name=local", "--set", "start.frame=shift", "--set", "rounds.max=0"]
    limited = ["--loss", "newsvendor:under=@cost", "--total", "@lead", "--budget", "900", "--per", "cutoff"]
    assert run(["fit", "past.parquet", *roles, "-o", "model"]) == 0
    results = []
    for place, flags in enumerate([["--scheduler", client.scheduler.address], []]):
        assert run(["update", "model", "new.parquet", "-o", "updated", *flags]) == 0
        assert run(["decide", "updated", "later.parquet", *limited, "-o", f"{place}.parquet", *flags]) == 0
        capsys.readouterr()
        backtest = ["backtest", "all.parquet", *roles, "--from", "2024-02-09", "--against", "today", "--json"]
        assert run([*backtest, *limited, *flags]) == 0
        orders = pl.read_parquet(f"{place}.parquet").sort("cutoff", "shop").select("shop", "action", "shadow_price")
        results.append([json.loads(capsys.readouterr().out), orders.to_numpy().tolist()])
    assert_alike(*results)
