"""A table with a column for each period is told what is wrong with it."""

import pytest

from deccal.tables.columns import Columns
from deccal.tables.dataset import extract

SPELLINGS = [
    "2024-01-0{}",
    "0{}/01/2024",
    "2024-W0{}",
    "20240{}",
    "Week {}",
    "wk_{}",
    "sales_W{}",
    "d_{}",
    "{}",
    "{}-Jan",
]


def wide(spelling):
    names = ",".join(spelling.format(number) for number in range(1, 7))
    return f"sku,{names}\n" + "tea,1.5,2,3,4,5,6\n" * 3


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_periods_are_known_in_any_spelling(dataset, refusal, spelling):
    message = refusal(dataset, wide(spelling))
    assert f"a column for each week or other period ({spelling.format(1)!r} to" in message
    assert "Unpivot" in message


@pytest.mark.parametrize(
    "columns",
    [
        Columns(),
        Columns(form="point", forecast=("W*",)),
        Columns(form="point", forecast=("W*",), outcome=("W6",)),
        Columns(form="point", forecast=("f*",), outcome=("W6",)),
    ],
)
def test_whatever_was_tried_gets_the_hint(table, refusal, columns):
    assert "Unpivot" in refusal(extract, table(wide("W{}")), columns)


def test_wide_outcomes_get_it_too(table, refusal):
    columns = Columns(form="point", forecast=("f",), outcome=("y",))
    assert "Unpivot" in refusal(extract, table("sku,f\ntea,1\n"), columns, table(wide("W{}")))


@pytest.mark.parametrize("spelling", ["m{}", "q0.{}", "0.{}", "sample_{}", "market{}"])
def test_members_and_levels_are_no_periods(dataset, refusal, spelling):
    assert "Unpivot" not in refusal(dataset, wide(spelling))
