"""Series and horizons, against the same in memory."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import deccal
import deccal.dask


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
