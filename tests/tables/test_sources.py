import datetime
import decimal
import gzip
import io
import re
import sys
import tarfile
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from numpy.testing import assert_array_equal
from xopen import xopen

from deccal.core.errors import DeccalWarning, InputError
from deccal.tables.cells import read_numbers
from deccal.tables.options import ReadOptions
from deccal.tables.source import open_table, read_table
from deccal.tables.times import read_times

CLEAN = "shop,f,y\nCafé,1.5,2\n007,-3,4\n"

SAME = {
    "clean": CLEAN,
    "gzip under a plain name": gzip.compress(CLEAN.encode()),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "Excel's Unicode text": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "gzipped utf-16": gzip.compress(CLEAN.encode("utf-16")),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n") + "  \n",
    "title": "Sales for 2024\n\n" + CLEAN,
    "padded title": "Sales,,\n,,\n" + CLEAN,
    "details": "Exported,2024-01-01\n# Source: a, b, c\n" + CLEAN,
    "group names": "Details,Values,\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "spaces after commas": 'shop, f, y\nCafé, "1.5", 2\n007, -3, 4\n',
    "separator after each row": "shop,f,y\nCafé,1.5,2,\n007,-3,4,\n",
    "separator after the header": CLEAN.replace("y\n", "y,\n"),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_ordinary_files_read_as_the_clean_one(table, content):
    read = table(content)
    assert read.header == ("shop", "f", "y")
    assert read.cells(0).to_list() == ["Café", "007"]
    assert read_numbers(read, [1, 2]).tolist() == [[1.5, 2], [-3, 4]]


@pytest.mark.filterwarnings("error")
def test_an_accent_beyond_the_sample_is_read_or_refused_but_never_misread(table, refusal, monkeypatch):
    monkeypatch.setattr("deccal.tables.decoding._SAMPLE_BYTES", 100)
    content = "a,b\n" + "x,1\n" * 50 + "€é,2\n"
    assert table(content).cells(0)[-1] == "€é"
    assert "--encoding, such as cp1252" in refusal(table, content.encode("cp1252"))
    assert table(content.encode("cp1252"), encoding="cp1252").cells(0)[-1] == "€é"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("first", ["a", "é"])
@pytest.mark.parametrize("ending", ["\n", "\r"])
@pytest.mark.parametrize("character", ["é", "€", "😀"])
def test_the_sample_may_end_within_a_character(table, monkeypatch, encoding, first, ending, character):
    start = f"{first},b\n" + "x,1\n" * 50
    content = f"{start}{character},2\nx,3\n".replace("\n", ending).encode(encoding)
    for cut in (1, 2, 3):
        monkeypatch.setattr("deccal.tables.decoding._SAMPLE_BYTES", len(start.encode(encoding)) + cut)
        assert table(content).cells(0)[-2] == character


def test_windows_1252_is_noticed_on_the_last_line_of_a_large_file(table):
    with pytest.warns(DeccalWarning, match="Windows-1252"):
        read = table(("a,b\n" + f"{'x' * 999},1\n" * 1100 + "€é,2\n").encode("cp1252"))
    assert read.cells(0)[-1] == "€é"


def test_a_mark_is_dropped_when_the_encoding_is_named(table):
    assert table(CLEAN.encode("utf-8-sig"), encoding="utf-8").header == ("shop", "f", "y")


@pytest.mark.filterwarnings("ignore:.*Windows-1252")
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-le"])
@pytest.mark.parametrize("name", ["BMI", "ID3", "MZ"])
def test_a_first_column_may_begin_as_another_format_does(table, name, encoding):
    assert table(CLEAN.replace("shop", name).encode(encoding)).cells(0)[0] == "Café"


def test_a_name_that_ends_in_gz_proves_nothing(saved):
    assert read_table(saved(CLEAN, "table.csv.gz")).header == ("shop", "f", "y")


def test_other_encodings_can_be_named(table):
    assert table("店,f\n東京,1\n".encode("shift_jis"), encoding="shift_jis").cells(0)[0] == "東京"


@pytest.mark.parametrize(
    ("content", "header"),
    [
        (",f\n0,1\n1,2\n", ("", "f")),
        ("a,,c\n1,2,3\n4,5,6\n", ("a", "", "c")),
        ("Report\n0.1,0.5,0.9\n1,2,3\n", ("0.1", "0.5", "0.9")),
        ("f\n1,5\n2,5\n", ("f",)),
        ("a,note\n1,x;y\n2,x;z\n", ("a", "note")),
    ],
)
def test_odd_headers_lose_no_row(table, content, header):
    read = table(content)
    assert read.header == header
    assert read.lines[-1] - read.lines[0] + 1 == len(read) == (1 if "Report" in content else 2)


def test_the_header_line_can_be_given(table):
    assert table("a,b\nf,y\n1,2\n", header_line=2).header == ("f", "y")


def test_rows_know_their_lines(table):
    read = table('Title\n\na,b\n"two\nlines",1\n\nx,2\n')
    assert read.lines.tolist() == [4, 7]
    assert read.place(1).endswith("table.csv, line 7")


@pytest.mark.parametrize("content", ["f\n1\n\n3\n", "f,g\n1,1\n,\n3,3\n"])
def test_a_row_of_empty_cells_keeps_its_place(table, content):
    assert table(content).cells(0).to_list() == ["1", None, "3"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("", "is empty"),
        ("a,b\n1,2\n3,4\n5,6,7\n", "line 4: '5,6,7' has 3 cells"),
        ("a,b\n1,2\n3\n", "line 3: '3' has 1 cell"),
        ("a,b\n1,2\n3,4,\n5,6\n", "line 3"),
        ("a,b,c\nrow,1,2,3\nrow,4,5,6\n", "line 2"),
        ('a,b\n1,"2\n3,4\n', "line 2: the row cannot be split"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cut-off gzip"),
        (b"PAR1\x15\x00\x15", "cut-off Parquet"),
        (b"PK\x03\x04junk", "cannot be read as a workbook"),
        (b"\x89PNG\0\0\0\r", "not a table"),
    ],
)
def test_broken_files_are_refused(table, refusal, content, expected):
    assert expected in refusal(table, content)


@pytest.mark.parametrize("mode", ["w", "w:gz", "w:xz"])
def test_an_archive_is_refused_as_one(table, refusal, tmp_path, mode):
    (tmp_path / "inner.csv").write_text(CLEAN)
    with tarfile.open(tmp_path / "archive", mode) as archive:
        archive.add(tmp_path / "inner.csv", "inner.csv")
    assert "unpack it" in refusal(table, (tmp_path / "archive").read_bytes())


def packed(form, folder):
    frame = pd.DataFrame({"f": np.arange(200) / 7, "y": np.arange(200)}).rename_axis("step")
    if form == "parquet":
        return frame.to_parquet()
    if form == "xlsx":
        return workbook(Data=[["f", "y"], *frame.to_numpy().tolist()])
    with xopen(folder / f"whole.{form}", "wt", threads=0) as file:
        frame.to_csv(file)
    return (folder / f"whole.{form}").read_bytes()


@pytest.mark.filterwarnings("ignore::deccal.DeccalWarning")
@pytest.mark.parametrize("form", ["gz", "bz2", "xz", "zst", "xlsx", "parquet"])
def test_damage_anywhere_in_an_archive_is_bad_input(table, tmp_path, form):
    whole = packed(form, tmp_path)
    assert len(table(whole)) == 200
    refusals = []
    for start in range(10, len(whole), len(whole) // 15):
        for content in (whole[:start], whole[:start] + b"\x07" * 20 + whole[start + 20 :]):
            try:
                table(content)  # some damage cannot be seen, as to a part of a workbook that is not read
            except InputError as error:
                refusals.append(str(error))
    assert len(refusals) > 15
    assert any("damaged" in each or "cannot be read" in each for each in refusals)


def test_a_misspelt_path_gets_the_nearest_file(saved, refusal):
    path = saved(CLEAN, "sales.csv")
    assert "Did you mean 'sales.csv'" in refusal(read_table, path.with_name("sale.csv"))
    assert "Give the path of a CSV" in refusal(read_table, path.parent)


@pytest.mark.parametrize("option", [{"decimal": ";"}, {"separator": ";;"}, {"encoding": "zip"}, {"header_line": 0}])
def test_impossible_options_name_their_flag(refusal, option):
    assert "--" + next(iter(option)).replace("_", "-") in refusal(ReadOptions, **option)


def test_standard_input_may_be_gzipped(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CLEAN.encode()))))
    read = read_table("-")
    assert read.place(0) == "standard input, line 2"
    assert read_numbers(read, [1]).tolist() == [[1.5], [-3]]


