"""An audit, from the user's columns to a report."""

from collections.abc import Sequence
from copy import deepcopy
from functools import partial

import numpy as np
from attrs import evolve, frozen
from numpy.random import Generator

from deccal.assembly.assemble import Assembly, assemble
from deccal.assembly.config import ConfigLike
from deccal.assembly.registry import Registry
from deccal.core.arrays import Array, State, unit_of
from deccal.core.errors import BY, NAMES, InputError, counted, warn
from deccal.core.progress import Progress
from deccal.data.batch import Batch, in_memory, sample_of, usable
from deccal.data.by_value import by_counts, rows_by
from deccal.data.censoring import filled_rows
from deccal.data.coding import Coding, warn_of_lookalikes
from deccal.data.reading import read_batch
from deccal.data.rows import Rows
from deccal.deciding.losses import Loss
from deccal.engine.embedding import fit_space, space_of
from deccal.engine.rounds import Engine
from deccal.evaluation.auditing.ceiling import Cells
from deccal.evaluation.auditing.coverage import Bets, as_stated, levels_of
from deccal.evaluation.auditing.decisions import DecisionMakers
from deccal.evaluation.auditing.diagnostics import diagnostics_for
from deccal.evaluation.auditing.gap import Probe, holm
from deccal.evaluation.auditing.outside import outside_of
from deccal.evaluation.auditing.series import check_series
from deccal.evaluation.auditing.tally import Tally
from deccal.evaluation.bottom_line import bottom_line
from deccal.evaluation.decision_makers import default_makers, named_makers
from deccal.evaluation.evidence.split import DEGENERATE, Split
from deccal.evaluation.evidence.uncertainty import Buckets, Estimate, estimates
from deccal.evaluation.measures import measuring
from deccal.forecasts.forecast import Forecast
from deccal.forecasts.inner import atoms_of, check_loss, committed
from deccal.forecasts.ordering import warn_of_doubtful_order
from deccal.report.answer import furthest
from deccal.report.findings import Change, Story
from deccal.report.report import Report

