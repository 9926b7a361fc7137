import re
import sys
from pathlib import Path

import polars as pl
import pytest

SALES = "--point forecast --outcome demand"


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (f"fit absent.csv {SALES} -o m --set auditor.name=exakt", "Did you mean 'exact'"),
        (f"fit absent.csv {SALES} -o m --set rounds.max=few", "whole number"),
        (f"fit absent.csv {SALES} -o m --set rounds.max", "key=value"),
        (f"fit absent.csv {SALES} -o m --config absent.toml", "absent.toml"),
        (f"fit absent.csv {SALES} -o nowhere/m", "Cannot write nowhere/m"),
        (f"fit absent.csv {SALES} -o .", "is a folder"),
        (f"fit absent.csv {SALES} -o -", "Name a file"),
        (f"fit absent.csv {SALES} --samples a,b -o m", "only one"),
        (f"audit absent.csv {SALES} --loss newsvendor:under=-1", "under"),
        (f"audit absent.csv {SALES} --report nowhere/r.html", "Cannot write"),
        (f"audit absent.csv {SALES} --prevalence estimate", "model for classes"),
        (f"audit absent.csv {SALES} --fail-above nan", "--fail-above"),
        ("audit absent.csv --model sales.model --set auditor.nme=1", "not an option"),
        ("predict sales.model absent.csv -o out.xlsx", "Cannot write out.xlsx"),
        ("predict sales.model absent.csv --levels 90", "Write 90% as 0.9"),
        ("predict sales.model absent.csv --exceed lots", "takes numbers"),
        ("predict pets.model absent.csv --mean", "for classes"),
        ("predict pets.model absent.csv --prevalence cat=0.5,dog=0.5", "leaves out 'fox'"),
        ("predict pets.model absent.csv --prevalence cat=half", "must be a number"),
        ("predict new.csv sales.model", "new.csv"),
        ("decide sales.model absent.csv --loss newsvendor --loss threshold", "one --loss"),
    ],
)
def test_a_wrong_flag_fails_before_the_table_is_opened(cli, command, words):
    assert words in cli(command).refusal


@pytest.mark.parametrize(
    "command",
    [
        f"fit past.csv {SALES} -o ./past.csv",
        f"fit past.csv {SALES} --config c.toml -o c.toml",
        f"fit past.csv {SALES} --outcomes-from new.csv -o new.csv",
        "audit new.csv --model sales.model --report sales.model",
        "audit strays.csv --model pets.model --loss costs.csv --report costs.csv",
        "predict sales.model new.csv -o new.csv",
        "predict sales.model new.csv -o sales.model",
        "decide pets.model strays.csv --loss costs.csv -o costs.csv",
    ],
)
def test_an_output_may_not_be_an_input(cli, folder, command):
    Path("c.toml").write_text("seed = 1")
    Path("costs.csv").write_text("action,cat,dog,fox\nstay,0,1,2\n")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert "also the input" in cli(command).refusal
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize(
    "command",
    [
        f"fit past.csv {SALES} -o new.csv",
        f"audit past.csv {SALES} --report new.csv",
        f"audit past.csv {SALES} --report m.deccal",
    ],
)
def test_an_output_replaces_no_file_of_another_sort(cli, folder, command):
    Path("m.deccal").write_bytes(Path("sales.model").read_bytes())
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert "would replace" in cli(command).refusal
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize("code", ["'no costs today'", "0", "1", "None"])
def test_a_loss_that_exits_fails_the_command(cli, monkeypatch, code):
    monkeypatch.delitem(sys.modules, "leaving", raising=False)
    Path("leaving.py").write_text(f"import sys\ndef cost(y, actions):\n    sys.exit({code})\n")
    assert f"sys.exit({code})" in cli("decide sales.model new.csv --loss leaving:cost:actions=1/2").refusal


def spoil(name, column, value):
    """Put `value` on line 202."""
    table = pl.read_csv(name, infer_schema=False)
    table[200, column] = value
    table.write_csv("bad.csv")


@pytest.mark.parametrize(
    ("name", "column", "value", "command"),
    [
        ("strays.csv", "p_cat", "-3", "predict pets.model bad.csv -o out.csv"),
        ("strays.csv", "pet", "row 7", "audit bad.csv --model pets.model"),
        ("new.csv", "forecast", "inf", "decide sales.model bad.csv --loss newsvendor:under=2 -o out.csv"),
        ("new.csv", "forecast", "many", "predict sales.model bad.csv -o out.csv"),
        ("new.csv", "demand", "inf", f"fit bad.csv {SALES} -o out"),
        ("new.csv", "demand", "-5", f"fit bad.csv {SALES} --set outcome.lower=0 -o out"),
        ("new.csv", "margin", "-5", "decide sales.model bad.csv --loss newsvendor:under=@margin -o out.csv"),
        ("new.csv", "margin", "1e200", "decide sales.model bad.csv --loss newsvendor:under=@margin -o out.csv"),
        ("new.csv", "margin", "inf", "audit bad.csv --model sales.model --loss newsvendor:under=@margin"),
        ("new.csv", "margin", "", "audit bad.csv --model sales.model --loss newsvendor:under=@margin"),
    ],
)
def test_a_bad_cell_is_placed_by_its_line_and_the_old_output_stays(cli, small_batches, name, column, value, command):
    spoil(name, column, value)
    (output := Path("out" if command.startswith("fit") else "out.csv")).write_text("old")
    message = cli(command).refusal
    assert "bad.csv, line 202" in message
    assert repr(column) in message
    assert not re.search(r"(?<!['=])[Rr]ow \d", message)
    assert output.read_text() == "old"


def test_a_warning_is_placed_by_its_line(cli):
    spoil("past.csv", "demand", "1e12")
    assert "line 202 (" in cli(f"fit bad.csv {SALES} --set rounds.max=0 -o m").err


def test_markup_and_control_characters_stay_text(cli):
    message = cli("audit new.csv --point '[red]x:smile:' --outcome '[/b]\x1b[2J'").refusal
    assert "[/b]\\x1b[2J" in message
    Path("[red]\x1b.csv").write_text(Path("new.csv").read_text())
    assert "to [red]\\x1b.tsv." in cli("predict sales.model '[red]\x1b.csv' -o '[red]\x1b.tsv'").err


def test_a_wrong_flag_exits_with_two(cli):
    ended = cli("audit new.csv --outcom demand")
    assert (ended.status, ended.out) == (2, "")
    assert "--outcome" in ended.err


@pytest.mark.parametrize(("error", "status"), [(KeyError("x"), 3), (MemoryError(), 2), (KeyboardInterrupt(), 130)])
def test_no_other_failure_reads_as_a_failed_audit(cli, monkeypatch, error, status):
    def fail(*_, **__):
        raise error

    monkeypatch.delenv("DECCAL_TRACEBACK", raising=False)
    monkeypatch.setattr("deccal.cli.audit.run_audit", fail)
    ended = cli(f"audit new.csv {SALES}")
    assert ended.status == status
    assert len(ended.err.splitlines()) == (status != 130)
