"""The report on one set of rows. If a model is audited, the raw forecast is measured beside it."""

from collections.abc import Sequence
from copy import deepcopy
from functools import partial

import numpy as np
from attrs import evolve, frozen
from numpy.random import Generator

from deccal.core.arrays import Array, State
from deccal.core.errors import warn
from deccal.core.progress import Progress
from deccal.data.batch import Batch
from deccal.data.rows import Rows
from deccal.deciding.losses import Loss
from deccal.engine.rounds import Engine
from deccal.evaluation.auditing.ceiling import Cells
from deccal.evaluation.auditing.coverage import Bets, as_stated, levels_of
from deccal.evaluation.auditing.decisions import DecisionMakers
from deccal.evaluation.auditing.diagnostics import diagnostics_for
from deccal.evaluation.auditing.gap import Probe
from deccal.evaluation.auditing.outside import outside_of
from deccal.evaluation.auditing.series import check_series
from deccal.evaluation.auditing.tally import Tally
from deccal.evaluation.bottom_line import bottom_line
from deccal.evaluation.evidence.split import DEGENERATE, Split
from deccal.evaluation.evidence.uncertainty import Buckets, Estimate, estimates
from deccal.evaluation.measures import measuring
from deccal.report.answer import furthest
from deccal.report.findings import Change
from deccal.report.report import Report

FEWEST_ROWS = 10
_OUTSIDE_LEVEL = 0.025  # of the test for a gap outside the kernel's coordinates


@frozen(eq=False)
class Examiner:
    """What every report of one audit shares, so that their figures can be compared."""

    engine: Engine
    named: Sequence[Sequence[Loss]]  # for each side
    rivals: Sequence[Loss]
    unit: Array
    progress: Progress
    is_stated: bool  # whether the user named the losses

    def report(self, rows: Rows[Batch], sample: Batch, pooled: bool = False) -> Report | None:
        if len(sample) < FEWEST_ROWS:
            return None
        rng = np.random.default_rng(self.engine.assembly.seed)
        caveats = []
        for role, is_degenerate, without in DEGENERATE:
            if is_degenerate(sample, deepcopy(rng)):
                rows = rows.update(without)
                sample = without(sample)
                caveats.append(role)
        split = Split.of(sample, rng)
        if split is None:
            return None
        self.progress("searching for a witness")
        # Both sides draw the same numbers, so an unchanged forecast gets the same figures.
        sides = [self._tally(rows, sample, side, split, deepcopy(rng)) for side in range(len(self.named))]
        tallies = [tally for tally, _, _ in sides]

        def sums(block: Batch) -> State:
            found = [tally.sums(on_side(side, block)) for side, tally in enumerate(tallies)]
            total = {f"{side}/{name}": each for side, (own, _) in enumerate(found) for name, each in own.items()}
            return {**total, **tallies[0].buckets.sums(block, found[0][1] - found[-1][1], "change")}

        self.progress("measuring")
        total = rows.total(sums)
        reports = []
        for side, (tally, searched, measured) in enumerate(sides):
            own = {name[2:]: each for name, each in total.items() if name.startswith(f"{side}/")}
            report = tally.report(own, searched, measured, deepcopy(rng))
            if tally.levels is None:
                report = _with_outside(
                    report, outside_of(self.engine, on_side(side, sample), tally.cells, deepcopy(rng))
                )
            if pooled and sample.series is not None:
                self.progress("comparing the series")
                events = tally.diagnostics.events(tally.levels, self.unit)
                report = evolve(report, series=check_series(rows, partial(on_side, side), sample, events))
            reports.append(evolve(report, too_few=tuple(caveats)))
        reports = self._with_bottom_lines(reports, tallies, rows, sample)
        if sample.before is None:
            return reports[0]
        score_change, *changes = (Change(each.value, each.interval) for each in estimates(total, "change"))
        losses = tuple(evolve(each, change=change) for each, change in zip(reports[0].losses, changes, strict=True))
        return evolve(reports[0], before=reports[1], score_change=score_change, losses=losses)

    def _with_bottom_lines(
        self, reports: list[Report], tallies: Sequence[Tally], rows: Rows[Batch], sample: Batch
    ) -> list[Report]:
        """Both sides are measured alike: for the decision maker who is furthest off on the first."""
        losses = reports[0].losses
        place = losses.index(furthest(reports[0])) if losses else None
        found = []
        for side, report in enumerate(reports):
            loss = None if place is None else self.named[side][place]
            how = measuring(on_side(0, sample), loss, self.is_stated, tallies[-1].levels)
            if how is None:
                return reports
            line = bottom_line(rows, partial(on_side, side), how, tallies[side].buckets, _named_series(report, sample))
            line = evolve(line, is_filled_in=line.is_stated and bool(report.coverage))
            if place is not None and line.measure == "cost":  # its band allows for the choice, and for long tails
                line = evolve(line, interval=report.losses[place].band)
            found.append(evolve(report, bottom_line=line))
        return found

    def _tally(
        self, rows: Rows[Batch], sample: Batch, side: int, split: Split, rng: Generator
    ) -> tuple[Tally, Batch, Batch]:
        """One side's tally, and the sample's searched and measured rows as its witness sees them."""
        view = partial(on_side, side)
        levels = levels_of(rows, view)
        seen = view(sample) if levels is None else as_stated(rows, view, sample, levels)
        searched = seen.take(split.searched(seen))
        measured = seen.take(split.measured(seen))
        probe = Probe.search(self.engine, searched, rng) if levels is None else Bets.search(searched, levels, self.unit)
        makers = DecisionMakers.of(self.named[side], self.rivals, view(sample))
        diagnostics = diagnostics_for(sample)
        tally = Tally(
            split=split,
            probe=probe,
            levels=levels,
            makers=makers,
            cells=Cells.of(view(sample), diagnostics, self.unit),
            diagnostics=diagnostics,
            unit=self.unit,
            buckets=Buckets.over(sample.time),
            measured_buckets=Buckets.over(measured.time),
        )
        return tally, searched, measured


def on_side(side: int, batch: Batch) -> Batch:
    """Side 0 is the rows as they are. If a model is audited, side 1 is the same rows with the raw forecast."""
    if side and batch.before is not None:
        return evolve(batch, forecast=batch.before, before=None)
    return batch.take(slice(None))  # what a calibrated forecast keeps goes with this copy


def _named_series(report: Report, sample: Batch) -> set[str]:
    """Those that stand out. Any value of `by` may, which is known only once all have been audited."""
    if report.series is not None:
        return {each.name for each in report.series.worst if each.stands_out}
    return set() if sample.series is not None or sample.by is None else set(sample.by.tolist())


def _with_outside(report: Report, squared: Estimate | None) -> Report:
    """Allow for the losses that the coordinates do not hold, and warn if they are clearly misled enough to matter."""
    if squared is None:
        return report
    outside, most = np.sqrt(np.maximum([squared.value, squared.value + squared.margin(0.95)], 0)).tolist()
    if squared.p_value < _OUTSIDE_LEVEL and outside > max(report.detectable, report.gap / 2):
        warn(
            f"The search saw a gap of {report.gap:.2g}, and losses outside the kernel's coordinates have one of about "
            f"{outside:.2g}. Raise feature_map.rank to search those too.",
            code="outside-coordinates",
        )
    return evolve(report, outside=outside, ceiling=float(np.hypot(report.ceiling, most)))