def test_parquet_keeps_its_types_in_batches(tmp_path):
    frame = pl.DataFrame({"^id$": ["007", "8", None], "f": pl.Series([1, 2, 3], dtype=pl.Float32)})
    frame.write_parquet(tmp_path / "a[1].parquet")
    with open_table(tmp_path / "a[1].parquet") as source:
        batches = list(source.batches(2))
    assert [batch.lines.tolist() for batch in batches] == [[1, 2], [3]]
    assert batches[0].header == ("^id$", "f")
    assert batches[0].frame.dtypes == frame.dtypes


def test_a_named_range_index_in_parquet_is_a_column(saved, table):
    frame = pd.DataFrame({"f": [1.0, 2.0, 3.0]}, pd.RangeIndex(30, 9, -7, name="step"))
    with open_table(saved(frame.to_parquet())) as source:
        assert source.header == ("f", "step")
        assert [batch.cells(1).to_list() for batch in source.batches(2)] == [[30, 23], [16]]
    assert table(frame.rename_axis(None).to_parquet()).header == ("f",)
    assert table(frame.rename_axis("f").to_parquet()).header == ("f",)
    filtered = io.BytesIO()
    pq.write_table(pa.Table.from_pandas(frame).slice(1), filtered)  # which keeps pandas's note
    assert table(filtered.getvalue()).header == ("f",)


