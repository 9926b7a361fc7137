import csv
import io
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from deccal.core.errors import DeccalError
from deccal.tables.cells import read_keys, read_numbers
from deccal.tables.columns import FORMS, Columns, ContextColumn
from deccal.tables.costs import read_costs
from deccal.tables.dataset import extract
from deccal.tables.options import ReadOptions
from deccal.tables.source import read_table
from deccal.tables.times import read_times
from deccal.tables.writer import write_table

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::deccal.core.errors.DeccalWarning")]
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)

NUMBERS = st.sampled_from(["0", "1", "0.5", "0.25", ""])
CELLS = NUMBERS | st.text('019.,-/:e "\nNAq', max_size=10) | st.sampled_from(["1/2/2024", "2024-01-31", "inf"])
NAMES = st.sampled_from(["q0.1", "q90", "p_0", "p_1", "P_1", "sd", "*", "^a$", ""]) | st.text(max_size=4)
STARTS = st.sampled_from([b"", b"a,b\n", b"\xff\xfe", b"\x1f\x8b", b"PAR1", b"PK\x03\x04", b"sep=;\n"])


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("properties") / "table.csv"


def as_csv(rows, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    return text.getvalue().encode()


@seeded
@given(start=STARTS, body=st.binary(max_size=40) | st.text('a1,;\t"\r\n .', max_size=40).map(str.encode))
def test_any_bytes_give_a_table_or_a_refusal(path, start, body):
    path.write_bytes(start + body)
    with suppress(DeccalError):
        table = read_table(path)
        assert table.frame.shape == (len(table.lines), len(table.header))
        assert write_table(path.with_name("out.csv"), [(table, {})]) == len(table)
        costs = read_costs(path)
        assert costs.values.shape == (len(costs.rows), len(costs.columns))


@seeded
@given(cells=st.lists(CELLS | st.text(max_size=5), max_size=3), separator=st.sampled_from(",;"))
def test_any_cells_give_a_value_each_or_a_refusal(path, cells, separator):
    path.write_bytes(as_csv([["a", "b"], *([cell, "x"] for cell in cells)], separator))
    for read, where in ((read_numbers, [0]), (read_keys, 0), (read_times, 0)):
        with suppress(DeccalError):
            assert len(read(read_table(path), where)) == len(cells)


@seeded
@given(
    names=st.lists(NAMES, min_size=3, max_size=3),
    rows=st.lists(st.lists(NUMBERS, min_size=5, max_size=5), max_size=4),
    form=st.sampled_from(FORMS),
    glob=st.sampled_from(["*", "p*", "q*", "[", "f"]),
    roles=st.sampled_from([{}, {"long": "sd"}, {"roles": {"time": "f"}}, {"context": (ContextColumn("?"),)}]),
)
def test_any_columns_give_a_dataset_or_a_refusal(path, names, rows, form, glob, roles):
    path.write_bytes(as_csv([["f", "y", *names], *rows]))
    with suppress(DeccalError):
        data = extract(read_table(path), Columns(form=form, forecast=(glob,), outcome=("y",), **roles))
        assert len(data.values) == len(data.outcomes) == len(data.table)
        assert "y" not in data.names


@seeded
@given(
    values=st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=4),
    style=st.sampled_from(["{!r}", "{:,.3f}", "{:,.0f}", "{:.2f}", "{:e}"]),
    european=st.booleans(),
)
def test_numbers_are_read_rightly_or_refused(path, values, style, european):
    cells = [style.format(value) for value in values]
    expected = np.array([[float(cell.replace(",", ""))] for cell in cells])
    if european:
        cells = [cell.translate(str.maketrans(".,", ",.")) for cell in cells]
    path.write_bytes(as_csv([["a", "b"], *([cell, "x"] for cell in cells)], ";" if european else ","))
    told = read_table(path, ReadOptions(decimal="," if european else "."))
    assert_array_equal(read_numbers(told, [0]), expected)
    with suppress(DeccalError):
        assert_array_equal(read_numbers(read_table(path), [0]), expected)