_FEWEST_ROWS = 10
_OUTSIDE_LEVEL = 0.025  # of the test for a gap outside the kernel's coordinates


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

    Some rows are searched for that decision maker, and the gap is measured on the others.

    Args:
        forecast: n forecasts, raw or calibrated.
        outcomes: What happened: (n,) numbers or labels, or (n, d) vectors.
        losses: The decision makers to report on. By default newsvendors, or thresholds for classes.
        context: Columns on which a decision maker may also act.
        weights: How much each row counts.
        time: When each outcome occurred. Intervals allow for dependence in time.
        groups: Rows with one label may depend on each other. Intervals allow for that.
        by: Each value gets a report of its own, in `report.by`.
        series: Which thing each row is about. The audit then also looks for faults that average out across them.
        origin: When each forecast was made. Rows whose errors overlap are kept apart.
        censored: True where the outcome is at least the value given. It is then drawn from its forecast's part above.
        config: The components, as for `deccal.calibrate`.
        registry: Where the config's names are looked up.
        progress: Called with a few words at each step.

    Returns:
        The gap with its interval and p-value, and what each decision maker was promised and got.

    Example:
        >>> import numpy as np, deccal
        >>> sales = np.random.default_rng(0).normal(12, 1, 200)
        >>> deccal.audit(deccal.Point(np.full(200, 10.0)), sales).p_value < 0.05
        True
    """
    batch = read_batch(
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
    assembly = assemble(config, forecast.domain.kind, known, context=bool(batch.context), patching=False)
    rows, _, left_out = usable(in_memory(batch))
    return audit_rows(rows, losses, assembly, known, progress, left_out, batch)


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
    rng = np.random.default_rng(assembly.seed)
    rows = filled_rows(rows)
    sample = sample_of(rows, rng)
    Coding.of(rows, sample).warn_of_lookalikes()
    domain = sample.forecast.domain
    warn_of_doubtful_order(sample.forecast)
    forecasts = [atoms_of(each) for each in (sample.forecast, sample.before) if each is not None]
    space = space_of(assembly, domain, fit_space(assembly, sample.outcomes, sample.weights, forecasts, rng))
    named, rivals = _decision_makers(losses, sample, registry, whole)
    unit = unit_of(sample.outcomes, sample.weights)
    by_side = [named if whole is None else _committed(named, _side(side, whole)) for side in range(len(forecasts))]
    del forecasts  # they may be large
    is_stated = isinstance(losses, Loss) or len(losses) > 0
    auditor = _Auditor(Engine(assembly, space), by_side, rivals, unit, progress or (lambda _: None), is_stated)
    report = auditor.report(rows, sample, pooled=True)
    if report is None:
        raise InputError(
            f"An audit searches some rows and measures on others, and {counted(len(sample), 'row')} cannot be split "
            f"so. It takes at least {_FEWEST_ROWS}."
        )
    report = evolve(report, left_out=left_out)
    if sample.by is None:
        return _corrected(report, {})
    found = {}
    keys = by_counts(rows)
    warn_of_lookalikes(keys, BY, "by")
    for key in keys:
        own = rows_by(rows, key)
        found[key] = auditor.report(own, sample_of(own, rng))
    skipped = [key for key, each in found.items() if each is None]
    if skipped:
        message = f"These values of {BY} have too few rows for an audit of their own: {NAMES}."
        warn(message, code="too-few-rows", role="by", names=tuple(skipped))
    return _corrected(report, {key: each for key, each in found.items() if each is not None})


def _decision_makers(
    losses: Loss | Sequence[Loss], sample: Batch, registry: Registry, whole: Batch | None
) -> tuple[list[Loss], list[Loss]]:
    """The losses to report on, and further rivals for their type regret."""
    panel = default_makers(registry, sample)
    named = named_makers(losses, sample)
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
    p_values = [each.p_value for each in reports]
    check = pooled.series
    if check is None or check.p_value is None:
        first, *rest = holm(p_values)
    else:
        first, *rest, across = holm([*p_values, check.p_value])
        check = evolve(check, p_value=across)
        pooled = evolve(pooled, series=check)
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
    line = pooled.bottom_line
    if line is not None and check is None:
        found = {key for key, each in parts.items() if each.miscalibrated}
        line = evolve(line, series=tuple(evolve(each, stands_out=each.name in found) for each in line.series))
    return evolve(pooled, p_value=min([first, *rest]), by=parts, before=before, bottom_line=line)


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


def _side(side: int, batch: Batch) -> Batch:
    """Side 0 is the rows as they are. If a model is audited, side 1 is the same rows with the raw forecast."""
    if side and batch.before is not None:
        return evolve(batch, forecast=batch.before, before=None)
    return batch.take(slice(None))  # what a calibrated forecast keeps goes with this copy


@frozen(eq=False)
class _Auditor:
    """What every report of one audit shares, so that their figures can be compared."""

    engine: Engine
    named: Sequence[Sequence[Loss]]  # for each side
    rivals: Sequence[Loss]
    unit: Array
    progress: Progress
    is_stated: bool  # whether the user named the losses

    def report(self, rows: Rows[Batch], sample: Batch, pooled: bool = False) -> Report | None:
        if len(sample) < _FEWEST_ROWS:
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
            found = [tally.sums(_side(side, block)) for side, tally in enumerate(tallies)]
            total = {f"{side}/{name}": each for side, (own, _) in enumerate(found) for name, each in own.items()}
            return {**total, **tallies[0].buckets.sums(block, found[0][1] - found[-1][1], "change")}

        self.progress("measuring")
        total = rows.total(sums)
        reports = []
        for side, (tally, searched, measured) in enumerate(sides):
            own = {name[2:]: each for name, each in total.items() if name.startswith(f"{side}/")}
            report = tally.report(own, searched, measured, deepcopy(rng))
            if tally.levels is None:
                report = _with_outside(report, outside_of(self.engine, _side(side, sample), tally.cells, deepcopy(rng)))
            if pooled and sample.series is not None:
                self.progress("comparing the series")
                events = tally.diagnostics.events(tally.levels, self.unit)
                report = evolve(report, series=check_series(rows, partial(_side, side), sample, events))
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
            how = measuring(_side(0, sample), loss, self.is_stated, tallies[-1].levels)
            if how is None:
                return reports
            line = bottom_line(rows, partial(_side, side), how, tallies[side].buckets, _named_series(report, sample))
            line = evolve(line, is_filled_in=line.is_stated and bool(report.coverage))
            if place is not None and line.measure == "cost":  # its band allows for the choice, and for long tails
                line = evolve(line, interval=report.losses[place].band)
            found.append(evolve(report, bottom_line=line))
        return found

    def _tally(
        self, rows: Rows[Batch], sample: Batch, side: int, split: Split, rng: Generator
    ) -> tuple[Tally, Batch, Batch]:
        """One side's tally, and the sample's searched and measured rows as its witness sees them."""
        view = partial(_side, side)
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
