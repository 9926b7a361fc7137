"""An audit, from the user's columns to a report."""

from collections.abc import Sequence

import numpy as np
from attrs import evolve

from deccal.assembly.assemble import Assembly, assemble
from deccal.assembly.config import ConfigLike
from deccal.assembly.registry import Registry
from deccal.core.arrays import unit_of
from deccal.core.errors import BY, NAMES, InputError, counted, warn
from deccal.core.progress import Progress
from deccal.core.threads import one_blas_thread
from deccal.data.batch import Batch, in_memory, sample_of, usable
from deccal.data.by_value import by_counts, rows_by
from deccal.data.censoring import filled_rows
from deccal.data.coding import Coding, warn_of_lookalikes
from deccal.data.reading import read_batch
from deccal.data.rows import Rows
from deccal.deciding.losses import Loss
from deccal.engine.embedding import fit_space, space_of
from deccal.engine.rounds import Engine
from deccal.evaluation.auditing.examining import FEWEST_ROWS, Examiner, on_side
from deccal.evaluation.auditing.multiplicity import with_corrected_p_values
from deccal.evaluation.decision_makers import default_makers, named_makers
from deccal.forecasts.forecast import Forecast
from deccal.forecasts.inner import atoms_of, check_loss, committed
from deccal.forecasts.ordering import warn_of_doubtful_order
from deccal.report.report import Report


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


@one_blas_thread()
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
    by_side = [named if whole is None else _committed(named, on_side(side, whole)) for side in range(len(forecasts))]
    del forecasts  # they may be large
    is_stated = isinstance(losses, Loss) or len(losses) > 0
    examiner = Examiner(Engine(assembly, space), by_side, rivals, unit, progress or (lambda _: None), is_stated)
    report = examiner.report(rows, sample, pooled=True)
    if report is None:
        raise InputError(
            f"An audit searches some rows and measures on others, and {counted(len(sample), 'row')} cannot be split "
            f"so. It takes at least {FEWEST_ROWS}."
        )
    report = evolve(report, left_out=left_out)
    if sample.by is None:
        return with_corrected_p_values(report, {})
    found = {}
    keys = by_counts(rows)
    warn_of_lookalikes(keys, BY, "by")
    for key in keys:
        own = rows_by(rows, key)
        found[key] = examiner.report(own, sample_of(own, rng))
    skipped = [key for key, each in found.items() if each is None]
    if skipped:
        message = f"These values of {BY} have too few rows for an audit of their own: {NAMES}."
        warn(message, code="too-few-rows", role="by", names=tuple(skipped))
    return with_corrected_p_values(report, {key: each for key, each in found.items() if each is not None})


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
