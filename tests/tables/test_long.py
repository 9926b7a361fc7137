import numpy as np
import pytest
from numpy.testing import assert_array_equal

from deccal.core.errors import DeccalWarning, InputError
from deccal.tables.columns import Columns
from deccal.tables.dataset import extract, stream_forecasts
from deccal.tables.source import open_table, read_table

QUANTILES = """place,model,observed,quantile_level,predicted
NA,,7,,
DE,a,5,0.9,6
DE,b,5,0.1,1
DE,a,5.0,0.1,4
DE,b,5,0.9000000000000001,9
"""
HUB = """model_id,location,output_type,output_type_id,value
m,01,quantile,0.25,1
m,01,quantile,0.75,2
m,02,quantile,0.25,3
m,02,quantile,0.75,4
m,01,mean,NA,1.5
"""
PMF = "m,01,pmf,low,0.3\nm,01,pmf,high,0.7\n"


def test_scoringutils_quantiles_are_recognised(table):
    data = extract(table(QUANTILES), Columns(roles={"by": "model"}))
    assert (data.columns.form, data.levels) == ("quantiles", (0.1, 0.9))
    assert_array_equal(data.values, [[np.nan, np.nan], [4, 6], [1, 9]])
    assert data.outcomes.tolist() == [7, 5, 5]
    assert next(iter(data.known["by"].values())).tolist() == [None, "a", "b"]
    assert data.table.lines.tolist() == [2, 3, 4]
    assert data.table.header == ("place", "model", "observed", "predicted_q0.1", "predicted_q0.9")


def test_a_long_table_is_predicted_whole_and_without_outcomes(table, saved):
    columns = extract(table(QUANTILES), Columns()).columns
    with open_table(saved("place,quantile_level,predicted\na,0.2,1\nb,0.2,3\na,0.8,2\nb,0.8,4\n")) as source:
        (data,) = stream_forecasts(source, columns, rows=1)
    assert (data.levels, data.values.tolist()) == ((0.2, 0.8), [[1, 2], [3, 4]])


def test_samples_need_not_share_ids_or_their_number(table):
    data = extract(table(",day,sample_id,predicted,observed\n0,1,a,1,0\n1,1,b,2,0\n2,2,c,3,0\n"), Columns())
    assert_array_equal(data.values, [[1, 2], [3, np.nan]])


def test_classes_in_long_form(table):
    data = extract(table("day,predicted_label,predicted,observed\n1,None,0.2,flu\n1,flu,0.8,flu\n"), Columns())
    assert (data.classes, data.values.tolist(), data.outcomes[0]) == (("None", "flu"), [[0.2, 0.8]], "flu")


def test_any_long_table_can_be_described(dataset):
    assert dataset("tau,f,y\n0.2,1,0\n0.8,2,0\n", "quantiles", long="tau").values.tolist() == [[1, 2]]


def test_a_forecast_that_lacks_a_level_is_reported(table):
    with pytest.warns(DeccalWarning, match="in 1 forecast, .*line 7"):
        data = extract(table(QUANTILES + "FR,a,1,0.1,2\n"), Columns())
    assert_array_equal(data.values[-1], [2, np.nan])


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (QUANTILES + "DE,a,5,0.10,3\n", "line 7, column 'quantile_level': '0.10' repeats line 5"),
        (QUANTILES + "DE,a,6,0.5,3\n", "'6' differs from the outcome of the same forecast on line 3"),
        (QUANTILES + "DE,a,5,,3\n", "line 7, column 'quantile_level': an empty cell"),
        (QUANTILES + "DE,a,5,50,3\n", "is no quantile level"),
        ("row,quantile_level,predicted,observed\n1,0.1,1,1\n2,0.9,2,1\n", "such as a row number"),
        ("f,y\n1,2\n", "Say which columns"),
        (HUB + PMF, "--quantiles value"),
        (HUB, "--outcomes-from"),
    ],
)
def test_unclear_long_tables_are_refused(table, refusal, content, expected):
    assert expected in refusal(extract, table(content), Columns())


def test_long_rows_are_not_taken_for_point_forecasts(dataset, refusal):
    assert "is a long table" in refusal(dataset, QUANTILES, "point", "predicted", "observed")


def test_hubverse_outcomes_are_joined(table):
    data = extract(table(HUB), Columns(), table("Location;observation\n02;3,5\n01;1\n01;1,0\n03;9\n"))
    assert data.values.tolist() == [[1, 2], [3, 4]]
    assert data.outcomes.tolist() == [1, 3.5]


def test_hubverse_oracle_output_serves_each_form(table):
    oracle = table(
        "location,output_type,output_type_id,oracle_value\n"
        "01,quantile,NA,8\n02,quantile,NA,9\n01,pmf,low,0\n01,pmf,high,1\n"
    )
    numbers = extract(table(HUB + PMF), Columns(form="quantiles", forecast=("value",)), oracle)
    classes = extract(table(HUB + PMF), Columns(form="probabilities", forecast=("value",)), oracle)
    assert numbers.outcomes.tolist() == [8, 9]
    assert (classes.classes, classes.values.tolist()) == (("high", "low"), [[0.7, 0.3]])
    assert classes.outcomes.tolist() == ["high"]


def test_forecasts_without_an_outcome_are_counted(table):
    with pytest.warns(DeccalWarning, match="1 of 2 forecasts.*location '02'"):
        data = extract(table(HUB), Columns(), table("location,observation\n01,1\n2,3\n"))
    assert_array_equal(data.outcomes, [1, np.nan])


@pytest.mark.parametrize(
    ("observed", "expected"),
    [
        ("location,observation\n1,1\n2,3\n", "no outcome for 2 of 2"),
        ("location,date,observation\n01,a,1\n01,b,3\n", "line 3: 'observation' differs from line 2"),
        ("place,observation\n01,1\n", "share no column"),
        ("location,count\n01,1\n", "--outcome"),
    ],
)
def test_unclear_joins_are_refused(table, refusal, observed, expected):
    assert expected in refusal(extract, table(HUB), Columns(), table(observed))


@pytest.mark.parametrize(
    ("form", "forecast", "words"),
    [
        ("samples", ("predicted",), "holds quantiles, not samples"),
        ("quantiles", ("quantile_level",), "labels the values"),
        ("quantiles", ("quantile_level", "predicted"), "labels the values"),
    ],
)
def test_a_form_that_would_misread_long_quantiles_is_refused(tmp_path, form, forecast, words):
    path = tmp_path / "hub.csv"
    path.write_text("day,observed,quantile_level,predicted\n1,5,0.1,3\n1,5,0.9,8\n")
    with pytest.raises(InputError, match=words):
        extract(read_table(path), Columns(form=form, forecast=forecast))
