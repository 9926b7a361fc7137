"""Before a fit: which outcomes are wild, and which are possible."""

import numpy as np
from attrs import evolve
from numpy.random import Generator

from deccal.assembly.config import Outcome
from deccal.base.arrays import Array, Mask, any_along, first
from deccal.base.errors import ROW, ConfigError, InputError, counted, warn
from deccal.data.cases import Cases
from deccal.data.rows import Rows, count
from deccal.values.support import Support, infer_support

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


def support_of(rows: Rows[Cases], sample: Cases, stated: Outcome, rng: Generator) -> Support | None:
    """What the config states, and for the rest what every calibration outcome agrees with."""
    domain = sample.forecast.domain
    given = {key: value for key in ("lower", "upper", "step") if (value := getattr(stated, key)) is not None}
    if not sample.kind.has_size:
        if given:
            raise ConfigError(f"outcome.{next(iter(given))} is for numbers and vectors. Leave it out for classes.")
        return None
    for key, value in given.items():
        if np.shape(value) not in ((), (domain.dimensions,)):
            raise ConfigError(f"outcome.{key} must be one number, or one for each of {domain.dimensions} dimensions.")
    free = np.full(domain.dimensions, np.inf)
    arrays = {key: np.zeros(domain.dimensions) + value for key, value in given.items()}
    support = evolve(Support(-free, free, np.zeros(domain.dimensions)), **arrays)
    if (support.lower > support.upper).any() or not ((support.step >= 0) & np.isfinite(support.step)).all():
        raise ConfigError("outcome.lower must not be above outcome.upper, nor outcome.step below 0.")
    if (found := _outside(rows, support, rng)) is not None:
        row = int(found.row[first(support.excludes(found.outcomes))])
        raise InputError(
            f"The outcome {found.outcomes[0].squeeze()} in {ROW} breaks the config's "
            f"{', '.join(f'outcome.{key} = {value}' for key, value in given.items())}. Correct one or the other.",
            row,
            code="impossible-outcome",
            role="outcomes",
        )
    if not stated.infer:
        return support if given else None
    outcomes = sample.outcomes
    for _ in range(_WIDENINGS):
        inferred = evolve(infer_support(outcomes), **arrays)
        if (found := _outside(rows, inferred, rng)) is None:
            return inferred
        outcomes = np.r_[outcomes, found.outcomes]
    return support


def _outside(rows: Rows[Cases], support: Support, rng: Generator) -> Cases | None:
    return rows.update(lambda block: block.take(support.excludes(block.outcomes))).draw(_STRAYS, rng)
