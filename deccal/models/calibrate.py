"""From past forecasts and outcomes to a model."""

import numpy as np

from deccal.assembly.assemble import Assembly, assemble
from deccal.assembly.config import ConfigLike
from deccal.assembly.registry import Registry
from deccal.base.arrays import Array, State, unit_of
from deccal.base.errors import BY, NAMES, warn
from deccal.base.progress import Progress
from deccal.data.cases import Cases, by_counts, in_memory, read_cases, rows_by, sample_of, usable
from deccal.data.rows import Rows
from deccal.evidence.heldout import Fold, HeldOut
from deccal.fitting.fit import fit
from deccal.fitting.fitted import Fitted
from deccal.fitting.summary import FEWEST_ROWS
from deccal.forecasts.forecast import Forecast
from deccal.forecasts.inner import atoms_of
from deccal.models.contents import Contents
from deccal.models.fingerprint import Fingerprint
from deccal.models.model import Model


def calibrate(
    forecast: Forecast,
    outcomes: object,
    *,
    context: object = None,
    weights: object = None,
    time: object = None,
    groups: object = None,
    by: object = None,
    config: ConfigLike = None,
    registry: Registry | None = None,
    progress: Progress | None = None,
) -> Model:
    """Learn to repair a forecast, from its past values and their outcomes.

    Args:
        forecast: The past forecasts.
        outcomes: What happened: (n,) numbers or labels, or (n, d) vectors.
        context: A table of columns, numeric or categorical, that the repair may depend on.
        weights: How much each row counts.
        time: When each outcome occurred. Every choice is then tested on later rows.
        groups: Labels of related rows, which are never split between training and testing.
        by: Labels of series, each of which gets a fit of its own.
        config: A `Config`, a mapping of the same shape, or the path of a TOML file.
        registry: Where the config's names are looked up; by default, the installed plugins.
        progress: Called with a few words at each step.
    """
    cases = read_cases(forecast, outcomes, context=context, weights=weights, time=time, groups=groups, by=by)
    assembly = assemble(config, forecast.domain.kind, registry or Registry(), context=bool(cases.context))
    return calibrate_rows(in_memory(cases), assembly, progress)


def calibrate_rows(rows: Rows[Cases], assembly: Assembly, progress: Progress | None) -> Model:
    tell = progress or (lambda _: None)
    rows, _, _ = usable(rows)
    pooled = fit(rows, assembly, tell)
    if pooled.summary.stop in ("too-few-rows", "out-of-rows") or (
        pooled.summary.stop == "max" and assembly.rounds.stop == "gap"
    ):
        warn(pooled.summary.reason, code=pooled.summary.stop)
    sample = sample_of(rows, np.random.default_rng(0))
    by = None if sample.by is None else _fits_by(rows, pooled, tell)
    mix = None if sample.kind.has_size else _mix(rows)
    return Model(Contents(pooled, by, tuple(sample.context), mix, Fingerprint.of(rows, sample), sample.layout))


def _fits_by(rows: Rows[Cases], pooled: Fitted, tell: Progress) -> dict[str, Fitted]:
    fits, few = {}, []
    for key, count in by_counts(rows).items():
        own, fitted = rows_by(rows, key), None
        if count >= FEWEST_ROWS:
            fitted = fit(own, pooled.assembly, lambda step, key=key: tell(f"{key}: {step}"))  # type: ignore[misc]
        if fitted is None or fitted.summary.stop == "too-few-rows" or (not fitted.started and _helps(pooled, own)):
            few.append(key)
        else:
            fits[key] = fitted
    if few:
        message = f"These values of {BY} have too few rows for a fit of their own, and get the pooled fit: {NAMES}."
        warn(message, code="too-few-rows", role="by", names=tuple(few))
    return fits


def _helps(pooled: Fitted, rows: Rows[Cases]) -> bool:
    """Whether the pooled fit clearly improves rows that were too few to show a gain by themselves."""
    if not pooled.summary.changed:
        return False
    sample = sample_of(rows, np.random.default_rng(0))
    raw, unit = atoms_of(sample.forecast), unit_of(sample.outcomes, sample.weights)
    before, after = (
        sample.kind.score(each, sample.outcomes, unit) for each in (raw, pooled.predict(raw, sample.context))
    )
    everything = Fold(np.zeros(0, np.intp), np.arange(len(sample)))
    return HeldOut(sample, [everything], unit).clearly_better(before, after)


def _mix(rows: Rows[Cases]) -> Array:
    """Each class's share. One row's worth of the mean forecast is added, so that no share is zero."""

    def sums(block: Cases) -> State:
        forecast = block.forecast.probabilities()
        seen = np.bincount(block.outcomes[:, 0].astype(np.intp), block.weights, forecast.shape[1])
        return {"seen": np.asarray(seen, np.float64), "said": block.weights @ forecast, "rows": np.array(len(block))}

    total = rows.total(sums)
    shares = total["seen"] + total["said"] / total["rows"] + 1e-12 * total["seen"].sum()
    return np.asarray(shares / shares.sum())
