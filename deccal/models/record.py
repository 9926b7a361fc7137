"""The model format: what is saved, as classes of its own. The engine's classes may change without changing it.

A field with a default came after format 1, and its default is what older models meant.
"""

from collections.abc import Callable
from functools import cache
from typing import Literal, TypeVar

import attrs
import cattrs
from attrs import frozen

from deccal.assembly.options import is_array
from deccal.core.arrays import Array
from deccal.core.domain import Kind, Label

_Copy = TypeVar("_Copy")
Arrays = dict[str, Array]


@frozen
class Origin:
    distribution: str = ""
    version: str = ""


@frozen
class Component:
    name: str
    options: dict[str, object]
    origin: Origin


@frozen
class Config:
    components: dict[str, Component]
    starts: list[Component]
    rounds: dict[str, object]
    outcome: dict[str, object]
    seed: int
    preset: str | None
    tracker: Component | None = None


@frozen
class SeriesFrames:
    pool: Array
    prior_rows: Array
    by_spread: bool
    zeros: bool
    sums: Array


@frozen
class Correction:
    method: Literal["shape", "odds", "sharpness"]
    prior_rows: float
    sums: Array


@frozen
class Start:
    component: Component
    state: Arrays
    shifts: bool
    scales: bool
    series_frames: SeriesFrames | None = None
    corrections: tuple[Correction, ...] = ()


@frozen
class Trial:
    start: str
    score: float


@frozen
class RoundRecord:
    stage: int
    gap: float
    score: float
    kept: bool


@frozen
class Summary:
    rows: int
    stop: Literal["held-out", "gap", "max", "out-of-rows", "no-gain", "too-few-rows"]
    reason: str
    score_name: str
    start: str | None
    rounds: int
    support: str
    raw_score: float | None
    start_score: float | None
    score: float | None
    gain_error: float | None
    trials: list[Trial]
    history: list[RoundRecord]
    averaged: tuple[str, ...] = ()
    share: float = 1.0
    outside: float | None = None


@frozen
class Support:
    lower: Array
    upper: Array
    step: Array


@frozen
class Numeric:
    name: str
    knots: Array
    centre: float
    spread: float


@frozen
class Categorical:
    name: str
    categories: list[str | None]


@frozen
class Extra:
    ranks: Array | None
    spread: Array | None
    numeric: list[Numeric]
    categorical: list[Categorical]


@frozen
class Round:
    policy: Array
    patch: Arrays
    rule: Arrays | None = None


@frozen
class Vocabulary:
    keys: list[str]


@frozen
class Coding:
    numeric: tuple[str, ...] = ()
    categorical: dict[str, Vocabulary] = attrs.Factory(dict)
    series: Vocabulary | None = None
    horizons: Array | None = None
    fences: Arrays = attrs.Factory(dict)


@frozen
class Calendar:
    dated: bool
    period: float
    last: float
    longest_gap: float


@frozen
class Version:
    time: float
    state: Arrays
    own: Array
    is_origin: bool = False


@frozen
class Track:
    versions: list[Version]
    series: Array
    last_seen: Array
    weights: Array
    lag: float
    breaches: Array | None = None


@frozen
class Ledger:
    times: Array
    rows: Array
    origins: Array
    since: float


@frozen
class Kept:
    fitted_rows: int
    arrays: Arrays
    labels: dict[str, list[str | None]]


@frozen
class Update:
    rows: int
    periods: int
    repeated: int
    late: int
    new_series: int
    refitted: bool
    score_name: str
    score: float | None
    raw_score: float | None


@frozen
class Alarm:
    time: float
    fault: str
    loss: str | None
    direction: str
    series: list[str]


@frozen
class Monitor:
    tolerance: float
    losses: list[str]
    names: list[str]
    wealth: Array
    sums: Array
    times: Array
    lags: Array
    suspects: list[str]
    suspicion: Array
    periods: int
    rows: int
    evidence: float
    alarm: Alarm | None
    style: str


@frozen
class Sightings:
    series: Array
    highest: Array


@frozen
class Live:
    track: Track
    ledger: Ledger
    kept: Kept | None
    tracked_from: float | None
    last: Update | None
    fitted_periods: float = 1.0


@frozen
class Dependence:
    first: int
    correlation: Array
    strengths: Array
    lengths: Array
    stretches: Array


@frozen
class Extrapolation:
    low: Array
    high: Array
    bias: Array
    error: Array
    power: Array
    piles: Array


@frozen
class Fit:
    summary: Summary
    start: Start | None
    support: Support | None
    reach: Array | None
    extra: Extra
    embedding: Arrays | None
    stages: list[list[list[Round]]]
    probes: Array | None
    peers: tuple[Start, ...] = ()
    coding: Coding = attrs.Factory(Coding)
    signed: bool = True
    paths: Dependence | None = None
    extrapolation: Extrapolation | None = None
    negative: Array | None = None


@frozen
class Domain:
    kind: Kind
    dimensions: int
    classes: list[Label]


@frozen
class Fingerprint:
    checksum: float
    marks: Array


@frozen
class Model:
    deccal: str
    domain: Domain
    config: Config
    columns: dict[str, object]
    context: list[str]
    layout: dict[str, list[str]]
    mix: Array | None
    fingerprint: Fingerprint
    pooled: Fit
    by: dict[str, Fit] | None
    calendar: Calendar | None = None
    live: Live | None = None
    monitor: Monitor | None = None
    sightings: Sightings | None = None


def copied(source: object, into: type[_Copy], /, **given: object) -> _Copy:
    """An `into` with the fields that are `given`, and for the rest copies of the like-named fields of `source`."""
    shared = [each for each in attrs.fields(into) if each.name not in given and hasattr(source, each.name)]  # type: ignore[arg-type]
    return into(**given, **{each.name: _copier().structure(getattr(source, each.name), each.type) for each in shared})


def converter(put: Callable[[Array], object], get: Callable[..., object]) -> cattrs.Converter:
    """Between records and JSON. `put` and `get` stand in for each array."""
    made = cattrs.Converter()
    made.register_unstructure_hook_func(is_array, put)
    made.register_structure_hook_func(is_array, get)
    made.register_structure_hook_func(lambda hint: hint is object, lambda value, _: value)
    made.register_structure_hook_func(lambda hint: hint == Label, _label)
    return made


@cache
def _copier() -> cattrs.Converter:
    made = converter(lambda array: array, lambda array, _: array)
    made.register_structure_hook_func(attrs.has, copied)
    return made


def _label(value: object, _: object) -> Label:
    if not isinstance(value, str | int | float):
        raise TypeError(f"{value!r} is no label")
    return value
