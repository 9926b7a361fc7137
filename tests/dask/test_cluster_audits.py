"""Audits of quantiles, against the same in memory."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import deccal
import deccal.dask
from grades import GRADES, graded_table

pytestmark = pytest.mark.slow


def test_quantiles(client, rng):
    means = rng.normal(size=900)
    table = pd.DataFrame(
        {"q0.5": means, "q0.9": means + 1.2, "y": rng.normal(means), "site": rng.choice(["a", "b"], 900)}
    )
    columns = deccal.dask.columns(quantiles="q*", outcome="y", context="site")
    found = deccal.dask.audit(dd.from_pandas(table, npartitions=3), columns, client=client)
    forecast = deccal.Quantiles(table[["q0.5", "q0.9"]], [0.5, 0.9])
    wanted = deccal.audit(forecast, table["y"], context=table[["site"]])
    assert (found.gap, found.p_value) == pytest.approx((wanted.gap, wanted.p_value))
    np.testing.assert_allclose(found.table("coverage").to_numpy(), wanted.table("coverage").to_numpy())


def test_ordered_classes(client, rng):
    table = graded_table(rng, 450)
    frame = dd.from_pandas(table, npartitions=3)
    columns = deccal.dask.columns(probabilities="p_*", ordered=True, outcome="grade")
    model = deccal.dask.calibrate(frame, columns, client=client, config={"rounds": {"max": 0}})
    forecast = deccal.Probabilities(table.filter(like="p_"), GRADES, ordered=True)
    assert (model.classes, model.summary.score_name) == (tuple(GRADES), "ranked probability score")
    found = deccal.dask.predict(model, frame, levels=[0.5], client=client).compute(scheduler=client)
    assert found["calibrated_q0.5"].tolist() == model.predict(forecast).quantiles(0.5)[:, 0].tolist()
    report = deccal.dask.audit(frame, columns, client=client)
    assert report.score == pytest.approx(deccal.audit(forecast, table["grade"]).score)
