"""Shares near either end keep the digits that tell them apart."""

import pytest

from deccal.report.formats import rate


@pytest.mark.parametrize(
    ("share", "shown"), [(0.0003, "0.030%"), (0.529, "52.9%"), (0.9996, "99.96%"), (0.9999, "99.99%"), (1, "100.0%")]
)
def test_a_rate_is_finer_near_the_ends(share, shown):
    assert rate(share) == shown
