"""Before a fit: which outcomes are wild, and which are possible."""

from collections.abc import Mapping

import numpy as np
from attrs import evolve
from numpy.random import Generator

from deccal.assembly.config import Outcome
from deccal.base.arrays import Array, Mask, any_along
from deccal.base.errors import ROW, ROWS, TOTAL, ConfigError, InputError, counted, listed, warn
from deccal.data.cases import Cases
from deccal.data.rows import Rows, count
from deccal.kinds import KINDS
from deccal.values.domain import Domain
from deccal.values.support import STRAY_SHARE, Support, infer_support

_MOST_WILD = 5
_NEIGHBOURS = 8
# A wild row lies this many times further out than the next, and this many spans of its neighbours beyond it.
_WILD_RATIO, _WILD_SPACINGS = 3, 20
_UNFORESEEN = 0.9  # the share of a wild row's size that its error makes up
_WIDENINGS, _STRAYS = 8, 100  # how often, and by how many rows, a support that the sample suggests is widened


def without_wild(rows: Rows[Cases], sample: Cases, rng: Generator) -> tuple[Rows[Cases], Cases]:
    """Leave out rows whose error stands far apart from all others, and whose outcome or forecast does too."""
    if not sample.kind.has_size or len(sample) < 4 * _NEIGHBOURS:
        return rows, sample
    middle = np.median(sample.outcomes, axis=0)

    def distances(block: Cases) -> Array:
        means = block.forecast.mean().reshape(block.outcomes.shape)
        return np.abs([block.outcomes - means, block.outcomes - middle, means - middle])

    fences = np.array([[_fence(column) for column in each.T] for each in distances(sample)])

    def wild(block: Cases) -> Mask:
        sizes = distances(block)
        error, outcome, forecast = sizes > fences[:, None]
        # A large series is not wild: there the forecast saw most of the size coming.
        return any_along(error & (outcome | forecast) & (sizes[0] > _UNFORESEEN * sizes[1:].max(axis=0)))

    strays = rows.update(lambda block: block.take(wild(block)))
    if (found := strays.draw(_MOST_WILD, rng)) is None:
        return rows, sample
    wild_rows = count(strays)
    others = "".join(f", and one with the outcome {y.squeeze()}" for y in found.outcomes[1:])
    warn(
        f"Left out {counted(wild_rows, 'wild row')}, whose outcome or forecast lies far beyond all others: "
        f"{ROW} (outcome {found.outcomes[0].squeeze()}){others}. Correct the data, "
        "or set outcome.keep_wild = true if it is real.",
        int(found.row[0]),
        code="wild-rows",
        role="outcomes",
        count=wild_rows,
    )
    return rows.update(lambda block: block.take(~wild(block))), sample.take(~wild(sample))


def _fence(distances: Array) -> float:
    """The distance beyond which a row is wild. It widens with the tail, so heavy tails are kept."""
    largest = np.sort(distances)[::-1][: _MOST_WILD + _NEIGHBOURS + 1]
    edges = largest[: _MOST_WILD + 1]
    fences = np.maximum(_WILD_RATIO * edges, edges + _WILD_SPACINGS * (edges - largest[_NEIGHBOURS:]))
    fences[largest[_NEIGHBOURS:] == 0] = np.inf  # among so few events, none can be called wild
    broken = np.flatnonzero(edges[:-1] > fences[1:])
    return float(fences[broken[-1] + 1 if len(broken) else 0])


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


def support_of(rows: Rows[Cases], sample: Cases, stated: Outcome, rng: Generator) -> Support | None:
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


def _inferred(rows: Rows[Cases], outcomes: Array, stated: Mapping[str, Array], rng: Generator) -> Support | None:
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


def _excluded(rows: Rows[Cases], support: Support) -> Rows[Cases]:
    return rows.update(lambda block: block.take(support.excludes(block.outcomes)))


def _outside(rows: Rows[Cases], support: Support, rng: Generator) -> Cases | None:
    return _excluded(rows, support).draw(_STRAYS, rng)
