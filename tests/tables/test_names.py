"""Finding columns by their names."""

from deccal.tables.names import Names


def test_a_glob_passes_over_the_columns_that_explain_orders():
    header = ["e1", "e2", "p_long", "p_short", "expected_shortage", "expected_leftover", "from_correction", "f1"]
    assert Names("orders.csv", header).select(["e*", "p*", "f*"], "--samples") == [0, 1, 2, 7]
    assert Names("past.csv", header[:4]).select(["p*"], "--probabilities") == [2, 3]
