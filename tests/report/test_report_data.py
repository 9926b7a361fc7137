"""A report as JSON and as tables."""

import json
import pickle
import subprocess
import sys

import polars as pl
import pytest
from attrs import evolve, fields

import deccal

TABLES = ["losses", "actions", "reliability", "by", "rounds"]


def test_the_dict_has_the_reports_own_names(mended):
    record = mended.to_dict()
    assert {each.name for each in fields(deccal.Report)} < set(record)
    top = [record[key] for key in ("gap", "interval", "p_value", "detectable", "miscalibrated", "verdict")]
    assert top == [0.001, [-0.01, 0.012], 0.4, 0.014, False, "none found"]
    assert record["before"]["verdict"] == "miscalibrated"
    assert record["losses"][0]["change"] == {"value": -5.0, "interval": [-6.1, -3.9]}
    assert record["fit"]["history"][1]["kept"] is False
    assert "can miss" in record["warning"]


def test_a_real_report_survives_json(classes, names):
    _, report = classes
    text = report.to_json()
    record = json.loads(text)
    assert record == report.to_dict()
    assert record["by"][names[0]]["before"]["gap"] == report.by[names[0]].before.gap
    assert [each["action"] for each in record["losses"][0]["by_action"]] == names
    assert "\x1b" not in text


def test_what_json_cannot_hold_is_null(unbounded):
    record = json.loads(unbounded.to_json(), parse_constant=pytest.fail)
    assert record["interval"] == record["by"]["only"]["losses"][0]["interval"] == [None, None]
    assert record["detectable"] is record["score_change"]["value"] is None


def test_tables_hold_the_reports_figures(found, mended, series):
    assert found.table("losses").row(0, named=True) == {
        "loss": "stock",
        "promised": 20.0,
        "realised": 30.0,
        "difference": 10.0,
        "low": 8.0,
        "high": 12.0,
        "best_constant": 55.0,
        "best_constant_action": "48",
        "regret": 1.5,
        "depends_on_tails": False,
        "change": None,
        "change_low": None,
        "change_high": None,
    }
    assert mended.table("losses").select("^change.*$").row(0) == (-5.0, -6.1, -3.9)
    assert found.table("actions").row(1) == ("stock", "large", 0.25, 32.0, 60.0, 28.0, 21.0, 35.0)
    assert found.table("reliability").rows() == [("demand", 0.5, 0.3, 0.3), ("demand", 1.0, 1.0, 0.7)]
    assert mended.table("rounds").rows() == [(1, 0, 0.03, 7.5, True), (2, 0, 0.01, 7.6, False)]
    assert series.table("by").select("by", "verdict", "gap", "p_value", "rows").rows() == [
        ("south", "miscalibrated", 0.042, 0.002, 1000),
        ("west", "none found", 0.06, 0.4, 1000),
        ("north", "none found", 0.001, 0.4, 1000),
    ]


@pytest.mark.parametrize("name", TABLES)
def test_an_empty_table_keeps_its_columns(name, found, classes):
    empty = evolve(found, losses=(), reliability=()).table(name)
    full = classes[1].table(name)
    assert empty.is_empty() and not full.is_empty()
    assert empty.schema == full.schema
    assert pl.Null not in empty.dtypes


def test_an_unknown_table_is_refused_with_the_nearest(found):
    with pytest.raises(deccal.InputError, match="Did you mean 'losses'"):
        found.table("loses")


@pytest.mark.slow
def test_importing_deccal_loads_no_renderer():
    code = "import sys, deccal; print([m for m in ('matplotlib', 'jinja2', 'rich', 'polars') if m in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@pytest.mark.slow
def test_printing_loads_no_plots_or_templates(mended):
    code = (
        "import pickle, sys; str(pickle.load(sys.stdin.buffer)); "
        "print([m for m in ('matplotlib', 'jinja2') if m in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], input=pickle.dumps(mended)).strip() == b"[]"
