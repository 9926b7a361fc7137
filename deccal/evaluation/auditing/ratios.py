"""Promised against realised loss, for one decision at every ratio of its two costs."""

import numpy as np
from attrs import frozen
from numpy.random import Generator

from deccal.core.arrays import Array, State
from deccal.data.batch import Batch
from deccal.evaluation.evidence.uncertainty import Buckets, band
from deccal.report.findings import RatioFinding

COST_RATIOS = np.arange(1, 20) / 20
"""The cost of a unit short, or of a miss. The other cost is 1 less this."""
_DIGITS = 10


@frozen(eq=False)
class RatioLosses:
    """Each is (n, ratios)."""

    promised: Array
    realised: Array
    variances: Array
    """The least to assume of each realised loss."""
    levels: Array = COST_RATIOS
    """(ratios,), in place of the usual ones."""

    def sums(self, batch: Batch, buckets: Buckets) -> State:
        return {
            **buckets.sums(batch, self.realised - self.promised, "ratios"),
            "ratio totals": np.array([batch.weights @ self.promised, batch.weights**2 @ self.variances]),
            "ratio levels": batch.weights.sum() * self.levels,
            "realised": batch.weights @ self.realised,
        }


def ratios_of(sums: State, rng: Generator) -> tuple[RatioFinding, ...]:
    """From the sums of all blocks. There are none if the outcomes have no such decision."""
    if "ratio totals" not in sums:
        return ()
    promised, variances = sums["ratio totals"]
    weight = sums["weight"]
    ends = band(sums, "ratios", np.sqrt(variances) / weight, rng)
    figures = np.c_[
        (sums["ratio levels"] / weight).round(_DIGITS), promised / weight, sums["realised"] / weight, ends
    ].tolist()
    return tuple(RatioFinding(level, said, got, (low, high)) for level, said, got, low, high in figures)
