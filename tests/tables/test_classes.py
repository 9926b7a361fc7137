import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax

from deccal.tables.costs import read_costs
from deccal.tables.dataset import extract_forecasts


@pytest.mark.parametrize(
    ("header", "glob", "labels"),
    [
        ("p_cat,p_car", "p_*", ("cat", "car")),
        ("cat,car", "c*", ("cat", "car")),
        (".pred_cat,.pred_dog", ".pred_*", ("cat", "dog")),
        ("logit0,logit1", "logit*", ("0", "1")),
        ("p10,p11", "p*", ("10", "11")),
        ("p_-1,p_1", "p*", ("-1", "1")),
        ("cat_prob,dog_prob", "*_prob", ("cat", "dog")),
        ("P(cat),P(dog)", "P*", ("cat", "dog")),
        ("p_type_a,p_type_b", "p_*", ("type_a", "type_b")),
        ("P Big Cat,P Dog", "p_*", ("big cat", "dog")),
        ("p_a,p_A", "p_*", ("a", "A")),
        ("p_NA,p_None", "p_*", ("NA", "None")),
    ],
)
def test_classes_from_names(dataset, header, glob, labels):
    content = f"{header},y,.pred_class\n0.9,0.1,{labels[0]},x\n0.2,0.8,{labels[1]},x\n"
    data = dataset(content, "probabilities", glob)
    assert tuple(data.outcomes) == labels
    assert [data.values[row, data.classes.index(label)] for row, label in enumerate(labels)] == [0.9, 0.8]


def test_spellings_of_one_label(dataset):
    data = dataset("p0,p1.0,y\n" + "".join(f"1,0,{y}\n" for y in ("1", "1.0", " 0", "NA", "")), "logits", "p*")
    assert data.classes == ("0", "1")
    assert data.outcomes.tolist() == ["1", "1", "0", None, None]


def test_an_unknown_outcome_is_named(dataset, refusal):
    message = refusal(dataset, "p_cat,p_dog,y\n1,0,cat\n1,0,dogs\n", "probabilities", "p_*")
    assert "line 3, column 'y': 'dogs' is none of the forecast's classes" in message
    assert "Did you mean 'dog'" in message


def test_classes_keep_their_order_at_prediction(dataset, table, refusal):
    columns = dataset("p10,p2,y\n1,0,2\n", "probabilities", "p*").columns
    later = extract_forecasts(table("p10,p2\n0.3,0.7\n"), columns)
    assert (later.classes, later.values.tolist()) == (("2", "10"), [[0.7, 0.3]])
    assert "no column 'p2'" in refusal(extract_forecasts, table("p10,x\n1,1\n"), columns)
    assert "'p3' would be classes" in refusal(extract_forecasts, table("p2,p3,p10\n1,1,1\n"), columns)


@pytest.mark.parametrize(
    ("name", "labels", "classes"),
    [
        ("risk", "1 0", ("0", "1")),
        ("risk", "0 NA", ("0", "1")),
        ("risk", "TRUE FALSE", ("false", "true")),
        ("risk", "Yes No", ("No", "Yes")),
        ("risk", "1 -1", ("-1", "1")),
        ("p_0", "1 0", ("1", "0")),
        ("p_spam", "spam ham NA", ("ham", "spam")),
        ("p_not_spam", "spam not_spam", ("spam", "not_spam")),
        ("p_flu", "flu None", ("None", "flu")),
    ],
)
def test_one_column_for_two_classes(dataset, table, name, labels, classes):
    data = dataset(f"{name},y\n" + "".join(f"0.75,{y}\n" for y in labels.split()), "probabilities", name)
    assert data.classes == classes
    assert extract_forecasts(table(f"{name}\n0.75\n"), data.columns).values.tolist() == [[0.25, 0.75]]


@pytest.mark.parametrize("name", ["score", "p_not_spam"])
def test_an_unclear_positive_class_must_be_named(dataset, refusal, name):
    content = f"{name},y\n0.9,ham\n0.1,spam\n"
    assert "--positive" in refusal(dataset, content, "probabilities", name)
    assert dataset(content, "probabilities", name, positive="ham").classes == ("spam", "ham")


def test_a_numbered_model_is_not_taken_for_class_zero(dataset, refusal):
    assert "--positive" in refusal(dataset, "model_0,y\n0.9,1\n0.1,0\n", "probabilities", "model_0")


def test_one_column_refuses_percentages_and_three_classes(dataset, refusal):
    assert "'75' is no probability" in refusal(dataset, "f,y\n75,1\n", "probabilities")
    assert "a column for each class" in refusal(dataset, "f,y\n0,a\n0,b\n0,c\n", "probabilities")


def test_one_column_of_logits_is_log_odds(dataset):
    values = dataset("f,y\n2,1\n-3,0\ninf,1\n", "logits").values
    assert_allclose(softmax(values, axis=1)[:, 1], expit([2, -3, np.inf]))


@pytest.mark.parametrize("corner", ["", "action"])
def test_costs(saved, corner):
    costs = read_costs(saved(f"{corner};NA;1.0;\ntreat;0,5;1;\nNone;0;10;\n;;;\n"))
    assert (costs.actions, costs.classes) == (("treat", "None"), ("NA", "1"))
    assert costs.costs.tolist() == [[0.5, 1], [0, 10]]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("action,a,b\nx,1,\n", "column 'b': an empty cell is no cost"),
        ("action,a,b\nx,1,2\nx,3,4\n", "line 3"),
        ("action,a,a\nx,1,2\n", "repeated column name"),
        ("action,a,b\n", "holds no costs"),
    ],
)
def test_incomplete_costs_are_refused(saved, refusal, content, expected):
    assert expected in refusal(read_costs, saved(content))
