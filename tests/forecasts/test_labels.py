"""The form `Labels`, and the outcomes that go with it."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import deccal
from deccal.data.reading import read_batch

PETS = ["cat", "dog", "fox"]
SAID = np.array([[0.9, 0.2, 0.6], [0.0, 1.0, 0.5], [0.1, 0.1, 0.1]])
SEEN = np.array([[1, 0, 1], [0, 1, 0], [0, 0, 0]])
SETS = [["cat", "fox"], ["dog"], []]


def read(outcomes, labels=PETS):
    return read_batch(deccal.Labels(SAID, labels), outcomes).outcomes


def test_a_forecast_gives_back_each_labels_probability():
    forecast = deccal.Labels(np.r_[SAID, [[0.5, np.nan, 0.5]]], PETS)
    assert forecast.labels == tuple(PETS)
    assert forecast.classes is None
    assert forecast.missing.tolist() == [False, False, False, True]
    np.testing.assert_array_equal(forecast.probabilities()[:3], SAID)
    np.testing.assert_array_equal(forecast.mean(), forecast.probabilities())
    assert forecast.decide(deccal.loss("label-set", measure="hamming")).tolist() == ["cat|fox", "dog", "none", None]
    with pytest.raises(deccal.InputError, match="Label sets have no order"):
        forecast.quantiles(0.5)


def test_columns_are_matched_by_name():
    frame = pd.DataFrame(SAID[:, ::-1], columns=["p_fox", "p_dog", "p_cat"])
    np.testing.assert_array_equal(deccal.Labels(frame, PETS).probabilities(), SAID)
    assert deccal.Labels(frame).labels == ("p_fox", "p_dog", "p_cat")


def test_a_multi_output_classifiers_list_is_read():
    given = [np.c_[1 - column, column] for column in SAID.T]
    np.testing.assert_array_equal(deccal.Labels(given).probabilities(), SAID)


@pytest.mark.parametrize(
    ("values", "labels", "words"),
    [
        ([0.1, 0.2], None, r"shape \(n, labels\)"),
        (np.zeros((2, 3, 4)), None, r"shape \(n, labels\)"),
        ([[0.1, 0.2], [0.3, 40]], None, "has 40, which is not from 0 to 1"),
        (SAID, ["a", "b"], "There are 3 columns"),
        (SAID, ["a", "b", "a"], "its own label"),
        (SAID, set(PETS), "in their order"),
        (SAID, ["a", None, "c"], "text or a number"),
    ],
)
def test_a_bad_forecast_is_refused(values, labels, words):
    with pytest.raises(deccal.InputError, match=words):
        deccal.Labels(values, labels)


@pytest.mark.parametrize(
    "outcomes",
    [
        SEEN,
        SEEN.tolist(),
        SEEN.astype(bool),
        sparse.csr_array(SEEN),
        SETS,
        [set(each) for each in SETS],
        pd.Series(SETS),
        pl.Series(SETS),
        pl.DataFrame({"pets": SETS}),
        pd.DataFrame(SEEN),
        pd.DataFrame(SEEN[:, ::-1], columns=PETS[::-1]),
        pl.DataFrame(SEEN[:, ::-1], ["is_fox", "is_dog", "is_cat"], orient="row"),
    ],
)
def test_outcomes_are_read_in_every_form(outcomes):
    np.testing.assert_array_equal(read(outcomes), SEEN)


def test_numbered_labels_are_told_from_zeros_and_ones():
    np.testing.assert_array_equal(read([[0, 2], [1], []], None), SEEN)
    np.testing.assert_array_equal(read([[0, 1], [0, 1], [1, 0]], None), [[1, 1, 0]] * 3)


def test_a_missing_outcome_is_not_an_empty_set():
    assert np.isnan(read([{"cat"}, None, set()])).any(axis=1).tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("outcomes", "words"),
    [
        ([{"cat"}, {"dgo"}, set()], "'dgo' in row 1.* is no known label. Did you mean 'dog'"),
        (SEEN[:, :2], r"shape \(3, 2\).* each of the 3 labels"),
        (SEEN * 2, "have 2 in row 0.* neither 0 nor 1"),
        ([[0, 1, 0, 1]] * 3, "each of the 3 labels"),
        ([[0, 1, 0], [1, 0], [0, 0, 0]], "row 1"),
        ([0, 1, 2], "no set"),
        (["cat", "dog", "fox"], "no set"),
        ({"cat"}, "an entry for each row"),
        (pd.DataFrame(SEEN, columns=["cat", "dog", "owl"]), "'owl' is no known label"),
        (SEEN[:2], "2 rows of outcomes for 3 forecasts"),
    ],
)
def test_bad_outcomes_are_refused(outcomes, words):
    with pytest.raises(deccal.InputError, match=words):
        read(outcomes)


def test_a_table_of_another_width_is_not_taken_for_numbered_labels():
    with pytest.raises(deccal.InputError, match="each of the 3 labels"):
        read([[0, 0], [1, 0], [1, 1]], None)
