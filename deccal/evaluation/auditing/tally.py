"""One forecast's sums over all rows, and the report that they make."""

import numpy as np
from attrs import frozen
from numpy.random import Generator

from deccal.core.arrays import Array, State
from deccal.core.errors import warn
from deccal.data.batch import Batch
from deccal.evaluation.auditing.by_label import label_findings, label_sums, with_labels
from deccal.evaluation.auditing.by_quantile import coverage_of, coverage_sums
from deccal.evaluation.auditing.ceiling import Cells
from deccal.evaluation.auditing.coverage import Bets
from deccal.evaluation.auditing.decisions import DecisionMakers
from deccal.evaluation.auditing.diagnostics import Diagnostics
from deccal.evaluation.auditing.gap import Probe, tested
from deccal.evaluation.auditing.ratios import ratios_of
from deccal.evaluation.auditing.story import tell
from deccal.evaluation.evidence.split import Split
from deccal.evaluation.evidence.uncertainty import Buckets, estimates
from deccal.forecasts.inner import atoms_of
from deccal.report.findings import Coverage
from deccal.report.report import Report

_WORTH_SIMULATING = 0.2  # a p-value
_MISSED_ROWS = 1.6  # a fault on fewer rows than this in n is missed one time in five


@frozen(eq=False)
class Tally:
    split: Split
    probe: Probe | Bets
    levels: Array | None
    """Those of a forecast that says no more than its quantiles."""
    makers: DecisionMakers
    cells: Cells
    diagnostics: Diagnostics
    unit: Array
    buckets: Buckets
    measured_buckets: Buckets

    def sums(self, batch: Batch) -> tuple[State, Array]:
        """A block's sums; and each row's score and realised losses, (n, 1 + losses), for paired changes."""
        measured = self.split.measured(batch)
        scores = batch.kind.score(atoms_of(batch.forecast), batch.outcomes, self.unit)
        losses, realised = self.makers.sums(batch, self.buckets, self.diagnostics)
        gaps, errors, for_story = self.probe.measure(batch, measured)
        ratios = self.diagnostics.ratio_losses(batch)
        if self.levels is None:
            reliability = self.diagnostics.reliability_sums(batch)
        else:
            reliability = coverage_sums(batch, self.levels, self.unit)
        sums = {
            **for_story,
            **losses,
            **({} if ratios is None else ratios.sums(batch, self.buckets)),
            **self.cells.sums(batch, errors, self.buckets),
            **reliability,
            **label_sums(batch, self.buckets),
            **self.measured_buckets.sums(batch, gaps, "gap", measured),
            "score": np.asarray(batch.weights @ scores),
            "rows": np.array([len(batch), measured.sum()], np.float64),
        }
        return sums, np.c_[scores, realised]

    def report(self, sums: State, searched: Batch, measured: Batch, rng: Generator) -> Report:
        """`measured` is the sample's share of the measured rows."""
        (gap,) = estimates(sums, "gap")
        rows, measured_rows = sums["rows"]
        probe = self.probe
        few_outcomes = self.diagnostics.is_discrete or self.levels is not None
        independent = measured.time is None and measured.groups is None
        # A vector's quantiles do not say how its dimensions go together, so no simulation of them is exact.
        exact = few_outcomes and independent and (self.levels is None or measured.forecast.domain.is_number)
        # Otherwise simulation can only raise a p-value, so a large one needs none.
        simulate = measured_rows == len(measured) and (few_outcomes or gap.p_value < _WORTH_SIMULATING)
        p_value, detectable = tested(gap, probe.chance_gaps(measured, rng) if simulate else None, exact)
        if not gap.freedom:
            warn(
                "The measured rows are all of one group or one time, so no gap can be told from chance. Give more.",
                code="no-freedom",
            )
        if not gap.error:  # no row was off
            detectable = max(detectable, _MISSED_ROWS * (probe.largest or 1) / measured_rows)
        if self.levels is None:
            coverage = tuple[Coverage, ...]()
            reliability = self.diagnostics.reliability(sums)
        else:
            coverage, reliability = coverage_of(sums, self.levels, measured.names)
        losses = self.makers.findings(sums, rng)
        ratios = ratios_of(sums, rng)
        report = Report(
            gap=gap.value,
            interval=gap.interval,
            p_value=p_value,
            detectable=detectable,
            kind=measured.kind.name,
            unit=tuple(self.unit.tolist()) if measured.kind.has_size else (),
            rows=int(rows),
            searched_rows=len(searched),
            measured_rows=int(measured_rows),
            score=float(sums["score"] / sums["weight"]),
            score_name=measured.kind.score_name,
            witness=probe.story(sums) if isinstance(probe, Bets) else tell(probe, searched, measured, measured.names),
            losses=losses,
            ratios=ratios,
            ratios_of=self.diagnostics.decision if ratios else "",
            # The witness may see inside the cells, and a ceiling below the gap would mislead.
            ceiling=max(probe.ceiling(sums, self.buckets, independent), gap.value + gap.margin(0.95)),
            ceiling_over=f"{self.cells}, and the witness",
            reliability=reliability,
            coverage=coverage,
            bound=probe.witness.bound if isinstance(probe, Probe) else None,
            bound_over=probe.witness.bound_over if isinstance(probe, Probe) else "",
        )
        return with_labels(report, label_findings(sums, measured.names, self.buckets))
