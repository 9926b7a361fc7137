"""A changed class mix, on the assumption that each class's forecasts look as they did."""

from collections.abc import Callable, Iterable, Mapping
from typing import Literal

import numpy as np

from deccal.core import inputs
from deccal.core.arrays import Array
from deccal.core.domain import Domain, label_key
from deccal.core.errors import InputError, listed, nearest, warn

_STEPS = 2000
_PRIOR_ROWS = 10  # of the calibration mix, or a few rows would make one class certain


def stated_mix(prevalence: Mapping[object, float] | Literal["estimate"], domain: Domain) -> Array:
    """`{class: share}` in the order of the domain's classes: (K,)."""
    if isinstance(prevalence, str) or not hasattr(prevalence, "items"):
        raise InputError(f'prevalence must be {{class: share}} or "estimate", not {prevalence!r:.60}.')
    given = {label_key(label): share for label, share in prevalence.items()}
    keys = [label_key(label) for label in domain.classes]
    unknown = [key for key in given if key not in keys]
    if unknown:
        raise InputError(
            f"prevalence names {unknown[0]!r}, which is no class.{nearest(unknown[0], keys)} "
            f"The classes are {listed(domain.classes)}."
        )
    absent = [label for label, key in zip(domain.classes, keys, strict=True) if key not in given]
    if absent:
        raise InputError(f"prevalence leaves out {listed(absent)}. Give every class its share.")
    shares = inputs.numbers([given[key] for key in keys], "The shares in prevalence")
    if not ((shares >= 0).all() and abs(shares.sum() - 1) <= 0.02):
        raise InputError(f"The shares in prevalence must be 0 or more and sum to 1, not {listed(shares.tolist())}.")
    return np.asarray(np.maximum(shares / shares.sum(), 1e-12))


def estimated_mix(calibrated: Array, mix: Array) -> Array:
    """The mix that makes (n, K) probabilities, calibrated under `mix`, most likely: by EM (Saerens et al., 2002)."""
    return estimated_mix_in_blocks(lambda: [calibrated], mix)


def estimated_mix_in_blocks(blocks: Callable[[], Iterable[Array]], mix: Array) -> Array:
    """`estimated_mix`, for rows that are read anew at each step."""
    rows = sum(map(len, blocks()))
    shares = mix
    for _ in range(_STEPS if rows else 0):
        odds = shares / mix
        counts = odds * sum(block.T @ (1 / (block @ odds)) for block in blocks())
        previous = shares
        shares = (counts + _PRIOR_ROWS * mix) / (rows + _PRIOR_ROWS)
        if np.abs(shares - previous).max() < 1e-7:
            break
    else:
        if rows:
            warn(
                "The estimated class mix had not settled: these forecasts say little about it. State it instead.",
                code="unsettled-mix",
            )
    return np.asarray(np.maximum(shares, 1e-12))
