"""An audit, from the user's columns to a report."""

from collections.abc import Sequence
from copy import deepcopy
from functools import partial

import numpy as np
from attrs import evolve, frozen
from numpy.random import Generator

from deccal.assembly.assemble import Assembly, assemble
from deccal.assembly.config import ConfigLike, default_panel
from deccal.assembly.losses import loss as named_loss
from deccal.assembly.registry import Registry
from deccal.core.arrays import Array, State, unit_of
from deccal.core.errors import BY, NAMES, InputError, counted, warn
from deccal.core.progress import Progress
from deccal.data.batch import Batch, by_counts, in_memory, read_batch, rows_by, sample_of, usable
from deccal.data.censoring import filled_rows
from deccal.data.rows import Rows
from deccal.deciding.losses import Loss, members_of
from deccal.engine.embedding import fit_space, space_of
from deccal.engine.rounds import Engine
from deccal.evaluation.auditing.ceiling import Cells
from deccal.evaluation.auditing.coverage import Bets, as_stated, levels_of
from deccal.evaluation.auditing.decisions import DecisionMakers
from deccal.evaluation.auditing.gap import Probe, holm
from deccal.evaluation.auditing.outside import outside_of
from deccal.evaluation.auditing.reliability import curves_of
from deccal.evaluation.auditing.series import check_series, events_for
from deccal.evaluation.auditing.tally import Tally
from deccal.evaluation.evidence.split import DEGENERATE, Split
from deccal.evaluation.evidence.uncertainty import Buckets, Estimate, estimates
from deccal.forecasts.forecast import Forecast
from deccal.forecasts.inner import atoms_of, check_loss, committed, typical_outcomes
from deccal.report.findings import Change, Story
from deccal.report.report import Report

_FEWEST_ROWS = 10
_PANEL_MEMBERS = 30
_CLEARLY = 0.025


def audit(
    forecast: Forecast,
    outcomes: object,
    losses: Loss | Sequence[Loss] = (),
    *,
    context: object = None,
    weights: object = None,
    time: object = None,
    groups: object = None,
    by: object = None,
    series: object = None,
    origin: object = None,
    censored: object = None,
    config: ConfigLike = None,
    registry: Registry | None = None,
    progress: Progress | None = None,
) -> Report:
    """Find the decision maker whom a forecast misleads most, and measure by how much.

    The forecast may be raw or calibrated, and the arguments are those of `deccal.calibrate`. `losses` are decision
    makers to report on: by default newsvendors, or thresholds for classes. A decision maker may also act on the
    `context`. Intervals allow for `groups` and `time`. Each value of `by` gets a report of its own, in `report.by`.
    With `series`, the audit also looks for faults that average out across them, and with `origin` it keeps apart
    rows whose errors overlap. A `censored` outcome is drawn from its own forecast's part above the value seen.
    """
    cases = read_batch(
        forecast,
        outcomes,
        context=context,
        weights=weights,
        time=time,
        groups=groups,
        by=by,
        series=series,
        origin=origin,
        censored=censored,
    )
    known = registry or Registry()
    assembly = assemble(config, forecast.domain.kind, known, context=bool(cases.context), patching=False)
    rows, _, left_out = usable(in_memory(cases))
    return audit_rows(rows, losses, assembly, known, progress, left_out, cases)


