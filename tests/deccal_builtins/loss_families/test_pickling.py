"""A loss can be sent to another process."""

import pickle

import numpy as np
import pandas as pd
import pytest

import deccal

NUMBERS = deccal.Samples(np.arange(12.0).reshape(3, 4) / 6)
CLASSES = deccal.Probabilities([[0.2, 0.5, 0.3]] * 3, ["a", "b", "c"])
OWN_KINDS = {"cost-matrix": CLASSES, "label-set": deccal.Labels([[0.2, 0.9, 0.5]] * 3)}
COSTS = {"go": {"a": 0, "b": 2, "c": 1}, "stay": {"a": 1, "b": 0, "c": 1}}


@pytest.mark.parametrize(
    ("family", "options", "forecast"),
    [
        *((name, {}, OWN_KINDS.get(name, NUMBERS)) for name in deccal.Registry().loss_families),
        ("newsvendor", {"under": pd.Series([1.0, 2, 3]), "pack": [1, 2, 0.5]}, NUMBERS),
        ("newsvendor", {"under": 4, "actions": "0:3:1"}, NUMBERS),
        ("threshold", {"at": "b", "miss": [1, 2, 3]}, CLASSES),
        ("bounded", {}, CLASSES),
        ("cost-matrix", {"costs": COSTS}, CLASSES),
        ("cost-matrix", {"costs": COSTS, "abstain": 0.4}, CLASSES),
        ("piecewise-linear", {"below": -1, "above": 2, "turn": (0.5, 1)}, NUMBERS),
        ("cobb-douglas", {"shares": 1}, NUMBERS),
    ],
)
def test_a_family_and_its_members_survive_pickle(family, options, forecast):
    def members(loss):
        return loss.members(forecast.domain, lambda: np.eye(3) if family == "label-set" else np.arange(3.0)[:, None])

    loss = deccal.loss(family, **options)
    before, after = (pickle.loads(pickle.dumps(each)) for each in (loss, members(loss)))
    for own, *copies in zip(members(loss), members(before), after, strict=True):
        for copy in copies:
            np.testing.assert_equal(forecast.expected_loss(copy), forecast.expected_loss(own))
            np.testing.assert_equal(forecast.decisions(copy), forecast.decisions(own))
