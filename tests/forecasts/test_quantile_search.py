"""Each way of reading a quantile from atoms, against a literal walk."""

import numpy as np
import pytest

from deccal.protocols import quantiles


def walked(values, counts, wanted):
    """In whole numbers, so that a level that is met exactly is not blurred."""
    total = 0
    for value, count in sorted(zip(values, counts, strict=True)):
        if (total := total + count) >= max(wanted, 1):
            return value


@pytest.mark.parametrize("atoms", [1, 2, 7, 8, 9, 141])
@pytest.mark.parametrize("layout", ["shared", "shuffled", "mixture", "by row"])
@pytest.mark.parametrize("levels", [1, 2, 5])
def test_levels_that_are_met_exactly_and_atoms_of_no_weight(rng, atoms, layout, levels):
    rows, rising = 200, np.sort(rng.normal(size=(1, atoms)))
    values = {
        "shared": rising,
        "shuffled": rng.permuted(rising, axis=1),
        "mixture": rising - rng.random((rows, 1)) * (np.arange(atoms) >= atoms // 2),
        "by row": rng.integers(5, size=(rows, atoms)).astype(float),
    }[layout]
    counts, wanted = rng.multinomial(20, np.ones(atoms) / atoms, rows), rng.integers(21, size=(rows, levels))
    each = zip(np.broadcast_to(values, counts.shape), counts, wanted, strict=True)
    expected = [[walked(own, masses, level) for level in asked] for own, masses, asked in each]
    assert quantiles(values, counts / 20, wanted / 20).tolist() == expected
