"""Each way of reading a quantile from atoms, against a literal walk."""

import numpy as np
import pytest

from deccal.core.averaged import Averaged
from deccal.protocols import Atoms, quantiles


def walked(values, counts, wanted):
    """In whole numbers, so that a level that is met exactly is not blurred."""
    total = 0
    for value, count in sorted(zip(values, counts, strict=True)):
        if (total := total + count) >= max(wanted, 1):
            return value


def twentieths(rng, rows, atoms, weights):
    counts = rng.multinomial(20, np.ones(atoms) / atoms, 1 if weights == "shared" else rows)
    return np.broadcast_to(counts, (rows, atoms)), np.broadcast_to(counts / 20, (rows, atoms))


@pytest.mark.parametrize("atoms", [1, 2, 7, 8, 9, 141])
@pytest.mark.parametrize("layout", ["shared", "shuffled", "mixture", "by row"])
@pytest.mark.parametrize("levels", [1, 2, 5])
@pytest.mark.parametrize("weights", ["shared", "by row"])
def test_levels_that_are_met_exactly_and_atoms_of_no_weight(rng, atoms, layout, levels, weights):
    rows, rising = 200, np.sort(rng.normal(size=(1, atoms)))
    values = {
        "shared": rising,
        "shuffled": rng.permuted(rising, axis=1),
        "mixture": rising - rng.random((rows, 1)) * (np.arange(atoms) >= atoms // 2),
        "by row": rng.integers(5, size=(rows, atoms)).astype(float),
    }[layout]
    (counts, masses), wanted = twentieths(rng, rows, atoms, weights), rng.integers(21, size=(rows, levels))
    each = zip(np.broadcast_to(values, counts.shape), counts, wanted, strict=True)
    expected = [[walked(own, times, level) for level in asked] for own, times, asked in each]
    assert quantiles(values, masses, wanted / 20).tolist() == expected


@pytest.mark.parametrize("sizes", [(1, 1), (3, 40), (141, 7, 30)])
@pytest.mark.parametrize("apart", [0, 2, 1000])
@pytest.mark.parametrize("weights", ["shared", "by row"])
def test_forecasts_in_different_frames_are_averaged_without_being_joined(rng, sizes, apart, weights):
    rows, parts, counts = 200, [], []
    for place, atoms in enumerate(sizes):
        # Whole numbers and scales of 1, 2 or 4 make exact ties between the parts.
        values = rng.integers(-9, 9, size=(rows if place == 1 else 1, atoms, 1)).astype(float)
        centre, scale = rng.integers(-apart, apart + 1, (rows, 1)).astype(float), 2.0 ** rng.integers(3, size=(rows, 1))
        own, masses = twentieths(rng, rows, atoms, weights)
        parts.append(Atoms("number", values, masses, centre, scale))
        counts.append((place + 1) * own)
    shares = np.arange(1, len(sizes) + 1)
    averaged, whole = Averaged(parts, shares / shares.sum()), 20 * shares.sum()
    wanted = np.r_[0, whole, rng.integers(whole + 1, size=rows - 2)]
    outcomes = np.hstack([each.centre + each.scale * each.values[..., 0] for each in parts])
    expected = list(map(walked, outcomes, np.hstack(counts), wanted))
    assert averaged.quantiles(wanted[:, None] / whole)[:, 0, 0].tolist() == expected
    assert "atoms" not in vars(averaged)


@pytest.mark.parametrize("least", [0, -0.05])
def test_one_level_of_an_average_is_to_the_last_bit_that_among_several(rng, least):
    def part():
        weights, frame = least + rng.random((300, 50)), rng.lognormal(size=(2, 300, 1))
        return Atoms("number", rng.normal(size=(1, 50, 1)), weights / weights.sum(axis=1, keepdims=True), *frame)

    averaged, levels = Averaged([part(), part(), part()], [1 / 3] * 3), np.array([[0, 0.1, 0.5, 0.95, 1]])
    alone = np.hstack([averaged.quantiles(levels[:, [place]]) for place in range(5)])
    np.testing.assert_array_equal(alone, averaged.quantiles(levels))
