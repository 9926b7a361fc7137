import numpy as np
import pytest

import deccal


@pytest.fixture(scope="session")
def biased():
    """A forecast that is 2 too low, and its outcomes."""
    rng = np.random.default_rng(0)
    said = rng.uniform(5, 10, 120)
    return deccal.Point(said), said + 2 + rng.standard_normal(120)


@pytest.fixture(scope="session")
def two_rounds():
    """A config under which every component is used, whatever the data."""
    return {"start": "as-given", "rounds": {"stop": "gap", "epsilon": 1e-3, "max": 2}}
