import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from deccal.core import limits
from deccal.core.errors import DeccalWarning
from deccal.tables.bridge import as_record, from_record
from deccal.tables.columns import Columns, ContextColumn
from deccal.tables.dataset import extract_forecasts, stream_forecasts
from deccal.tables.levels import read_levels
from deccal.tables.source import open_table


@pytest.mark.parametrize(
    "names",
    [
        "0.1 0.5 0.9",
        "q0.1 q0.5 q0.9",
        "q10 q50 q90",
        "P10 P50 P90",
        "10% 50% 90%",
        "q100 q500 q900",
        "q0,1 median q0,9",
        "q0_1 q0_5 q0_9",
        "sales_p10 sales_p50 sales_p90",
        "q10_h1 q50_h1 q90_h1",
        "AutoARIMA-lo-80 AutoARIMA-median AutoARIMA-hi-80",
        "model-q-10 model-median model-q-90",
        "q0.10000000000000002 q0.5 q0.9",
    ],
)
def test_levels_from_names(names):
    assert read_levels(names.split(), None, "t") == [0.1, 0.5, 0.9]


@pytest.mark.parametrize(
    ("names", "levels"),
    [
        ("q0 q0.5 q1", [0, 0.5, 1]),
        ("p1 p50 p100", [0.01, 0.5, 1]),
        ("q0.5 q50 q99.5", [0.005, 0.5, 0.995]),
        ("q025 q975", [0.025, 0.975]),
        ("m-q-1 m-q-2", [0.01, 0.02]),
    ],
)
def test_one_scale_holds_for_all_levels(names, levels):
    assert read_levels(names.split(), None, "t") == levels


@pytest.mark.parametrize(
    "names",
    [
        "q1 q2 q3",
        "q025 q050",
        "q0.1 q0.5 q90",
        "q150 q10",
        "q0.5 q0.50",
        "mean q0.5",
        "a-lo-80 b-hi-80",
        "lower_5 upper_95",
    ],
)
def test_unclear_levels_are_refused(refusal, names):
    assert names.split()[0] in refusal(read_levels, names.split(), None, "t")


def test_prophet_needs_its_width(dataset, refusal):
    content = "yhat,yhat_lower,yhat_upper,y\n2,1,3,2\n"
    assert "--interval-width" in refusal(dataset, content, "quantiles", "yhat*")
    for width in (0.8, 80):
        data = dataset(content, "quantiles", "yhat*", interval_width=width)
        assert (data.levels, data.values.tolist()) == ((0.1, 0.5, 0.9), [[1, 2, 3]])


def test_names_ignore_case_and_spaces(dataset):
    data = dataset(" My Forecast ,ACTUAL\n1,2\n", forecast="my_forecast", outcome="actual")
    assert (data.values.tolist(), data.outcomes.tolist()) == ([1], [2])


def test_misspelt_and_repeated_columns(dataset, refusal):
    assert "Did you mean 'forecast'" in refusal(dataset, "forecast,y\n1,2\n", forecast="forcast")
    assert "2 columns named like 'f'" in refusal(dataset, "f,f,y\n1,2,3\n")
    assert "2 columns named like 'm1'" in refusal(dataset, "m1,m1,y\n1,2,3\n", "samples", "m*")
    assert "matches 'q*'" in refusal(dataset, "f,y\n1,2\n", "quantiles", "q*")


def test_a_glob_takes_no_column_that_has_another_role(dataset, table):
    content = ",a,y,w,t,g,s,c,calibrated_mean,b\n0,1,2,3,4,5,6,7,8,9\n"
    roles = {"weights": "w", "time": "t", "groups": "g", "by": "s"}
    data = dataset(content, "samples", "*", roles=roles, context=(ContextColumn("c"),))
    assert data.names == ("a", "b")
    assert [data.keywords[role][0] for role in ("weights", "time")] == [3, 4]
    assert [cells[0] for role in ("groups", "by") for cells in data.keywords[role].values()] == ["5", "6"]
    assert extract_forecasts(table(content), data.columns).names == ("a", "b")


