"""--config, --set and --prevalence, read and checked before any table is."""

from typing import Literal

from deccal.assembly.assemble import assemble
from deccal.assembly.config import Layer, layer_of, merged
from deccal.assembly.registry import PROTOCOLS, Registry
from deccal.cli import values
from deccal.cli.flags import ConfigFlags
from deccal.core.domain import Kind
from deccal.core.errors import ConfigError, InputError
from deccal.core.kinds.ordered import ORDERED
from deccal.forecasts.labels import label_sets
from deccal.models.model import Model, contents_of
from deccal.models.prevalence import stated_mix
from deccal.tables.columns import Columns


def config_of(flags: ConfigFlags) -> Layer:
    """The file, under all the settings as one layer, so that their order does not matter."""
    settings: Layer = {}
    for setting in flags.settings or ():
        key, text = values.pair(setting, "--set", "--set rounds.max=20.")
        names_component = key in PROTOCOLS and not text.startswith("{")  # auditor=exact is auditor.name=exact
        *tables, last = [key, "name"] if names_component else key.split(".")
        place = settings
        for name in tables:
            inner = place.setdefault(name, {})
            if not isinstance(inner, dict):
                raise ConfigError(f"--set {key}: {name} has been set to one value, so it has no keys. Drop one.")
            place = inner
        place[last] = values.value(text)
    return merged(layer_of(flags.config), layer_of(settings))


def require_sound(config: Layer, columns: Columns, registry: Registry, *, patching: bool) -> None:
    """Refuse a config that suits no kind of outcome that these columns could turn out to have."""
    kinds: list[Kind] = [ORDERED if columns.ordered else "class"] if columns.has_classes else ["number", "vector"]
    if columns.form == "labels":
        kinds = [label_sets()]
    if columns.form is None:
        kinds.append(ORDERED if columns.ordered else "class")
    refusals = []
    for kind in kinds[::-1] if len(columns.outcome) > 1 else kinds:
        try:
            assemble(
                config,
                kind,
                registry,
                context=bool(columns.context),
                horizon=patching and bool(columns.origin),
                patching=patching,
            )
        except ConfigError as error:
            refusals.append(error)
        else:
            return
    raise refusals[0]


def mix_of(text: str | None, model: Model | None) -> dict[str, float] | Literal["estimate"] | None:
    """The class mix that --prevalence states, checked against the model's classes."""
    if text is None:
        return None
    if model is None or model.classes is None:
        raise InputError("--prevalence changes the class mix of a model for classes. Give such a model, or omit it.")
    if text.strip().casefold() == "estimate":
        return "estimate"
    shares = {}
    for label, given in values.pairs(text, "--prevalence", "--prevalence a=0.3,b=0.7, or write estimate.").items():
        share = values.value(given)
        if isinstance(share, bool) or not isinstance(share, int | float):
            raise InputError(f"--prevalence: the share of {label!r} must be a number such as 0.3, not {given!r}.")
        shares[label] = float(share)
    stated_mix(dict(shares.items()), contents_of(model).domain)
    return shares
