import pickle

import numpy as np
import pytest

import deccal

FORECAST, OUTCOMES = deccal.Point(np.arange(40.0)), np.arange(40.0) % 7


def spoilt(value):
    return [value if row == 5 else 1 for row in range(40)]


@pytest.mark.parametrize(
    ("given", "code", "role", "names"),
    [
        ({"outcomes": spoilt("x")}, "not-a-number", "outcomes", ()),
        ({"weights": spoilt(-1)}, "negative-weight", "weights", ()),
        ({"time": spoilt(None)}, "missing-value", "time", ()),
        ({"groups": spoilt(None)}, "missing-value", "groups", ()),
        ({"context": {"heat": spoilt(np.inf)}}, "too-large", "context", ("heat",)),
    ],
)
def test_an_error_carries_its_facts_even_through_a_pickle(given, code, role, names):
    with pytest.raises(deccal.InputError, match=r"[Rr]ow 5\b") as caught:
        deccal.calibrate(FORECAST, **{"outcomes": OUTCOMES, **given})
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.code, error.role, error.row, error.names, str(error)) == (code, role, 5, names, str(caught.value))


def test_a_warning_carries_its_counts():
    with pytest.warns(deccal.DeccalWarning, match="1 row of 40") as caught:
        deccal.calibrate(FORECAST, np.where(np.arange(40) == 3, np.nan, OUTCOMES), config={"rounds": {"max": 0}})
    assert [(each.message.code, each.message.count, each.message.total) for each in caught] == [
        ("incomplete-rows", 1, 40)
    ]
