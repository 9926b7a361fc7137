"""Ordered classes whose true probabilities are known."""

import numpy as np
import pandas as pd
from scipy.stats import norm

GRADES = ["none", "low", "mid", "high", "worst"]


def graded(rng, n, shift=0.6, count=5, extra=0.0):
    """A forecast that is `shift` too high along the order, the true probabilities, and the outcomes' codes."""
    centre = rng.normal(size=(n, 1))
    cuts = 1.3 * norm.ppf(np.linspace(0, 1, count + 1))
    said, true = (np.diff(norm.cdf((cuts - centre - each) / 0.8), axis=1) for each in (shift, extra))
    return said, true, (rng.random((n, 1)) > true.cumsum(axis=1)[:, :-1]).sum(axis=1)


def graded_table(rng, n, first_day=0):
    said, _, codes = graded(rng, n)
    table = pd.DataFrame(said, columns=[f"p_{each}" for each in GRADES])
    return table.assign(grade=np.array(GRADES)[codes], day=first_day + np.arange(n) // 30)
