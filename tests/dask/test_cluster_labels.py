"""Label sets, against the same in memory."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import deccal
import deccal.dask
from label_worlds import QUICK, exclusive

pytestmark = pytest.mark.slow


def test_label_sets(client, rng):
    said, outcomes = exclusive(rng, 300, 11)
    labels = list("abcdefghijk")
    table = pd.DataFrame(said, columns=[f"p_{each}" for each in labels])
    table["tags"] = np.array(labels)[outcomes.argmax(axis=1)]
    frame = dd.from_pandas(table, npartitions=3)
    columns = deccal.dask.columns(labels="p_*", outcome="tags")
    forecast = deccal.Labels(said, labels)

    report = deccal.dask.audit(frame, columns, client=client)
    assert report.gap == pytest.approx(deccal.audit(forecast, outcomes).gap)
    model = deccal.dask.calibrate(frame, columns, config=QUICK, client=client)
    wanted = deccal.calibrate(forecast, outcomes, config=QUICK).predict(forecast)
    found = client.compute(deccal.dask.predict(model, frame, client=client)).result()
    np.testing.assert_allclose(found.filter(like="calibrated_p_"), wanted.probabilities())
    loss = deccal.loss("label-set", measure="jaccard")
    decided = client.compute(deccal.dask.decide(model, frame, loss, client=client)).result()
    assert decided["action"].tolist() == wanted.decide(loss).tolist()
