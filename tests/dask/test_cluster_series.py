"""Series and horizons, against the same in memory."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import deccal
import deccal.dask

pytestmark = pytest.mark.slow


@pytest.mark.filterwarnings("ignore::deccal.DeccalWarning")
def test_series_and_origin(client, rng):
    day, shop = np.arange(160).repeat(6), np.tile(np.arange(6), 160)
    table = pd.DataFrame({"day": day, "cutoff": day // 4 * 4 - 1, "shop": shop, "f": 100.0})
    table["y"] = 100 + 10 * shop + 3 * (day - table.cutoff) * rng.normal(size=len(day))
    past, new, config = table[:720], table[720:], {"rounds": {"max": 1}}

    def roles(rows):
        return {"series": rows[["shop"]], "time": rows.day, "origin": rows.cutoff}

    columns = deccal.dask.columns(point="f", outcome="y", series="shop", time="day", origin="cutoff")
    found = deccal.dask.calibrate(dd.from_pandas(past, npartitions=3), columns, client=client, config=config)
    wanted = deccal.calibrate(deccal.Point(past.f), past.y, **roles(past), config=config)
    assert found.config == wanted.config
    later = dd.from_pandas(new, npartitions=2)
    quantiles = deccal.dask.predict(found, later, levels=0.9, client=client).compute(scheduler=client)
    in_memory = wanted.predict(deccal.Point(new.f), **roles(new)).quantiles(0.9)
    np.testing.assert_allclose(quantiles["calibrated_q0.9"], in_memory[:, 0], rtol=1e-6)
    there = deccal.dask.audit(later, model=found, client=client)
    here = wanted.audit(deccal.Point(new.f), new.y, **roles(new))
    assert there.series.count == 6
    assert (there.score, there.before.series.p_value) == pytest.approx((here.score, here.before.series.p_value))


@pytest.mark.filterwarnings("ignore::deccal.DeccalWarning")
def test_small_values_of_by_are_fitted_on_the_workers_and_large_ones_across_them(client, rng, monkeypatch, tmp_path):
    shop = rng.permutation(np.repeat(list("abcde"), [1500, 400, 400, 400, 3]))
    table = pd.DataFrame({"shop": shop, "f": rng.uniform(20, 80, len(shop))})
    table["y"] = table.f + 5 * np.unique(shop, return_inverse=True)[1] + rng.normal(size=len(shop))
    config, steps = {"rounds": {"max": 1}}, []
    wanted = deccal.calibrate(deccal.Point(table.f), table.y, by=table.shop, config=config)
    monkeypatch.setattr("deccal.models.stages.by._WHOLE_ROWS", 1000)
    columns, frame = deccal.dask.columns(point="f", outcome="y", by="shop"), dd.from_pandas(table, npartitions=3)
    deccal.dask.calibrate(frame, columns, client=client, config=config, progress=steps.append).save(tmp_path / "m")
    found = deccal.load(tmp_path / "m")
    assert list(found.summaries) == list("abcd")
    assert {step[0] for step in steps if step[1] == ":"} == {"a"}  # only the driver's own work is told
    there, here = (each.predict(deccal.Point(table.f), by=table.shop).quantiles([0.1, 0.9]) for each in (found, wanted))
    np.testing.assert_allclose(there, here, rtol=1e-6)


@pytest.mark.filterwarnings("ignore::deccal.DeccalWarning")
def test_censored_outcomes_and_boosted_context(client, rng):
    table = pd.DataFrame({"f": rng.uniform(40, 80, 1500), "price": rng.normal(size=1500)})
    demand = table.f + 8 * np.abs(table.price) + 3 * rng.normal(size=1500)
    table = table.assign(y=np.minimum(demand, table.f + 12), out=demand > table.f + 12)
    config = {"start": "boosted", "rounds": {"max": 0}}
    columns = deccal.dask.columns(point="f", outcome="y", context="price", censored="out")
    found = deccal.dask.calibrate(dd.from_pandas(table, npartitions=3), columns, client=client, config=config)
    forecast, context = deccal.Point(table.f), table[["price"]]
    wanted = deccal.calibrate(forecast, table.y, context=context, censored=table.out, config=config)
    assert found.summary.start.startswith("boosted")
    there, here = (each.predict(forecast, context=context).quantiles([0.1, 0.9]) for each in (found, wanted))
    np.testing.assert_allclose(there, here, rtol=1e-6)
