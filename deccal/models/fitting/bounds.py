"""Which outcomes are possible: the bounds and step that the config states, and those that the rows suggest."""

from collections.abc import Mapping

import numpy as np
from attrs import evolve
from numpy.random import Generator

from deccal.assembly.config import Outcome
from deccal.core.arrays import Array, Indices, Mask
from deccal.core.breaches import FEWEST_BREACHES, Breach
from deccal.core.domain import Domain
from deccal.core.errors import ROW, ROWS, TOTAL, ConfigError, InputError, listed, warn
from deccal.core.kinds import KINDS
from deccal.core.support import STRAY_SHARE, Support, infer_support
from deccal.data.batch import Batch
from deccal.data.coding import Coding
from deccal.data.keyed import total_by
from deccal.data.rows import Rows, count

_WIDENINGS = 8  # how often a support that the sample suggests is widened
_STRAYS = 100  # and by how many rows
_ROWS_FOR_A_STRAY = 50  # among fewer, one negative outcome may well be usual


def stated_support(stated: Outcome, domain: Domain) -> Support | None:
    """The bounds and step that the config states, if any."""
    given = _given(stated)
    if given and not KINDS[domain.kind].has_size:
        raise ConfigError(f"outcome.{next(iter(given))} is for numbers and vectors. Leave it out for classes.")
    for key, value in given.items():
        if np.shape(value) not in ((), (domain.dimensions,)):
            raise ConfigError(f"outcome.{key} must be one number, or one for each of {domain.dimensions} dimensions.")
    zeros = np.zeros(domain.dimensions)
    support = evolve(
        Support(zeros - np.inf, zeros + np.inf, zeros), **{key: zeros + each for key, each in given.items()}
    )
    if (support.lower > support.upper).any() or not ((support.step >= 0) & np.isfinite(support.step)).all():
        raise ConfigError("outcome.lower must not be above outcome.upper, nor outcome.step below 0.")
    return support if given else None


def support_of(rows: Rows[Batch], sample: Batch, stated: Outcome, rng: Generator) -> Support | None:
    """What the config states, and for the rest what the calibration outcomes agree with."""
    support, given = stated_support(stated, sample.forecast.domain), _given(stated)
    if support is not None and (found := _outside(rows, _bounds(support), rng)) is not None:
        bounds = ", ".join(f"outcome.{key} = {value}" for key, value in given.items() if key != "step")
        message = f"The outcome {found.outcomes[0].squeeze()} in {ROW} breaks the config's {bounds}."
        raise InputError(
            f"{message} Correct one or the other.", int(found.row[0]), code="impossible-outcome", role="outcomes"
        )
    if stated.infer and sample.kind.has_size:
        support = _inferred(rows, sample.outcomes, {key: getattr(support, key) for key in given}, rng) or support
    if support is not None and (found := _outside(rows, support, rng)) is not None:
        warn(
            f"The outcome is off the step of {listed(support.step.tolist(), 4)} in {ROWS} of {TOTAL}, as is "
            f"{found.outcomes[0].squeeze()} in {ROW}. Results keep to the step; outcome.step = 0 would lift it.",
            int(found.row[0]),
            code="off-step",
            role="outcomes",
            count=count(_excluded(rows, support)),
            total=count(rows),
        )
    return support


def with_zero_floor(
    rows: Rows[Batch], coding: Coding, support: Support | None, stated: Outcome
) -> tuple[Support | None, Mask | None]:
    """Keep a floor of zero where negative outcomes are strays, such as returns, or belong to a minority of series.

    Gives the support, and in which dimensions each series is exempt from its floor: (series, d), or None if none is.
    """
    if support is None or not stated.infer or stated.lower is not None or np.isfinite(support.lower).all():
        return support, None

    def signs(block: Batch) -> tuple[Indices, Array]:
        outcomes = block.outcomes
        counts = np.stack([outcomes < 0, outcomes == 0, outcomes > 0], axis=1)
        return coding.series_places(block.series, len(block)), counts.astype(np.float64)

    counts = total_by(rows, signs, coding.series_count + 1)
    negatives, zeros, positives = counts.swapaxes(0, 1)
    sizes = counts.sum(axis=1)
    # Beside a mass at zero, rare negatives are another kind of event. Without one, they are the lower tail.
    are_strays = (negatives <= STRAY_SHARE * sizes) & (negatives <= zeros)
    is_signed = (negatives >= FEWEST_BREACHES) & ~are_strays
    other_rows = (sizes * ~is_signed).sum(axis=0)
    allowed = np.maximum(STRAY_SHARE * other_rows, other_rows >= _ROWS_FOR_A_STRAY)
    has_floor = (
        np.isinf(support.lower)
        & positives.any(axis=0)
        & (other_rows > sizes.sum(axis=0) / 2)
        & ((negatives * ~is_signed).sum(axis=0) <= allowed)
    )
    exempt = (is_signed & has_floor)[:-1]
    return evolve(support, lower=np.where(has_floor, 0.0, support.lower)), exempt if exempt.any() else None


def allowed_breaches(stated: Outcome) -> Breach:
    """Those that a support gives way to. What the config states never does."""
    allowed = Breach(0)
    if stated.lower is None:
        allowed |= Breach.BELOW | Breach.NEGATIVE
    if stated.upper is None:
        allowed |= Breach.ABOVE
    if stated.step is None:
        allowed |= Breach.OFF_STEP | Breach.FRACTIONAL
    return allowed


def _inferred(rows: Rows[Batch], outcomes: Array, stated: Mapping[str, Array], rng: Generator) -> Support | None:
    """What the sample's outcomes suggest, widened until the other rows agree."""
    for _ in range(_WIDENINGS):
        support = evolve(infer_support(outcomes), **stated)
        keeps_step = "step" in stated or count(_excluded(rows, support)) <= STRAY_SHARE * count(rows)
        if (found := _outside(rows, _bounds(support) if keeps_step else support, rng)) is None:
            return support
        outcomes = np.r_[outcomes, found.outcomes]
    return None


def _given(stated: Outcome) -> dict[str, float | tuple[float, ...]]:
    return {key: value for key in ("lower", "upper", "step") if (value := getattr(stated, key)) is not None}


def _bounds(support: Support) -> Support:
    return evolve(support, step=np.zeros_like(support.step))


def _excluded(rows: Rows[Batch], support: Support) -> Rows[Batch]:
    return rows.update(lambda block: block.take(support.excludes(block.outcomes)))


def _outside(rows: Rows[Batch], support: Support, rng: Generator) -> Batch | None:
    return _excluded(rows, support).draw(_STRAYS, rng)