def audit_rows(
    rows: Rows[Batch],
    losses: Loss | Sequence[Loss],
    assembly: Assembly,
    registry: Registry,
    progress: Progress | None,
    left_out: int,
    whole: Batch | None = None,
) -> Report:
    """Audit usable rows. `whole` is the table that they came from, if it is in memory."""
    rng, rows = np.random.default_rng(assembly.seed), filled_rows(rows)
    sample = sample_of(rows, rng)
    domain = sample.forecast.domain
    forecasts = [atoms_of(each) for each in (sample.forecast, sample.before) if each is not None]
    space = space_of(assembly, domain, fit_space(assembly, sample.outcomes, sample.weights, forecasts, rng))
    named, rivals = _decision_makers(losses, sample, registry, whole)
    unit = unit_of(sample.outcomes, sample.weights)
    by_side = (
        [named] * 2 if whole is None else [_committed(named, _side(side, whole)) for side in range(len(forecasts))]
    )
    auditor = _Auditor(Engine(assembly, space), by_side, rivals, unit, progress or (lambda _: None))
    if (report := auditor.report(rows, sample, pooled=True)) is None:
        raise InputError(
            f"An audit searches some rows and measures on others, and {counted(len(sample), 'row')} cannot be split "
            f"so. It takes at least {_FEWEST_ROWS}."
        )
    report = evolve(report, left_out=left_out)
    if sample.by is None:
        return _corrected(report, {})
    found = {key: auditor.report(own := rows_by(rows, key), sample_of(own, rng)) for key in by_counts(rows)}
    if skipped := [key for key, each in found.items() if each is None]:
        message = f"These values of {BY} have too few rows for an audit of their own: {NAMES}."
        warn(message, code="too-few-rows", role="by", names=tuple(skipped))
    return _corrected(report, {key: each for key, each in found.items() if each is not None})


