"""Audits of quantiles, against the same in memory."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import deccal
import deccal.dask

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