def test_a_glob_follows_case_only_among_like_names(dataset):
    assert dataset("P1,p2,pressure,y\n1,2,3,4\n", "samples", "P*").names == ("P1", "p2")
    assert dataset("M1,M2,y\n1,2,3\n", "samples", "m*").names == ("M1", "M2")


def test_the_outcome_cannot_be_named_as_an_input(dataset, refusal):
    assert "is the outcome" in refusal(dataset, "f,y\n1,2\n", "samples", "f,Y")
    assert "is the outcome" in refusal(dataset, "f,y\n1,2\n", context=(ContextColumn("y"),))
    assert list(dataset("f,y,c\n1,2,3\n", context=(ContextColumn("*"),)).known["context"]) == ["c"]


def test_levels_and_members_may_change_at_prediction(dataset, table):
    columns = dataset("q0.1,q0.9,y\n1,2,3\n", "quantiles", "q*").columns
    later = extract_forecasts(table("q0.75,q0.5,q0.25\n3,2,1\n"), columns)
    assert (later.levels, later.values.tolist(), later.outcomes) == ((0.25, 0.5, 0.75), [[1, 2, 3]], None)
    columns = dataset("m1,m2,y\n1,2,3\n", "samples", "m*").columns
    assert_array_equal(extract_forecasts(table("m1,m2,m3\n1,,3\n"), columns).values, [[1, np.nan, 3]])


def test_vectors_pair_by_name_or_by_list(dataset, table):
    data = dataset("f_b,f_a,a,b\n2,1,10,20\n", "point", "f_*", "a,b")
    assert (data.values.tolist(), data.outcomes.tolist()) == ([[1, 2]], [[10, 20]])
    assert extract_forecasts(table("f_b,f_c,f_a\n2,3,1\n"), data.columns).values.tolist() == [[1, 2]]
    assert dataset("yhat2,yhat1,y1,y2\n2,1,0,0\n", "point", "yhat*", "y1,y2").values.tolist() == [[1, 2]]
    assert dataset("u,v,a,b\n1,2,0,0\n", "point", "v,u", "a,b").values.tolist() == [[2, 1]]


@pytest.mark.parametrize(("forecast", "outcome"), [("f_*", "c,d"), ("f_b,f_a", "a,b"), ("f_*", "a")])
def test_vectors_that_may_be_mispaired_are_refused(dataset, refusal, forecast, outcome):
    assert "'f_a'" in refusal(dataset, "f_a,f_b,a,b,c,d\n1,2,3,4,5,6\n", "point", forecast, outcome)


def test_samples_of_a_vector(dataset, refusal):
    content = "a_1,a_2,b_2,b_1,a,b\n1,2,20,10,0,0\n"
    assert dataset(content, "samples", "a_*,b_*", "a,b").values.tolist() == [[[1, 10], [2, 20]]]
    assert "same order" in refusal(dataset, content, "samples", "b_*,a_*", "a,b")


def test_a_normal_has_its_mean_first(dataset, refusal):
    assert dataset("sd,mean,y\n2,1,0\n", "normal", "[ms]*").values.tolist() == [[1, 2]]
    assert "the mean's column and then" in refusal(dataset, "sd,mean,y\n2,1,0\n", "normal", "sd,mean")
    assert "line 2, column 'sd': '0'" in refusal(dataset, "mean,sd,y\n1,0,0\n", "normal", "mean,sd")


def test_context_keeps_the_kind_that_it_had_at_the_fit(dataset, table, refusal):
    context = (ContextColumn("[a-c]"), ContextColumn("d", "categorical"))
    data = dataset("f,y,a,b,c,d\n1,1,1.5,NA,01,1\n1,1,NA,x,02,2\n", context=context)
    assert [each.kind for each in data.columns.context] == ["numeric", *["categorical"] * 3]
    later = extract_forecasts(table("f,A,b,c,d\n1,2,7,10,1.0\n"), data.columns)
    assert {name: cells[0] for name, cells in later.known["context"].items()} == {"a": 2, "b": "7", "c": "10", "d": "1"}
    assert "not a number" in refusal(extract_forecasts, table("f,a,b,c,d\n1,x,x,x,x\n"), data.columns)