@pytest.mark.parametrize("index", [None, "month"])
@pytest.mark.parametrize(
    ("levels", "names"),
    [
        ([["sales"], [0.1, 0.9]], ["sales_0.1", "sales_0.9"]),
        ([["sales"], [0.8], ["lower", "upper"]], ["sales_0.8_lower", "sales_0.8_upper"]),
    ],
)
def test_column_names_of_several_levels_are_joined(table, index, levels, names):
    months = pd.period_range("2024-01", periods=2, freq="M", name=index)
    frame = pd.DataFrame([[1.5, 2.5], [3.5, 4.5]], months, pd.MultiIndex.from_product(levels))
    text = table(frame.to_csv())
    assert text.header == (index or "", *names)
    assert read_numbers(text, [1, 2]).tolist() == frame.to_numpy().tolist()
    assert list(table(frame.to_parquet()).header[:2]) == names


def test_rows_beside_an_empty_first_column_are_no_levels(table):
    assert len(table(",a,a\n,1,2\n,3,4\n,5,6\n,7,8\n")) == 4


def workbook(**sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for position, row in enumerate(rows):
                sheet.write_row(position, 0, row)
    return file.getvalue()


@pytest.mark.parametrize("decimal", [None, ","])
def test_a_workbook_keeps_every_digit_and_its_text(table, decimal):
    numbers = [0.1234567890123456, -1.5e-12, 1.234, 123456789012.5]
    rows = [["007", datetime.date(2024, 1, 2), number] for number in numbers]
    read = table(workbook(Notes=[["Read me"]], Data=[[], ["Title"], ["id", "day", "f"], *rows]), decimal=decimal)
    assert read.frame.row(0)[:2] == ("007", "2024-01-02")
    assert read_numbers(read, [2])[:, 0].tolist() == numbers
    assert read.line(0) == "row 4"


def test_one_of_two_sheets_of_numbers_must_be_chosen(table, refusal):
    content = workbook(Old=[["f"], [1]], New=[["f"], [2]])
    assert "--sheet" in refusal(table, content)
    assert "Did you mean 'New'" in refusal(table, content, sheet="Neww")
    assert table(content, sheet="new").cells(0).to_list() == ["2"]


def sheet_with(cell, value=None):
    """A workbook whose B2 is this XML, or else a formula with this stored value."""
    with xlsxwriter.Workbook(plain := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["f", "y", "slot"])
        sheet.write(1, 0, 5)
        sheet.write_formula(1, 1, "=A2", None, value or 0)
        sheet.write_datetime(1, 2, datetime.time(14, 30), book.add_format({"num_format": "hh:mm"}))
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(changed := io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(rb'<c r="B2".*?</c>', cell or rb"\g<0>", old.read(name)))
    return changed.getvalue()


@pytest.mark.parametrize("error", [b"#SPILL!", b"#CALC!", b"#DIV/0!"])
def test_a_workbooks_errors_are_missing_and_its_times_of_day_stay_times(table, error):
    read = table(sheet_with(b'<c r="B2" t="e" vm="1"><f t="array" ref="B2">A2</f><v>%b</v></c>' % error))
    assert read.frame.row(0) == ("5", None, "14:30:00")


@pytest.mark.parametrize("cell", [b'<c r="B2"><f>A2</f><v /></c>', b'<c r="B2" t="n"><f>A2</f></c>', None])
def test_a_formula_with_no_stored_value_is_refused_where_it_is_used(table, refusal, cell):
    read = table(sheet_with(cell))
    assert read_numbers(read, [0]).item() == 5
    assert re.search("row 2, column 'y'.*no stored value", refusal(read_numbers, read, [1]))
    assert read_numbers(table(sheet_with(None, 5)), [1]).item() == 5


@pytest.mark.parametrize(
    "frequency", ["M", "Q", "Q-MAR", "Y", "Y-JUN", "W", "W-MON", "W-WED", "W-SAT", "D", "h", "15min"]
)
def test_periods_in_parquet_are_their_starts(tmp_path, frequency):
    periods = pd.Series([*pd.period_range("2004-02-11", periods=3, freq=frequency), None])
    periods.to_frame("t").to_parquet(tmp_path / "t.parquet")
    assert_array_equal(read_times(read_table(tmp_path / "t.parquet"), 0), periods.dt.start_time.to_numpy())


def test_parquet_with_an_offset_and_a_wide_decimal(tmp_path):
    wide = pa.array([decimal.Decimal("1.5")], pa.decimal256(76, 38))
    pq.write_table(pa.table({"f": wide, "t": pd.to_datetime(["2024-01-01T12:00+05:30"])}), tmp_path / "t.parquet")
    read = read_table(tmp_path / "t.parquet")
    assert read_numbers(read, [0]).item() == 1.5
    assert read_times(read, 1).item() == datetime.datetime(2024, 1, 1, 6, 30)
