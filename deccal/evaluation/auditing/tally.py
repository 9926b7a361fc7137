"""One forecast's sums over all rows, and the report that they make."""

from collections.abc import Sequence

import numpy as np
from attrs import frozen
from numpy.random import Generator

from deccal.core.arrays import Array, State
from deccal.core.errors import warn
from deccal.data.batch import Batch
from deccal.evaluation.auditing.ceiling import Cells
from deccal.evaluation.auditing.coverage import Bets
from deccal.evaluation.auditing.decisions import DecisionMakers
from deccal.evaluation.auditing.gap import Probe, tested
from deccal.evaluation.auditing.ratios import decision_of, ratio_sums, ratios_of
from deccal.evaluation.auditing.reliability import coverage_of, coverage_sums, reliability_of, reliability_sums
from deccal.evaluation.auditing.story import tell
from deccal.evaluation.evidence.split import Split
from deccal.evaluation.evidence.uncertainty import Buckets, estimates
from deccal.forecasts.inner import atoms_of
from deccal.report.findings import Coverage
from deccal.report.report import Report


@frozen(eq=False)
class Tally:
    split: Split
    probe: Probe | Bets
    levels: Array | None
    """Those of a forecast that says no more than its quantiles."""
    makers: DecisionMakers
    cells: Cells
    curves: Sequence[int]
    unit: Array
    buckets: Buckets
    measured_buckets: Buckets

    def sums(self, cases: Batch) -> tuple[State, Array]:
        """A block's sums; and each row's score and realised losses, (n, 1 + losses), for paired changes."""
        measured = self.split.measured(cases)
        scores = cases.kind.score(atoms_of(cases.forecast), cases.outcomes, self.unit)
        losses, realised = self.makers.sums(cases, self.buckets)
        gaps, errors, for_story = self.probe.measure(cases, measured)
        stated = self.levels
        sums = {
            **for_story,
            **losses,
            **ratio_sums(cases, self.curves, self.buckets),
            **self.cells.sums(cases, errors, self.buckets),
            **(reliability_sums(cases, self.curves) if stated is None else coverage_sums(cases, stated, self.unit)),
            **self.measured_buckets.sums(cases, gaps, "gap", measured),
            "score": np.asarray(cases.weights @ scores),
            "rows": np.array([len(cases), measured.sum()], np.float64),
        }
        return sums, np.c_[scores, realised]

    def report(self, sums: State, searched: Batch, measured: Batch, rng: Generator) -> Report:
        """`measured` is the sample's share of the measured rows."""
        domain, (gap,), (rows, measured_rows) = measured.forecast.domain, estimates(sums, "gap"), sums["rows"]
        probe, sized = self.probe, measured.kind.has_size
        few_outcomes = not sized or self.levels is not None
        independent = measured.time is None and measured.groups is None
        exact = few_outcomes and independent
        # Otherwise simulation can only raise a p-value, so a large one needs none.
        simulate = measured_rows == len(measured) and (few_outcomes or gap.p_value < 0.2)
        p_value, detectable = tested(gap, probe.chance_gaps(measured, rng) if simulate else None, exact)
        if not gap.freedom:
            warn(
                "The measured rows are all of one group or one time, so no gap can be told from chance. Give more.",
                code="no-freedom",
            )
        if not gap.error:  # no row was off; a fault on fewer than 1.6 rows in n is missed one time in five
            detectable = max(detectable, 1.6 * (probe.largest or 1) / measured_rows)
        if self.levels is None:
            coverage, reliability = tuple[Coverage, ...](), reliability_of(sums, self.curves, domain, measured.names)
        else:
            coverage, reliability = coverage_of(sums, self.levels, measured.names[0])
        return Report(
            gap=gap.value,
            interval=gap.interval,
            p_value=p_value,
            detectable=detectable,
            kind=domain.kind,
            unit=tuple(self.unit.tolist()) if sized else (),
            rows=int(rows),
            searched_rows=len(searched),
            measured_rows=int(measured_rows),
            score=float(sums["score"] / sums["weight"]),
            score_name=measured.kind.score_name,
            witness=probe.story(sums) if isinstance(probe, Bets) else tell(probe, searched, measured, measured.names),
            losses=self.makers.findings(sums, rng),
            ratios=ratios_of(sums, rng),
            ratios_of=decision_of(domain),
            # The witness may see inside the cells, and a ceiling below the gap would mislead.
            ceiling=max(probe.ceiling(sums, self.buckets, independent), gap.value + gap.margin(0.95)),
            ceiling_over=f"{self.cells}, and the witness",
            reliability=reliability,
            coverage=coverage,
            bound=probe.witness.bound if isinstance(probe, Probe) else None,
            bound_over=probe.witness.bound_over if isinstance(probe, Probe) else "",
        )