def _decision_makers(
    losses: Loss | Sequence[Loss], sample: Batch, registry: Registry, whole: Batch | None
) -> tuple[list[Loss], list[Loss]]:
    """The losses to report on, and further rivals for their type regret."""
    domain = sample.forecast.domain

    def points() -> Array:
        return sample.outcomes if sample.kind.has_size else typical_outcomes(sample.forecast)

    families = [name for name in default_panel(domain.kind) if name in registry.loss_families]
    panel = [each for name in families for each in named_loss(name, registry=registry).members(domain, points)]
    panel = panel[:: -(-len(panel) // _PANEL_MEMBERS) or 1]
    named = members_of(losses, domain, points)
    if whole is not None:
        for member in named:
            check_loss(whole.forecast, member)
    return (named, panel) if named else (panel, [])


def _committed(losses: Sequence[Loss], whole: Batch) -> list[Loss]:
    """Rows that share a budget are decided together, before they are taken apart."""
    return [committed(whole.forecast, each) for each in losses]


def _corrected(pooled: Report, by: dict[str, Report]) -> Report:
    """Correct the p-values for their number. The whole is miscalibrated if any part is."""
    reports = [pooled, *by.values()]
    p_values, check = [each.p_value for each in reports], pooled.series
    if check is None or check.p_value is None:
        first, *rest = holm(p_values)
    else:
        first, *rest, across = holm([*p_values, check.p_value])
        pooled = evolve(pooled, series=(check := evolve(check, p_value=across)))
        if check.found and across < first:  # the verdict rests on the series, so the story is of the worst
            worst = check.worst[0]
            story = Story(
                f"the series is {worst.name}", worst.rows / pooled.rows, worst.event, worst.promised, worst.happened
            )
            pooled = evolve(pooled, witness=story)
        first = min(first, across)
    befores = [each.before for each in reports if each.before is not None]
    before = _corrected(befores[0], dict(zip(by, befores[1:], strict=True))) if befores else None
    parts = {
        key: evolve(each, p_value=p_value, before=before and before.by[key])
        for (key, each), p_value in zip(by.items(), rest, strict=True)
    }
    return evolve(pooled, p_value=min([first, *rest]), by=parts, before=before)


def _with_outside(report: Report, squared: Estimate | None) -> Report:
    """Allow for the losses that the coordinates do not hold, and warn if they are clearly misled enough to matter."""
    if squared is None:
        return report
    outside, most = np.sqrt(np.maximum([squared.value, squared.value + squared.margin(0.95)], 0)).tolist()
    if squared.p_value < _CLEARLY and outside > max(report.detectable, report.gap / 2):
        warn(
            f"The search saw a gap of {report.gap:.2g}, and losses outside the kernel's coordinates have one of about "
            f"{outside:.2g}. Raise feature_map.rank to search those too.",
            code="outside-coordinates",
        )
    return evolve(report, outside=outside, ceiling=float(np.hypot(report.ceiling, most)))


def _side(side: int, cases: Batch) -> Batch:
    """Side 0 is the rows as they are. If a model is audited, side 1 is the same rows with the raw forecast."""
    if side and cases.before is not None:
        return evolve(cases, forecast=cases.before, before=None)
    return cases.take(slice(None))  # what a calibrated forecast keeps goes with this copy


@frozen(eq=False)
class _Auditor:
    """What every report of one audit shares, so that their figures can be compared."""

    engine: Engine
    named: Sequence[Sequence[Loss]]  # for each side
    rivals: Sequence[Loss]
    unit: Array
    progress: Progress

    def report(self, rows: Rows[Batch], sample: Batch, pooled: bool = False) -> Report | None:
        if len(sample) < _FEWEST_ROWS:
            return None
        rng, caveats = np.random.default_rng(self.engine.assembly.seed), []
        for role, is_degenerate, without in DEGENERATE:
            if is_degenerate(sample, deepcopy(rng)):
                rows, sample = rows.update(without), without(sample)
                caveats.append(role)
        if (split := Split.of(sample, rng)) is None:
            return None
        self.progress("searching for a witness")
        # Both sides draw the same numbers, so an unchanged forecast gets the same figures.
        sides = [
            self._tally(rows, sample, side, split, deepcopy(rng)) for side in range(1 + (sample.before is not None))
        ]
        tallies = [tally for tally, _, _ in sides]

        def sums(block: Batch) -> State:
            found = [tally.sums(_side(side, block)) for side, tally in enumerate(tallies)]
            total = {f"{side}/{name}": each for side, (own, _) in enumerate(found) for name, each in own.items()}
            return {**total, **tallies[0].buckets.sums(block, found[0][1] - found[-1][1], "change")}

        self.progress("measuring")
        total, reports = rows.total(sums), []
        for side, (tally, searched, measured) in enumerate(sides):
            own = {name[2:]: each for name, each in total.items() if name.startswith(f"{side}/")}
            report = tally.report(own, searched, measured, deepcopy(rng))
            if tally.levels is None:
                report = _with_outside(report, outside_of(self.engine, _side(side, sample), tally.cells, deepcopy(rng)))
            if pooled and sample.series is not None:
                self.progress("comparing the series")
                events = events_for(sample, tally.curves, tally.levels, self.unit)
                report = evolve(report, series=check_series(rows, partial(_side, side), sample, events))
            reports.append(evolve(report, too_few=tuple(caveats)))
        if sample.before is None:
            return reports[0]
        score_change, *changes = (Change(each.value, each.interval) for each in estimates(total, "change"))
        losses = tuple(evolve(each, change=change) for each, change in zip(reports[0].losses, changes, strict=True))
        return evolve(reports[0], before=reports[1], score_change=score_change, losses=losses)

    def _tally(
        self, rows: Rows[Batch], sample: Batch, side: int, split: Split, rng: Generator
    ) -> tuple[Tally, Batch, Batch]:
        """One side's tally, and the sample's searched and measured rows as its witness sees them."""
        view = partial(_side, side)
        levels = levels_of(rows, view)
        seen = view(sample) if levels is None else as_stated(rows, view, sample, levels)
        searched, measured = seen.take(split.searched(seen)), seen.take(split.measured(seen))
        probe = Probe.search(self.engine, searched, rng) if levels is None else Bets.search(searched, levels, self.unit)
        makers = DecisionMakers.of(self.named[side], self.rivals, view(sample))
        buckets = Buckets.over(sample.time), Buckets.over(measured.time)
        cells = Cells.of(view(sample), self.unit)
        return Tally(split, probe, levels, makers, cells, curves_of(sample), self.unit, *buckets), searched, measured