def test_a_typo_does_not_turn_numbers_into_categories(dataset, refusal):
    message = refusal(dataset, "f,y,c\n1,1,1\n1,1,2\n1,1,3o\n", context=(ContextColumn("c"),))
    assert "line 4" in message
    assert "--categorical c" in message


@pytest.mark.parametrize("role", [{"weights": "x"}, {"time": "x"}, {"groups": "x"}])
def test_only_rows_that_count_need_a_weight_time_or_group(dataset, refusal, role):
    assert_array_equal(dataset("f,y,x\n1,1,1\n,1,\n1,NA,\n", roles=role).values, [1, np.nan, 1])
    assert "line 3, column 'x': an empty cell" in refusal(dataset, "f,y,x\n1,1,1\n1,1,\n", roles=role)


@pytest.mark.parametrize(
    ("content", "expected"),
    [("f,y\n", "no rows"), ("shop,f,y\na,1,1\nb,2,2\nTotal,3,3\n,,\n", "line 4, column 'shop': 'Total'")],
)
def test_tables_unfit_for_a_fit(dataset, refusal, content, expected):
    assert expected in refusal(dataset, content)


def test_limits(dataset, refusal, monkeypatch):
    monkeypatch.setattr(limits, "MEMBERS", 2)
    assert "limit of 2" in refusal(dataset, "a,b,c,y\n1,2,3,4\n", "samples", "*")


def test_batches_give_what_the_whole_table_does(saved):
    with open_table(saved("f;cost\n1,234;1\n;2\n0,5;3\n")) as source:
        batches = list(stream_forecasts(source, Columns(form="point", forecast=("f",)), rows=2))
        assert [batch.parameter("Cost").tolist() for batch in batches] == [[1, 2], [3]]
    assert_array_equal(np.concatenate([batch.values for batch in batches]), [1.234, np.nan, 0.5])


def test_settled_columns_survive_json(dataset):
    fields = {"context": (ContextColumn("c"),), "roles": {"by": "c", "weights": "c"}}
    columns = dataset("p,y,c\n0.5,1,1\n", "probabilities", "p", **fields).columns
    assert from_record(json.loads(json.dumps(as_record(columns)))) == columns


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("names", "levels"),
    [
        ("timesfm-q-0.1 timesfm-q-0.9", [0.1, 0.9]),
        ("m-q-0.5 m-q-99.5", [0.005, 0.995]),
        ("m-q-2 m-q-3 m-q-97 m-q-98", [0.02, 0.03, 0.97, 0.98]),
        ("lower_0.9 upper_0.9", [0.05, 0.95]),
    ],
)
def test_levels_that_leave_no_doubt(names, levels):
    assert read_levels(names.split(), None, "t") == levels


@pytest.mark.parametrize(
    ("names", "words"), [("m-q-2 m-q-50 m-q-97", "0.025 and 0.975"), ("lower_0.05 upper_0.05", "outside the interval")]
)
def test_doubtful_levels_are_questioned(names, words):
    with pytest.warns(DeccalWarning, match=f"{words}.*--quantile-levels"):
        read_levels(names.split(), None, "t")


@pytest.mark.parametrize("cells", ["4711-02 4712-03", "2010/11 2019/20", "14:30 15:00", "Jan Feb", "A-2024 B-2024"])
def test_codes_that_look_a_little_like_dates_stay_categories(dataset, cells):
    data = dataset("f,y,c\n" + "".join(f"1,2,{cell}\n" for cell in cells.split()), context=(ContextColumn("c"),))
    assert data.known["context"]["c"].tolist() == cells.split()
