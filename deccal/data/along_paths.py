"""Past rows as the totals of their paths."""

from typing import cast

import numpy as np
from attrs import evolve

from deccal.base.arrays import Array
from deccal.data.cases import Cases
from deccal.paths.layout import Layout


def as_totals(cases: Cases, layout: Layout) -> Cases:
    """The row of each path's first period, with the path's total outcome and its last time.

    Censored outcomes are summed as they stand, so fill them in first.
    """
    heads, time = cases.take(layout.heads), cast(Array, cases.time)
    last = np.maximum(np.where(layout.rows < 0, -np.inf, time[layout.rows]).max(axis=1), time[layout.heads])
    outcomes = layout.sums(cases.outcomes[:, 0])
    names = (f"the total of {cases.names[0]}",)
    return evolve(heads, outcomes=outcomes[:, None], time=last, horizon=None, censored=None, names=names)
