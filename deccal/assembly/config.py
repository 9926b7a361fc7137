"""What the user asks for, and how layers of it merge."""

import os
import tomllib
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Literal, cast

from attrs import field, fields_dict, frozen, validators

from deccal.assembly.registry import OF_ROUNDS, PROTOCOLS
from deccal.core.errors import ConfigError, listed, nearest
from deccal.core.files import PathLike
from deccal.core.outcome_kind import OutcomeKind
from deccal.protocols import Auditor, DecisionRule, FeatureMap, LossFamily, Patcher, Stage, Start, Tracker

Options = Mapping[str, object]
Layer = dict[str, object]


@frozen(kw_only=True)
class Config:
    """Which components to use, and how. What is left out has the default for the kind of outcome.

    A component is a name, a mapping of `name` and options, or the component itself.
    """

    preset: str | None = None
    seed: int | None = None
    feature_map: str | Options | FeatureMap | None = None
    loss_family: str | Options | LossFamily | None = None
    decision_rule: str | Options | DecisionRule | None = None
    auditor: str | Options | Auditor | None = None
    patcher: str | Options | Patcher | None = None
    start: str | Sequence[str] | Options | Start | None = None
    rounds: Options | None = None
    outcome: Options | None = None
    tracker: str | Options | Tracker | None = None
    stages: Sequence[str | Options | Stage] | None = None
    history: Options | None = None

    def __setstate__(self, state: dict[str, object]) -> None:
        """A config that an earlier release pickled lacks the newer keys."""
        for key in fields_dict(Config):
            object.__setattr__(self, key, state.get(key))

    def __getstate__(self) -> dict[str, object]:
        return {key: getattr(self, key) for key in fields_dict(Config)}


ConfigLike = Config | Options | PathLike | None


@frozen(kw_only=True)
class Rounds:
    """The table `rounds`: when the engine stops, and what a round sees."""

    stop: Literal["held-out", "gap"] = "held-out"
    epsilon: float | None = field(default=None, validator=validators.optional(validators.gt(0)))
    threshold: float = field(default=0.75, validator=validators.gt(0))
    max: int = field(default=60, validator=validators.ge(0))
    min_gain: float = field(default=1e-4, validator=[validators.ge(0), validators.lt(1)])
    batch: int | None = field(default=None, validator=validators.optional(validators.ge(1)))
    projection: Literal["own", "ball"] = "own"
    extra: bool = True
    costly: bool = True

    def __attrs_post_init__(self) -> None:
        if self.stop == "gap" and self.epsilon is None:
            raise ConfigError('rounds.stop = "gap" needs rounds.epsilon, the gap to reach.')
        if self.batch is not None and self.stop != "gap":
            raise ConfigError('rounds.batch needs rounds.stop = "gap", as under the presets.')


Bound = float | tuple[float, ...] | None


@frozen(kw_only=True)
class Outcome:
    """The table `outcome`: what is possible. Each bound is one number, or one for each dimension."""

    lower: Bound = None
    upper: Bound = None
    step: Bound = None
    infer: bool = True
    keep_wild: bool = False


@frozen(kw_only=True)
class Keeping:
    """The table `history`: how many rows a model keeps beside it."""

    rows: int = field(default=5_000_000, validator=validators.ge(0))


@cache
def _defaults() -> dict[str, dict[str, object]]:
    return tomllib.loads(resources.files(__package__).joinpath("defaults.toml").read_text("utf-8"))


def default_tracker() -> str:
    return cast(dict[str, str], _defaults()["base"]["tracker"])["name"]


def default_stages() -> list[str]:
    """The names of the standard stages, in their order."""
    return cast(list[str], _defaults()["base"]["stages"])


def layer_of(config: ConfigLike) -> Layer:
    """Any config as a mapping of known keys, in which each component is a table."""
    if isinstance(config, str | os.PathLike):
        config = _read(Path(config))
    keys = fields_dict(Config)
    if isinstance(config, Config):
        config = {key: getattr(config, key) for key in keys}
    if not isinstance(config, Mapping | None):
        raise ConfigError(f"A config is a deccal.Config, a mapping or a TOML file's path, not {config!r:.60}.")
    layer: Layer = {}
    for key, value in (config or {}).items():
        if key not in keys:
            raise ConfigError(f"{key!r} is not a config key.{nearest(key, keys)} The keys are {listed(keys)}.")
        if value is None:
            continue
        if isinstance(value, Mapping):
            value = dict(value)
        elif key in PROTOCOLS:
            value = {"name": value}
        elif key in ("rounds", "outcome", "history"):
            raise ConfigError(f"{key} must be a table of options, not {value!r:.60}.")
        layer[key] = value
    return layer


def merged(*layers: Layer) -> Layer:
    """Later layers win key by key, but a new `name` drops the options that its table inherited."""
    result: Layer = {}
    for layer in layers:
        for key, value in layer.items():
            old = result.get(key)
            if isinstance(value, dict) and isinstance(old, dict) and _same(value.get("name"), old.get("name")):
                value = {**old, **value}
            result[key] = value
    return result


def _same(name: object, inherited: object) -> bool:
    return name is None or (isinstance(name, str) and isinstance(inherited, str) and name == inherited)


def with_defaults(layer: Layer, kind: OutcomeKind, context: bool, horizon: bool, patching: bool) -> Layer:
    """The user's layer over all the defaults that apply. An audit does no `patching`."""
    defaults = _defaults()
    presets = defaults["preset"]
    preset = layer.get("preset")
    if preset is not None and (not isinstance(preset, str) or preset not in presets):
        raise ConfigError(f"There is no preset {preset!r}.{nearest(preset, presets)} It may be {listed(presets)}.")
    under: list[object] = [defaults["base"]]
    if context:
        under.append(defaults["context"]["always"])
    if patching and context:
        under.append(defaults["context"]["fit"])
    if patching and (context or horizon):
        under.append(defaults["covariates"])
    under.append(layer_of(kind.defaults().config))
    if patching and context:
        under.append(layer_of(kind.defaults().with_context))
    if preset is not None or layer.keys() & set(OF_ROUNDS):  # who names a part of the rounds wants them run
        under.append({"rounds": {"costly": True}})
    if preset is not None:
        under.append(presets[preset])
    result = merged(*cast(list[Layer], under), layer)
    auditor = cast(Layer, result["auditor"])
    name = auditor["name"]
    if preset is not None and isinstance(name, str):
        result["auditor"] = {**cast(Layer, defaults["preset-auditors"].get(name, {})), **auditor}
    return result


def _read(path: Path) -> Layer:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise ConfigError(f"Cannot read the config {path}: {reason}. Give the path of a TOML file.") from error
