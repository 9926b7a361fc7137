"""What an audit says of the losses that a kernel's coordinates leave out."""

import warnings

import numpy as np
import pytest

import deccal

CONFIG = {"feature_map": {"name": "gaussian", "scaled": False, "bandwidth": 1.0, "rank": 8}}


def corners(rng, n):
    """Forty outcomes so far apart that their φ are orthonormal."""
    return 100 * np.eye(40)[rng.integers(0, 40, n)]


@pytest.mark.slow
def test_a_fault_outside_the_coordinates_is_measured_and_warned_of(rng):
    """The forecast is one of forty other points. The mean error is 1/40 at each of the eighty, and 72 lie outside."""
    with pytest.warns(deccal.DeccalWarning, match="outside the kernel's coordinates"):
        report = deccal.audit(deccal.Point(-corners(rng, 1500)), corners(rng, 1500), config=CONFIG)
    assert "treat all rows alike" in report.ceiling_over
    assert report.outside == pytest.approx(np.sqrt(72) / 40, rel=0.08)
    assert report.ceiling > np.sqrt(2 / 40) > report.gap


@pytest.mark.slow
def test_noise_outside_the_coordinates_is_no_fault(rng):
    with warnings.catch_warnings(action="error"):
        report = deccal.audit(
            deccal.Samples(corners(rng, 6000).reshape(1500, 4, 40)), corners(rng, 1500), config=CONFIG
        )
    assert report.outside < 0.03
