import datetime
import gzip
import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from deccal.core.files import refuse_overwrite
from deccal.tables.cells import read_keys
from deccal.tables.source import open_table, read_table
from deccal.tables.writer import write_table


@pytest.fixture
def written(table, tmp_path):
    def write(content, added, name="out.csv"):
        write_table(tmp_path / name, [(table(content), added)])
        return (tmp_path / name).read_bytes().decode()

    return write


def test_own_columns_come_back_as_they_were(written):
    content = ',id,id, Note \n0,007,1.50,"a, ""b""\nc"\n1,NA,1e3, x \n'
    expected = ',id,id, Note ,new,action\n0,007,1.50,"a, ""b""\nc",0.1,go\n1,NA,1e3, x ,,\n'
    assert written(content, {"new": np.array([0.1, np.nan]), "action": ["go", None]}) == expected


@pytest.mark.parametrize(
    ("content", "name", "expected"),
    [
        ("a;f\nx;1,5\n", "o.csv", "a;f;new\nx;1,5;0,25\n"),
        ("a;f\nx;1\n", "o.csv", "a;f;new\nx;1;0,25\n"),
        ("a;f\nx;1.5\n", "o.csv", "a;f;new\nx;1.5;0.25\n"),
        ("a\tf\nx\t1,5\n", "o.csv", "a;f;new\nx;1,5;0,25\n"),
        ("a\tf\nx\t1.5\n", "o.csv", "a,f,new\nx,1.5,0.25\n"),
        ("a,f\nx,1.5\n", "o.tsv", "a\tf\tnew\nx\t1.5\t0.25\n"),
        ("\ufeffa,f\né,1\n", "o.csv", "\ufeffa,f,new\né,1,0.25\n"),
    ],
)
def test_new_numbers_follow_the_table(written, content, name, expected):
    assert written(content, {"new": [0.25]}, name) == expected


@pytest.mark.parametrize("cell", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "-A"])
def test_formulas_stay_text_and_still_match(written, table, cell):
    output = written(f"{cell},f\n{cell},1\n", {"action": [cell]})
    assert output == f"'{cell},f,action\n'{cell},1,'{cell}\n"
    assert written(output, {}, "again.csv") == output
    assert read_keys(table(output), 0)[0] == cell.strip()


@pytest.mark.parametrize("cell", ["-1", "-1,5", "-1 234.5", "-1e-05", "+3", "-5%", "-inf", "-", "a=b"])
def test_negative_numbers_are_left_alone(written, cell):
    assert written(f"a\tb\n{cell}\tx\n", {"c": [-2]}, "o.tsv") == f"a\tb\tc\n{cell}\tx\t-2\n"


def test_a_name_clash_is_refused(written, refusal):
    assert "already has 'action'" in refusal(written, "Action,f\nx,1\n", {"action": ["y"]})


@pytest.mark.parametrize("name", ["o.xlsx", "o.json", "o.parquet.gz"])
def test_other_formats_are_refused(written, refusal, name):
    assert ".parquet" in refusal(written, "a,f\nx,1\n", {}, name)


def test_gzip_and_standard_output_have_one_header(saved, tmp_path, capsysbinary):
    with open_table(saved("a,f\nx,1\ny,2\n")) as source:
        for path in (tmp_path / "o.csv.gz", "-"):
            assert write_table(path, ((batch, {"n": batch.lines}) for batch in source.batches(1))) == 2
    assert gzip.decompress((tmp_path / "o.csv.gz").read_bytes()) == b"a,f,n\nx,1,2\ny,2,3\n"
    assert capsysbinary.readouterr().out == b"a,f,n\nx,1,2\ny,2,3\n"


def test_a_table_without_rows_keeps_its_header(written):
    assert written("a,f\n", {"new": np.empty(0)}) == "a,f,new\n"


def test_parquet_keeps_types_across_batches(tmp_path, refusal):
    frame = pl.DataFrame({"id": ["=007", "8"], "day": [datetime.date(2024, 1, 2)] * 2, "list": [[1], [2]]})
    frame = frame.with_columns(kind=pl.Series(["a", "b"], dtype=pl.Categorical))
    frame.write_parquet(tmp_path / "in.parquet")
    with open_table(tmp_path / "in.parquet") as source:
        parts = zip(source.batches(1), [{"action": [None]}, {"action": ["go"]}], strict=True)
        write_table(tmp_path / "out.parquet", parts)
        assert "Write to a .parquet" in refusal(write_table, tmp_path / "out.csv", [(source.read(), {})])
    result = pl.read_parquet(tmp_path / "out.parquet")
    assert result.equals(frame.with_columns(action=pl.Series([None, "go"])))
    assert result.dtypes[:4] == frame.dtypes


def test_repeated_names_are_numbered_in_parquet(table, tmp_path):
    write_table(tmp_path / "o.parquet", [(table("a,a,a_2\n1,2,3\n"), {})])
    assert read_table(tmp_path / "o.parquet").header == ("a", "a_3", "a_2")


@pytest.mark.parametrize("name", ["out.csv", "out.csv.gz", "out.parquet"])
def test_an_interrupted_write_leaves_the_old_file(table, saved, name):
    path = saved("old", name)

    def parts():
        yield table("a,f\nx,1\n"), {}
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_table(path, parts())
    assert list(path.parent.iterdir()) == [path]
    assert path.read_text() == "old"


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_an_input_is_never_the_output(saved, refusal, monkeypatch, link):
    path = saved("a,f\nx,1\n")
    alias = path.with_name("alias.csv")
    link(path, alias)
    for output in (path, alias):
        assert "is also the input" in refusal(refuse_overwrite, output, [None, path])
    with path.open() as redirected:
        monkeypatch.setattr(sys, "stdin", redirected)
        assert "is also the input" in refusal(refuse_overwrite, alias, ["-"])
    assert path.read_text() == "a,f\nx,1\n"


STREAM = """
import re, sys
from deccal.tables.columns import Columns
from deccal.tables.source import open_table
from deccal.tables.dataset import stream_forecasts
from deccal.tables.writer import write_table
with open_table(sys.argv[1]) as source:
    batches = stream_forecasts(source, Columns(form="point", forecast=("f",)), rows=2000)
    write_table(sys.argv[2], ((batch.table, {"new": batch.values}) for batch in batches))
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory from /proc")
def test_ten_times_the_rows_take_no_more_memory(saved, tmp_path):
    def peak_megabytes(rows):
        path = saved(gzip.compress(b"note,f\n" + (b"x" * 500 + b",1.5\n") * rows, 1))
        command = [sys.executable, "-c", STREAM, path, tmp_path / "out.csv.gz"]
        return int(subprocess.run(command, capture_output=True, check=True).stdout) / 1024

    # The larger table unpacks to 100 MB.
    assert peak_megabytes(200_000) < peak_megabytes(20_000) + 30
